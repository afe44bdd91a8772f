"""Teams of agents, from `larl.train` to the policies that each agent deploys."""

import json
import re
import statistics
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from support.scripted_models import format_reply
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.report.page import render_report

pettingzoo = pytest.importorskip("pettingzoo")
from pettingzoo.test import parallel_api_test  # noqa: E402
from pettingzoo.utils import aec_to_parallel, parallel_to_aec  # noqa: E402
from support.team_environments import CorridorTeam, SwitchTeam  # noqa: E402

CORRIDOR_ADVICE = "F(signal & X F delivery)"


def assert_solved(run, name):
    optimum = larl.find_task(name).make_env().compute_optimal_length()
    episodes = larl.evaluate(run.policy, name, episodes=9, max_episode_steps=100).episodes
    assert optimum <= statistics.median(episode.length for episode in episodes) <= 1.25 * optimum


def assert_rewarded_within(run, env, max_length, labels=None):
    evaluation = larl.evaluate(run.policy, env, labels, episodes=2, max_episode_steps=max_length)
    assert evaluation.returns == [1, 1]


@pytest.fixture(scope="module")
def buttons_run():
    return larl.train("three-buttons", advice="right", steps=1_100)


@pytest.mark.parametrize("name", ["three-buttons", "three-buttons-3", "rendezvous-4-1"])
def test_built_in_tasks_pass_the_parallel_api_test(name):
    parallel_api_test(larl.find_task(name).make_env(), num_cycles=50)


def test_optimal_lengths_of_the_published_layouts():
    # Yellow after 2 steps, green after 6, red after 11, pressed on 12, and 5 steps to the goal.
    assert larl.find_task("three-buttons").make_env().compute_optimal_length() == 17
    assert larl.find_task("rendezvous-2").make_env().compute_optimal_length() == 7 + 9


def test_three_buttons_is_decomposed_by_agent(buttons_run):
    assert_solved(buttons_run, "three-buttons")
    assert [str(policy) for policy in buttons_run.policies.values()] == [
        "agent_1: {by}; {g} after {br}",
        "agent_2: {bg} after {by}; {br}",
        "agent_3: {br} after {bg}",
    ]
    assert buttons_run.policy.soundness.is_sound
    assert "decomposition is sound" in buttons_run.verdict
    assert all(buttons_run.machine.rewards(x.labels) == x.rewards for x in buttons_run.traces)


