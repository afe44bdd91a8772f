"""A run that stops by itself has solved its task."""

import re

import pytest
from support.random_tasks import (
    make_grid_mdp,
    make_task,
    make_word_task,
    sample_back_edge_task,
    sample_task,
)
from support.stock_tasks import compute_stock_share, train_stock_task

import larl
from larl.automata import difference
from larl.worlds.exact import ExactEvaluator


def assert_converges(task, seed, **arguments):
    run = larl.train(task, seed=seed, max_steps=100_000, **arguments)
    assert run.stopped == "settled"
    assert ExactEvaluator(task, 0.99).share(run.policy) >= 0.95


@pytest.mark.parametrize("seed", range(12))
def test_a_random_task_is_solved_when_the_run_stops(seed):
    assert_converges(sample_task(seed), seed)


@pytest.mark.parametrize("variant", ["step cost", "decoy", "noise"])
def test_a_long_word_is_found_despite_a_misleading_reward(variant):
    assert_converges(make_word_task(variant), seed=0)


def test_advice_that_omits_a_stage_does_not_end_a_run_with_step_costs():
    assert_converges(make_word_task("step cost"), seed=0, advice=larl.Dfa.milestones(*"abab"))


def test_slippery_frozen_lake_is_solved_when_the_run_stops():
    run = train_stock_task("FrozenLake-v1", seed=0, max_steps=100_000)
    assert run.stopped == "settled"
    assert compute_stock_share("FrozenLake-v1", run.policy) >= 0.95


def test_back_edges_are_identified_from_the_milestones():
    task = sample_back_edge_task(0)
    run = larl.train(task, advice="right", steps=30_000)
    assert difference(task.truth, run.machine, within=task.model().to_nfa()) is None


def test_the_policy_stays_near_the_optimum_once_it_has_reached_it():
    task, shares = larl.find_task("qrmax-map0-exp0"), []
    evaluator = ExactEvaluator(task, 0.99)

    def record_share(_, policy):
        shares.append(evaluator.share(policy))

    larl.train(task, advice="right", seed=1, steps=2_500, on_check=record_share)
    first = next(index for index, share in enumerate(shares) if share >= 0.95)
    assert min(shares[first:]) >= 0.8


def test_the_verdict_states_the_words_that_were_tested():
    run = larl.train(make_word_task("decoy"))
    executed, total = map(int, re.search(r"(\d+) of the (\d+) words of 2 ", run.verdict).groups())
    assert total == (5 * 4 - 1) * 4  # The edges that do not terminate, times the other labels.
    assert 0.9 * total <= executed <= total


def test_an_unseen_proposition_prolongs_the_run_and_is_named():
    env = make_word_task("decoy").make_env
    run = larl.train(env(), propositions=[*"abcde", "treasure"])
    assert run.stopped == "settled"
    assert run.steps >= 4 * larl.train(env()).steps
    assert "never seen: treasure." in run.verdict


def test_advice_that_was_never_satisfied_is_reported():
    run = larl.train(make_word_task("decoy"), advice="F(a & b)", steps=10)
    assert "Some advice was never satisfied." in run.verdict


def test_slips_with_noisy_rewards_are_not_taken_for_hidden_state():
    run = larl.train(sample_task(20_309), seed=20_309, steps=4_000)
    assert run.world_model_kind == "tabular"


def test_a_short_time_limit_does_not_end_the_conformance_test():
    assert_converges(sample_task(20_342), seed=20_342)


def test_reward_noise_alone_does_not_let_a_run_stop():
    mdp = make_grid_mdp(3, 0, {"a": 8}, slip=0.0)
    task = make_task("noise", mdp, larl.RewardMachine("0", ()), time_limit=50, noise=0.2)
    assert larl.train(task, max_steps=8_000).stopped == "cap"


def test_a_rare_penalty_is_measured_before_the_run_stops():
    assert_converges(sample_task(10_047), seed=10_047)


def test_a_local_optimum_under_reward_noise_is_left_before_the_run_stops():
    assert_converges(sample_task(10_079), seed=10_079)
