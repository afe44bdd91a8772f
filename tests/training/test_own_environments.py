"""Environments that break the paper's assumptions, trained with the default settings."""

from functools import cache

import pytest
from support.environments import CASES
from support.errand_variants import RewardAtTimeLimit

import larl

RIGHT, WRONG = larl.Dfa.milestones("a", "b", "c"), larl.Dfa.milestones("a", "d", "c")
TASK_WORD = [{"a"}, set(), {"b"}, {"c"}]
# The benchmark gives each case its full steps; these are enough for one seed.
STEP_OVERRIDES = {"door-key": 6_000, "taxi": 12_000, "time-limit-as-termination": 10_000}


@cache
def train_case(name, advice=(), method="plan"):
    case = CASES[name]
    steps = STEP_OVERRIDES.get(name, case.steps // 4)
    return larl.train(
        case.make_env(), labels=case.labels, advice=advice, method=method, steps=steps
    )


@pytest.mark.parametrize("name", CASES)
def test_policy_meets_the_target_with_a_small_machine(name):
    case, run = CASES[name], train_case(name)
    assert case.score_policy(run.policy, episodes=50) >= case.target
    assert len(run.machine) <= case.states
    assert {finding["kind"] for finding in run.findings} == set(case.findings)


@pytest.mark.parametrize(
    ("name", "reward"),
    [("action-costs", 1), ("transition-costs", 100), ("holes", 1), ("rising-costs", 1)],
)
def test_machine_outputs_only_the_non_markovian_component(name, reward):
    machine = train_case(name).machine
    assert machine.rewards(TASK_WORD) == pytest.approx([0, 0, 0, reward], rel=1e-4)
    assert machine.rewards([{"c"}, {"d"}, set()]) == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "mean"),
    [("noisy-reward", 1), ("bernoulli-reward", 0.8), ("noise-on-every-step", 1)],
)
def test_noisy_reward_is_learned_as_its_mean(name, mean):
    assert train_case(name).machine.rewards(TASK_WORD) == pytest.approx([0, 0, 0, mean], rel=0.15)


def test_noise_is_reported_with_two_episodes_that_show_it():
    run = train_case("bernoulli-reward")
    first, second = run.findings[0]["episodes"]
    assert first["labels"] == second["labels"]
    assert {first["rewards"][-1], second["rewards"][-1]} == {0, 1}
    assert "noise" in [event.kind for event in run.events]


@pytest.mark.parametrize("name", ["bernoulli-reward-cyclic", "noise-on-every-step"])
def test_noise_refutes_wrong_advice_only(name):
    right, wrong = train_case(name, (RIGHT, WRONG)).advice
    assert right.refuted_by is None
    assert wrong.refuted_by is not None


def test_the_paper_method_keeps_a_small_machine_with_costs_and_holes():
    run = train_case("holes", (RIGHT,), "paper")
    assert len(run.machine) <= 3
    assert {finding["kind"] for finding in run.findings} == {"world"}


@pytest.mark.parametrize("name", ["noisy-reward", "bernoulli-reward", "large-noise-cyclic"])
def test_the_paper_method_rejects_random_rewards(name):
    with pytest.raises(larl.LarlError, match='Use method="plan"'):
        larl.train(CASES[name].make_env(), advice=RIGHT, method="paper", steps=60_000)


def test_unlabeled_reward_at_the_time_limit_is_reported():
    run = larl.train(RewardAtTimeLimit(), advice=RIGHT, steps=1_500)
    assert any("step 40" in finding["message"] for finding in run.findings)
