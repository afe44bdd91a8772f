"""Dozens of propositions that hold at random change neither the result nor the stored labels."""

import gymnasium as gym
import pytest
from support.random_propositions import RandomPropositions

import larl
from larl.worlds.exact import ExactEvaluator

TASK = larl.find_task("office-egc")


class RewardWhileProposition(gym.Wrapper):
    """The task's reward is kept only on steps where `n0` holds."""

    def step(self, action):
        observation, reward, *flags, info = self.env.step(action)
        return observation, reward * ("n0" in info["labels"]), *flags, info


@pytest.mark.parametrize("name_count", [50, 500])
def test_the_task_is_solved_without_advice(name_count):
    run = larl.train(RandomPropositions(TASK.make_env(), name_count), steps=5_000)
    assert run.machine.names == TASK.truth.names
    assert ExactEvaluator(TASK, 0.99).share(run.policy) >= 0.95
    assert not run.minimal


def test_a_resumed_run_keeps_every_observed_label(tmp_path):
    for steps in 500, 1_000:
        env = RandomPropositions(TASK.make_env(), 50, seed=steps)
        run = larl.train(env, steps=steps, out=tmp_path, resume=True, propositions=env.names)
    labels = [label for trace in larl.load(tmp_path).traces for label in trace.labels]
    assert [len(label.intersection(env.names)) for label in labels] == [2] * 1_000
    assert "never seen" not in run.verdict


def test_a_random_proposition_on_which_the_reward_depends_is_used():
    env = RewardWhileProposition(RandomPropositions(TASK.make_env(), 16))
    run = larl.train(env, advice=TASK.advice["right"], steps=5_000)
    assert "n0" in run.machine.names