def test_each_saved_policy_acts_on_its_own_observation(buttons_run, tmp_path):
    for agent, policy in buttons_run.policies.items():
        policy.save(tmp_path / f"{agent}.npz")
    env = larl.find_task("three-buttons").make_env()
    policies = {agent: larl.load(tmp_path / f"{agent}.npz") for agent in env.possible_agents}
    observations, _ = env.reset(seed=1)
    for _ in range(30):
        actions = {agent: policies[agent].act(observations[agent]) for agent in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
        for policy in policies.values():
            policy.observe({name for info in infos.values() for name in info["labels"]})
        if not env.agents:
            break
    assert set(rewards.values()) == {1}


@pytest.mark.parametrize("name", ["three-buttons-1", "rendezvous-2-1"])
def test_no_advice(name):
    assert_solved(larl.train(name, steps=2_500), name)


@pytest.mark.parametrize("name", ["three-buttons-2", "rendezvous-2-0"])
def test_wrong_advice_is_refuted(name):
    run = larl.train(name, advice="wrong", steps=3_000)
    assert run.advice[0].refuted_by is not None
    assert_solved(run, name)


def test_a_conjunction_for_ten_agents_stays_factored():
    advice = [f"F(r & F g{number})" for number in range(1, 11)]
    run = larl.train("rendezvous-10-1", advice=advice, steps=600)
    assert_solved(run, "rendezvous-10-1")
    assert [len(factor) for factor in run.policy.factors] == [3] * 10
    assert len(run.policies["agent_7"].machine.names) == 2
    assert "run.policy.factors" in run.verdict


@pytest.mark.parametrize("scout_leaves", [False, True])
@pytest.mark.parametrize("is_converted", [False, True])
def test_agents_with_different_spaces(scout_leaves, is_converted):
    env = CorridorTeam(scout_leaves)
    env = aec_to_parallel(parallel_to_aec(env)) if is_converted else env
    assert_rewarded_within(larl.train(env, advice=CORRIDOR_ADVICE, steps=400), env, 6)


def test_training_stops_at_convergence():
    run = larl.train(CorridorTeam(), max_steps=20_000)
    assert run.stopped == "settled"
    assert_rewarded_within(run, CorridorTeam(), 6)


def test_causes_are_learned_from_a_labeling_function():
    def compute_labels(observations, actions, next_observations, infos):
        scout, carrier = next_observations["scout"], next_observations["carrier"][0]
        return {"signal": scout == 5, "delivery": carrier == 3}

    env = CorridorTeam(reports_labels=False)
    run = larl.train(env, compute_labels, advice=CORRIDOR_ADVICE, steps=500)
    assert str(run.policies["scout"]) == "scout: {signal}"
    assert str(run.policies["carrier"]) == "carrier: {delivery} after {signal}"
    assert_rewarded_within(run, env, 6, compute_labels)


def test_a_scripted_model_is_prompted_again_after_a_refutation():
    replies = larl.Recorded([format_reply("other"), format_reply("signal", "delivery")])
    run = larl.train(
        CorridorTeam(), task="Signal, then deliver.", llm=replies, steps=400,
        propositions=["signal", "delivery", "other"],
    )  # fmt: skip
    assert [record.refuted_by is None for record in run.advice] == [False, True]
    assert_rewarded_within(run, CorridorTeam(), 6)


def test_the_nearer_of_two_agents_is_assigned():
    env = SwitchTeam([6, 3], ["on", "on"], lambda labels: False)
    run = larl.train(env, advice="F on", steps=200)
    assert [str(policy) for policy in run.policies.values()] == ["0: no subtask", "1: {on}"]


def test_simultaneous_propositions():
    env = SwitchTeam([5, 2], ["a", "b"], lambda labels: labels[-1] == {"a", "b"})
    assert_rewarded_within(larl.train(env, advice="F(a & b)", steps=300), env, 5)


def test_a_disjunction_is_inferred_by_the_general_learner():
    env = SwitchTeam([5, 2], ["a", "b"], lambda labels: bool(labels[-1]))
    run = larl.train(env, steps=800)
    assert [run.machine.rewards([[name]]) for name in "ab"] == [[1], [1]]
    assert_rewarded_within(run, env, 2)


def test_an_unsound_decomposition_has_a_counterexample():
    dfa = larl.Dfa.from_ltlf("F(a & X b)")
    run = larl.train(SwitchTeam([3, 3], ["a", "b"], dfa.accepts), advice=dfa, steps=300)
    assert run.policy.soundness.is_sound is False
    assert not dfa.accepts(run.policy.soundness.counterexample)
    assert "not sound" in run.verdict


def test_a_run_is_loaded_reported_and_resumed(tmp_path):
    arguments = {"advice": "right", "out": tmp_path, "resume": True}
    first = larl.train("three-buttons-4", steps=100, **arguments)
    assert not any(first.returns)
    run = larl.train("three-buttons-4", steps=900, **arguments)
    assert run.traces[: first.episodes] == first.traces
    loaded = larl.load(tmp_path)
    assert str(loaded.policy) == str(run.policy)
    assert_solved(loaded, "three-buttons-4")
    assert json.loads((tmp_path / "summary.json").read_text())["world_model"] == "team"
    assert str(run.policies["agent_3"]) in render_report(loaded)


def test_policy_snapshots_do_not_change_the_run():
    arguments = {"advice": "right", "steps": 400}
    observed = larl.train("rendezvous-2", on_check=lambda step, policy: None, **arguments)
    assert observed.traces == larl.train("rendezvous-2", **arguments).traces


def test_conflicting_rewards_are_reported_once():
    run = larl.train(CorridorTeam(carrier_sign=-0.5), advice=CORRIDOR_ADVICE, steps=300)
    assert sum("rewards conflict" in event.message for event in run.events) == 1
    assert max(run.returns) == 0.25


def test_a_turn_based_environment_is_rejected():
    with pytest.raises(larl.LarlError, match="aec_to_parallel"):
        larl.train(parallel_to_aec(CorridorTeam()), steps=10)


def test_continuous_actions_are_rejected():
    env = CorridorTeam()
    env.action_space = lambda agent: spaces.Box(-1, 1, (1,), np.float32)
    with pytest.raises(larl.LarlError, match="'scout' are continuous"):
        larl.train(env, steps=10)


def test_missing_labels_are_reported():
    with pytest.raises(larl.LarlError, match='"labels" entry'):
        larl.train(CorridorTeam(reports_labels=False), steps=100)


def test_unsupported_calls_are_rejected(buttons_run):
    with pytest.raises(larl.LarlError, match="does not support teams"):
        larl.train("three-buttons", method="paper", steps=10)
    with pytest.raises(larl.LarlError, match="does not support label expressions"):
        larl.train("three-buttons", "auto", steps=10)
    with pytest.raises(larl.LarlError, match="does not support teams"):
        larl.learn_world_model("three-buttons", steps=10)
    with pytest.raises(larl.LarlError, match="no world model"):
        _ = buttons_run.world_model
    with pytest.raises(larl.LarlError, match=r"run\.policies"):
        larl.evaluate(buttons_run.policy, "office-coffee")
    with pytest.raises(larl.LarlError, match=r"run\.policy\."):
        larl.evaluate(buttons_run.policies["agent_1"], "three-buttons")
    with pytest.raises(larl.LarlError, match="single agent"):
        _ = larl.train("office-coffee", steps=10).policies


def test_compare_uses_only_the_method_that_supports_teams():
    comparison = larl.compare("rendezvous-2-1", seeds=1, steps=500, episodes=3, workers=1)
    results = [(run["method"], run["advice"], run["final_score"]) for run in comparison.runs]
    assert results == [("plan", "right", 1), ("plan", "none", 1)]


def test_check_reports_labels_and_conflicting_rewards():
    result = larl.check(CorridorTeam(), propositions=["signal", "delivery", "other"], steps=1_000)
    assert result.never_seen == ["other"]
    assert all(assumption.holds for assumption in result.assumptions)
    conflicting = larl.check(CorridorTeam(carrier_sign=-0.5), steps=1_000)
    (failure,) = (x for x in conflicting.assumptions if x.holds is False)
    assert "rewards conflict" in failure.detail


def test_the_commands_train_and_evaluate_a_task_file(tmp_path):
    path, directory = tmp_path / "team.toml", str(tmp_path / "run")
    path.write_text(f'env = "support.team_environments:CorridorTeam"\nadvice = "{CORRIDOR_ADVICE}"')
    for arguments in (
        ["check", str(path), "--steps", "300"],
        ["train", str(path), "--steps", "300", "--out", directory],
        ["eval", directory, "--task", str(path)],
        ["show", directory],
    ):
        result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert_rewarded_within(larl.load(directory), path, 6)


def test_the_manual_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "teams.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert re.findall(r"```text\n(.*?)```", page, re.DOTALL)[0] in capsys.readouterr().out
