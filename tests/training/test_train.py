import json
import pickle

import numpy as np
import pytest
from support.corridor import OPTIMAL_LENGTH, Corridor, labels

import larl

RIGHT = larl.Dfa.milestones("key", "door")
WRONG = larl.Dfa.milestones("door", "key", "door")


def test_learns_a_policy_and_a_machine_on_a_custom_environment():
    env = Corridor()
    run = larl.train(env, labels=labels, advice=RIGHT, steps=777)
    assert env.calls == run.steps == sum(map(len, run.traces)) == 777
    assert not env.closed
    assert run.stopped == "steps"
    assert len(run.machine) == 2
    assert all(run.machine.rewards(trace.labels) == trace.rewards for trace in run.traces)
    assert run.returns == [sum(trace.rewards) for trace in run.traces]
    result = larl.evaluate(run.policy, Corridor(), labels=labels, episodes=3)
    assert (result.mean_return, result.mean_length) == (1, OPTIMAL_LENGTH)
    assert result.mean_discounted == pytest.approx(0.99 ** (OPTIMAL_LENGTH - 1))


def test_a_model_is_asked_again_after_its_advice_is_refuted():
    replies = iter([WRONG, RIGHT])
    run = larl.train(
        Corridor(),
        labels=labels,
        task="Fetch the key, then go to the door.",
        propositions=["key", "door"],
        llm=lambda messages: json.dumps(next(replies).to_json()),
        steps=1_500,
    )
    assert [record.refuted_by is None for record in run.advice] == [False, True]
    assert len(run.transcript) == 2
    kinds = [event.kind for event in run.events]
    assert kinds.index("first_reward") < kinds.index("advice_refuted") < kinds.index("stopped")


def test_reports_whether_it_converged_or_reached_max_steps():
    assert larl.train(Corridor(), labels=labels, max_steps=20_000).stopped == "settled"
    capped = larl.train("office-egc", max_steps=50)
    assert (capped.stopped, capped.steps) == ("cap", 50)
    assert "No reward was seen" in capped.verdict


@pytest.mark.parametrize(
    ("advice", "sources"), [(None, ["recording"]), ((), []), ("none", []), ("right", ["user"])]
)
def test_a_built_in_task_uses_its_recording_only_when_given_nothing(advice, sources):
    run = larl.train("traffic-1", advice=advice, steps=5)
    assert [record.source for record in run.advice] == sources


def test_advice_comes_in_any_mix_of_forms(tmp_path):
    WRONG.save(tmp_path / "wrong.json")
    advice = iter([RIGHT, "F door", tmp_path / "wrong.json", RIGHT])
    run = larl.train(Corridor(), labels=labels, advice=advice, steps=np.int64(2))
    assert [record.dfa for record in run.advice] == [RIGHT, larl.Dfa.from_ltlf("F door"), WRONG]


def test_callbacks_and_saving_do_not_change_the_run(tmp_path):
    baseline = larl.train("office-egc", steps=1_500, seed=3)
    checks, progress = [], []
    callbacks = {"on_check": lambda step, _: checks.append(step), "on_progress": progress.append}
    observed = larl.train("office-egc", steps=1_500, seed=3, out=tmp_path, **callbacks)
    assert (
        observed.traces == baseline.traces != larl.train("office-egc", steps=1_500, seed=4).traces
    )
    assert observed.machine == baseline.machine
    assert len(checks) > 50 and checks == progress
    assert observed.curve[-1][0] == 1_500 and not baseline.curve


def test_a_known_machine_is_kept_and_a_baseline_learns_none():
    machine = larl.RewardMachine.from_dfa(RIGHT)
    assert larl.train(Corridor(), labels=labels, machine=machine, steps=300).machine == machine
    assert "baseline" in larl.train("traffic-1", method="q-learning", steps=50).verdict


def test_a_run_can_be_pickled():
    run = larl.train(Corridor(), labels=lambda *step: labels(*step), steps=200)
    assert pickle.loads(pickle.dumps(run)).traces == run.traces


