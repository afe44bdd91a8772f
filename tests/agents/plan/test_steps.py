"""Steps to a solved policy, on seeds that the agent was not tuned on."""

import statistics

import gymnasium as gym
import numpy as np
import pytest

import larl
from larl.worlds.exact import ExactEvaluator

SEEDS = range(200, 205)


def compute_shares(name, advice, steps):
    task = larl.find_task(name)
    evaluator = ExactEvaluator(task, 0.99)
    runs = (larl.train(task, advice=advice, steps=steps, seed=seed) for seed in SEEDS)
    return [evaluator.share(run.policy) for run in runs]


@pytest.mark.parametrize(
    ("name", "advice", "steps"),
    [
        ("office-egc", "right", 500),
        ("office-bdbg", "right", 750),
        ("office-cefgc", (), 2_300),
        ("craft-cace", (), 2_500),
        ("errand-12-8-8-200", "right", 500),
        ("errand-12-8-8-200", "wrong", 2_500),
        ("office-coffee-mail", "wrong", 5_000),
    ],
)
def test_most_seeds_are_solved_within_the_budget(name, advice, steps):
    assert statistics.median(compute_shares(name, advice, steps)) >= 0.95


def test_without_advice_the_errand_is_not_solved_as_soon():
    assert max(compute_shares("errand-12-8-8-200", (), 500)) < 0.95


def test_the_numbering_of_observations_is_not_needed():
    task = larl.find_task("office-egc")
    numbers = np.random.default_rng(0).permutation(task.model().states).tolist()

    class Renumbered:
        def __init__(self, policy):
            self.policy = policy

        def tabulate(self, observations, alphabet):
            return self.policy.tabulate([numbers[cell] for cell in observations], alphabet)

    def compute_share(seed):
        env = gym.wrappers.TransformObservation(task.make_env(), numbers.__getitem__, None)
        run = larl.train(env, advice=task.advice["right"], steps=900, seed=seed)
        return ExactEvaluator(task, 0.99).share(Renumbered(run.policy))

    assert statistics.median(map(compute_share, SEEDS)) >= 0.95


def test_noise_propositions_do_not_prevent_learning():
    task, rng = larl.find_task("office-coffee"), np.random.default_rng(0)

    def add_noise_labels(observation, action, next_observation, info):
        return {*info["labels"], *(name for name in ("rain", "wind", "bell") if rng.random() < 0.3)}

    run = larl.train(task.make_env(), labels=add_noise_labels, steps=8_000)
    assert ExactEvaluator(task, 0.99).share(run.policy) >= 0.95


def test_reading_the_policy_does_not_change_the_run():
    plain = larl.train("office-egc", advice=(), steps=3_000)
    monitored = larl.train("office-egc", advice=(), steps=3_000, on_check=lambda *_: None)
    assert monitored.traces == plain.traces
    assert np.array_equal(monitored.policy.choices, plain.policy.choices)


def test_a_run_stops_once_converged_and_not_before_any_reward():
    runs = [larl.train("office-egc", advice=(), seed=seed) for seed in SEEDS]
    evaluator = ExactEvaluator(larl.find_task("office-egc"), 0.99)
    assert {run.stopped for run in runs} == {"settled"}
    assert statistics.mean(evaluator.share(run.policy) for run in runs) >= 0.99

    unrewarded = gym.wrappers.TransformReward(
        larl.find_task("office-egc").make_env(), lambda _: 0.0
    )
    assert larl.train(unrewarded, max_steps=12_000).stopped == "cap"
