"""Noisy detections and probabilities as labels."""

import gymnasium as gym
import numpy as np
import pytest
from support.label_tasks import Fishing, GoldMining, add_label_noise

import larl
from larl.data.beliefs import BeliefTracker, LabelFilter
from larl.worlds import grid_task, parse_grid

GRID = parse_grid("a....\n.....\n..@..\n.....\nc...b", {"a": "a", "b": "b", "c": "c"})
ADVICE = larl.Dfa.milestones("a", "b", "c")
TASK = grid_task("corners", GRID, larl.RewardMachine.from_dfa(ADVICE), episode_steps=200)


class RandomEvents(gym.Wrapper):
    """Rewards the noisy labels themselves, so that they are the truth and must not be filtered."""

    def reset(self, **arguments):
        self.state = TASK.truth.initial
        return self.env.reset(**arguments)

    def step(self, action):
        observation, _, _, truncated, info = self.env.step(action)
        self.state, reward, terminated = TASK.truth.step(self.state, info["labels"])
        return observation, reward, terminated, truncated, info


def get_labels(obs, action, next_obs, info):
    return info["labels"]


@pytest.mark.parametrize(
    ("labels", "miss_rate", "false_rate"),
    [(None, 0.05, 0.01), (get_labels, 0.05, 0.01), (None, 0.2, 0.0)],
)
def test_noise_neither_enlarges_the_machine_nor_misleads_the_policy(labels, miss_rate, false_rate):
    task = add_label_noise(TASK, miss_rate=miss_rate, false_rate=false_rate)
    run = larl.train(task, labels, advice=ADVICE, steps=3_000)
    assert len(run.machine) == len(TASK.truth)
    assert not run.findings
    evaluation = larl.evaluate(run.policy, task, labels, episodes=30)
    assert (evaluation.mean_return, evaluation.mean_length) == (1, 16)


def test_the_filter_is_saved_and_resumed(tmp_path):
    task = add_label_noise(TASK)
    larl.train(task, advice=ADVICE, steps=1_500, out=tmp_path)
    assert larl.evaluate(larl.load(tmp_path / "policy.npz"), task, episodes=30).mean_length == 16
    run = larl.train(task, advice=ADVICE, steps=2_500, out=tmp_path, resume=True)
    assert larl.evaluate(run.policy, task, episodes=30).mean_length == 16


def test_random_events_that_decide_the_reward_are_not_filtered():
    inert = larl.RewardMachine("start", [])
    task = add_label_noise(grid_task("inert", GRID, inert, episode_steps=200), false_rate=0.02)
    run = larl.train(RandomEvents(task.make_env()), advice=ADVICE, steps=4_000)
    assert run.policy.label_filter is None
    assert all(TASK.truth.rewards(trace.labels) == trace.rewards for trace in run.traces)


@pytest.mark.parametrize("has_probabilities", [True, False])
def test_a_belief_recovers_from_a_false_detection(has_probabilities, tmp_path):
    env = Fishing(has_probabilities)
    machine = larl.RewardMachine.from_dfa(larl.Dfa.milestones("fish", "market"))
    run = larl.train(env, machine=machine, steps=2_000)
    run.policy.save(tmp_path / "policy.npz")
    policy = larl.load(tmp_path / "policy.npz")
    assert larl.evaluate(policy, env).mean_return >= 0.97
    policy.label_filter = None
    assert larl.evaluate(policy, env).mean_return < 0.9


def test_a_belief_accumulates_probabilities_and_excludes_terminating_edges():
    machine = larl.RewardMachine.from_dfa(larl.Dfa.milestones("a", "b"))
    label_filter = LabelFilter({"a": "False", "b": "next_obs == 1"}, {"a": [0.0, 0.4, 0.9]})
    tracker, beliefs = BeliefTracker([machine], label_filter), []
    for observation, detections in [(0, {"a": 0.3}), (0, {"a": 0.3}), (0, {}), (1, {})]:
        action = tracker.select_action(observation, np.arange(2), ["fetch", "deliver"])
        beliefs.append((round(tracker.belief.get(1, 0), 2), action))
        tracker.observe(detections)
    assert beliefs == [(0, "fetch"), (0.4, "fetch"), (0.64, "deliver"), (0, "fetch")]


def test_gold_mining_is_solved_although_one_barren_cell_is_probable():
    run = larl.train(GoldMining(), steps=5_000)
    assert len(run.machine) == 2
    evaluation = larl.evaluate(run.policy, GoldMining(), episodes=1)
    assert evaluation.mean_return == pytest.approx(GoldMining.OPTIMAL_RETURN)


@pytest.mark.parametrize("method", ["plan", "paper"])
def test_a_small_probability_is_false_and_truth_values_keep_their_meaning(method):
    def get_probabilities(obs, action, next_obs, info):
        labels = info["labels"]
        return {
            "a": 0.9 if "a" in labels else 0.1,
            "b": np.bool_("b" in labels),
            "c": 2 * ("c" in labels),
        }

    expected = larl.train(TASK, get_labels, advice=ADVICE, method=method, steps=100)
    run = larl.train(TASK, get_probabilities, advice=ADVICE, method=method, steps=100)
    assert run.traces == expected.traces
