"""`labels="auto"`: written by a scripted model, repaired, and discovered."""

import json
from dataclasses import replace
from itertools import pairwise

import gymnasium as gym
import pytest
from support.label_tasks import (
    Coordinates,
    hide_labels,
    list_true_expressions,
    script_model,
)
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.worlds import grid_task, parse_grid
from larl.worlds.exact import ExactEvaluator

GRID = parse_grid("a....\n.....\n..@..\n.....\nc...b", {"a": "a", "b": "b", "c": "c"})
ADVICE = larl.Dfa.milestones("a", "b", "c")
TRUTH = larl.RewardMachine.from_dfa(ADVICE)
TASK = grid_task("corners", GRID, TRUTH, sentence="Visit a, b and c.", episode_steps=200)
HIDDEN, EXPRESSIONS = hide_labels(TASK), list_true_expressions(TASK)
COORDINATES = replace(
    HIDDEN, make_env=lambda: Coordinates(HIDDEN.make_env(), GRID), truth=None, model=None
)


class RewardLeak(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated, truncated, {"is_success": reward > 0}


def compute_share(run):
    return ExactEvaluator(TASK, 0.99).share(run.policy)


def format_reply(expressions):
    return json.dumps({"labels": expressions, "milestones": ["a", "b", "c"]})


def get_prompt(run, index):
    return run.transcript.calls[index].messages[-1]["content"]


def test_right_expressions_need_one_call_and_are_kept():
    run = larl.train(HIDDEN, "auto", llm=larl.Recorded(format_reply(EXPRESSIONS)), steps=1_000)
    assert run.labels.expressions == EXPRESSIONS
    assert [call.purpose for call in run.transcript] == ["labels"]
    assert [(record.dfa, record.refuted_by) for record in run.advice] == [(ADVICE, None)]
    assert compute_share(run) >= 0.95
    for text in ("Visit a, b and c.", "Discrete(25)", "hidden reward machine", "obs=12, action="):
        assert text in get_prompt(run, 0)


def test_advice_is_requested_separately_if_the_reply_has_none():
    replies = [json.dumps({"labels": EXPRESSIONS}), json.dumps(ADVICE.to_json())]
    run = larl.train(HIDDEN, "auto", llm=larl.Recorded(replies), steps=300)
    assert [record.dfa for record in run.advice] == [ADVICE]


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("next_obs[0] == 1", "b failed on obs=12"),
        ("position == 4", "position is not among the variables"),
        ("next_obs == 99", "b was false on all"),
        ("next_obs >= 0", "b was true on all"),
    ],
)
def test_a_faulty_expression_returns_to_the_model_with_the_evidence(text, evidence):
    def reply(messages):
        has_evidence = evidence in messages[-1]["content"]
        return format_reply(EXPRESSIONS if has_evidence else {**EXPRESSIONS, "b": text})

    run = larl.train(HIDDEN, "auto", llm=reply, steps=1_500)
    assert run.labels.expressions == EXPRESSIONS
    assert compute_share(run) >= 0.95


@pytest.mark.parametrize("budget", [0, 2])
def test_unusable_replies_stop_at_the_budget(budget):
    run = larl.train(HIDDEN, "auto", llm=lambda _: "I cannot.", llm_budget=budget, steps=3_000)
    assert len(run.transcript) == 1 + budget
    assert compute_share(run) >= 0.95


@pytest.mark.parametrize(
    "expressions",
    [
        {**EXPRESSIONS, "b": "next_obs == 8"},
        {"a": "next_obs % 3 == 0", "b": "action == 1", "c": "info['is_success']"},
    ],
)
def test_wrong_expressions_are_repaired(expressions):
    task = replace(TASK, make_env=lambda: RewardLeak(TASK.make_env()))
    run = larl.train(task, "auto", llm=script_model(expressions, ADVICE), steps=4_000)
    assert set(run.labels.expressions.values()) == set(EXPRESSIONS.values())
    assert larl.evaluate(run.policy, task, episodes=1).mean_length == 16


def test_a_threshold_is_fitted_under_its_name():
    expressions = {
        "a": "next_obs == (0, 4)",
        "b": "norm(next_obs - (4, 0)) < 1.5",
        "c": "next_obs == (0, 0)",
    }
    run = larl.train(COORDINATES, larl.AutoLabels(expressions), advice=ADVICE, steps=2_000)
    assert run.labels.expressions == {**expressions, "b": "norm(next_obs - (4, 0)) < 0.5"}
    assert larl.evaluate(run.policy, COORDINATES, episodes=1).mean_length == 16


def test_discovery_converges_on_the_true_predicates():
    run = larl.train(HIDDEN, "auto", max_steps=20_000)
    assert run.stopped == "settled"
    assert set(run.labels.expressions.values()) == set(EXPRESSIONS.values())
    assert len(run.machine) == len(TRUTH)
    assert all(run.machine.rewards(trace.labels) == trace.rewards for trace in run.traces)


def test_discovery_finds_a_region_of_features():
    grid = parse_grid("aaaaa\n.....\n.....\n.....\n.@..c", {"a": "a", "c": "c"})
    truth = larl.RewardMachine.from_dfa(larl.Dfa.milestones("a", "c"))
    env = Coordinates(hide_labels(grid_task("row", grid, truth)).make_env(), grid)
    run = larl.train(env, "auto", steps=2_000)
    names = [run.labels(None, 0, (x, 4), {}) for x in range(5)]
    assert len(set(names)) == len(names[0]) == 1
    assert larl.evaluate(run.policy, env, episodes=1).mean_length == 11


def test_a_resumed_run_keeps_its_labels_and_the_command_evaluates_it(tmp_path):
    office = larl.find_task("office-coffee")
    llm = script_model(list_true_expressions(office), office.advice["right"])
    first = larl.train("office-coffee", "auto", llm=llm, steps=400, out=tmp_path)
    run = larl.train("office-coffee", "auto", llm=llm, steps=1_200, out=tmp_path, resume=True)
    assert run.labels.expressions == first.labels.expressions
    assert len(run.transcript) == len(first.transcript)
    result = CliRunner().invoke(build_app(), ["eval", str(tmp_path), "--episodes=2", "--json"])
    assert json.loads(result.stdout)["exact"]["share"] >= 0.95


def test_discovery_continues_after_a_resume(tmp_path):
    larl.train(HIDDEN, "auto", steps=300, out=tmp_path)
    assert compute_share(larl.train(HIDDEN, "auto", steps=4_000, out=tmp_path, resume=True)) >= 0.95


def test_a_missing_proposition_is_proposed_for_given_labels():
    run = larl.train(HIDDEN, {name: EXPRESSIONS[name] for name in "ac"}, steps=3_000)
    ((text,),) = (event.data["expressions"] for event in run.events if event.kind == "warning")
    # A neighbor of b may fit the episodes equally well, so the test is that the proposal fits.
    labels, history = larl.LabelExpressions({**EXPRESSIONS, "b": text}), run.history
    steps = [labels(None, 0, history.keys[state], {}) for state in history.arrays["next_state"]]
    episodes = (steps[begin:end] for begin, end in pairwise(history.bounds))
    assert list(map(TRUTH.rewards, episodes)) == [trace.rewards for trace in run.traces]


@pytest.mark.parametrize("arguments", [{"method": "paper"}, {"machine": TRUTH}])
def test_auto_is_refused_where_it_is_not_implemented(arguments):
    with pytest.raises(larl.LarlError, match='needs method="plan"'):
        larl.train(HIDDEN, "auto", steps=10, **arguments)
