"""Reward structures other than a sequence, learned with no advice until the run stops by itself."""

import pytest
from support.shapes import SHAPES, make_shaped_task

import larl
from larl.worlds.exact import ExactEvaluator


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_run_converges_only_on_the_best_policy(shape, seed):
    task = make_shaped_task(shape, seed)
    run = larl.train(task, seed=seed, max_steps=100_000)
    assert run.stopped == "settled"
    assert ExactEvaluator(task, 0.99).share(run.policy) >= 0.97


def test_many_rewards_on_one_label_are_not_taken_for_noise():
    task = make_shaped_task("counter", 0)
    run = larl.train(task)
    assert run.findings == []
    assert {edge.reward for edge in run.machine.edges if edge.ends} == {1, 2, 3, 4}