def test_a_run_renders_html_with_user_text_escaped():
    run = larl.train(Corridor(), labels=labels, task="<script>", steps=300)
    html = run._repr_html_()
    assert html.count("<svg") == 2
    assert "<script>" not in html and "&lt;script&gt;" in html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": 7}, "has no reset"),
        ({"env": Corridor}, "Pass an instance"),
        ({"env": "trafic-1"}, "Did you mean traffic-1"),
        ({"labels": {"key"}}, "Give a function"),
        ({"task": ["Go"]}, "a sentence"),
        ({"propositions": "key"}, "propositions"),
        ({"method": "papr"}, "Did you mean paper"),
        ({"steps": 0}, "1 or more"),
        ({"steps": 2.5}, "an integer"),
        ({"steps": float("inf")}, "an integer"),
        ({"steps": True}, "an integer"),
        ({"seed": -1}, "0 or more"),
        ({"llm_budget": "3"}, "llm_budget"),
        ({"gamma": 1}, "below 1"),
        ({"gamma": float("nan")}, "below 1"),
        ({"advice": 3}, "Give a larl.Dfa"),
        ({"advice": "key"}, "For events in order"),
        ({"advice": "F kye", "propositions": ["key"]}, "mentions kye"),
        ({"advice": RIGHT, "method": "q-learning"}, "baseline"),
        ({"llm": 3, "task": "Go."}, "llm"),
        ({"options": {"speed": 1}}, "no option 'speed'"),
        ({"machine": RIGHT}, "RewardMachine"),
        ({"resume": True}, "Pass it as out"),
        ({"out": 3}, "path of a directory"),
    ],
)
def test_a_bad_argument_is_refused_before_any_step(arguments, message):
    env = Corridor()
    with pytest.raises(larl.LarlError, match=message):
        larl.train(**{"env": env, "labels": labels, "steps": 10, **arguments})
    assert env.calls == 0


@pytest.mark.parametrize(
    "arguments",
    [
        {"propositions": ["kye", "door"]},
        {"advice": "F(kye & F door)"},
        {"machine": larl.RewardMachine.from_dfa(larl.Dfa.milestones("kye", "door"))},
    ],
)
def test_a_misspelt_name_gives_a_warning(arguments):
    run = larl.train(Corridor(), labels, steps=300, **arguments)
    (warning,) = (event.message for event in run.events if event.kind == "warning")
    assert warning == "No label ever held kye, but labels held key. Did you mean key?"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": lambda observation: ()}, r"function of \(obs, action, next_obs, info\)"),
        ({"labels": labels, "on_check": lambda step: None}, r"function of \(step, policy\)"),
        ({"labels": lambda *step: {"place": "key"}}, "True or False"),
    ],
)
def test_a_function_of_the_wrong_form_is_named(arguments, message):
    with pytest.raises(larl.LarlError, match=message):
        larl.train(Corridor(), steps=100, **arguments)


def test_a_policy_takes_every_form_of_label_and_only_the_observation():
    policy = larl.train(Corridor(), labels, steps=500).policy
    policy.observe(None)
    assert policy.act(3) == policy.act(np.array(3)) == 0
    policy.observe({"key": True, "door": False})
    assert policy.act(3) == 1
    with pytest.raises(larl.LarlError, match="observation alone"):
        policy.act(Corridor().reset())


@pytest.mark.parametrize(("advice", "is_warned"), [(None, True), ((), False)])
def test_a_sentence_that_nothing_reads_gives_a_warning(advice, is_warned):
    env = larl.find_task("office-coffee").make_env()
    run = larl.train(env, task="Bring coffee to the office.", advice=advice, steps=50)
    assert any("No model reads" in event.message for event in run.events) == is_warned


def list_warnings(run):
    return [event.message for event in run.events if event.kind == "warning"]


@pytest.mark.parametrize(
    ("unreached", "observed"),
    [("door", "key"), ("office", "coffee"), ("key2", "key1"), ("key_b", "key_a"), ("b", "a")],
)
def test_a_correct_name_that_was_not_reached_gives_no_warning(unreached, observed):
    advice = larl.Dfa.milestones(unreached)
    run = larl.train(Corridor(), lambda *step: {observed}, advice=advice, steps=5)
    assert list_warnings(run) == []


def test_a_name_that_full_exploration_never_observed_gives_a_warning():
    run = larl.train(Corridor(), labels, advice="F(badge & F door)", max_steps=50_000)
    assert list_warnings(run) == ["No label ever held badge, but labels held key."]


def test_a_name_that_differs_by_case_gives_a_warning():
    machine = larl.RewardMachine.from_dfa(larl.Dfa.milestones("key", "Door"))
    run = larl.train(Corridor(), labels, propositions=["key", "door"], machine=machine, steps=300)
    assert list_warnings(run) == [
        "No label ever held Door, but labels held door. Did you mean door?"
    ]
