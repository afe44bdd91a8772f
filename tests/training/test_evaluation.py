import pytest
from support.corridor import Corridor, labels

import larl


class ConstantPolicy:
    def __init__(self, action):
        self.action, self.observed, self.resets = action, [], 0

    def reset(self):
        self.resets += 1

    def act(self, observation):
        return self.action

    def observe(self, names):
        self.observed.append(set(names))


def test_an_episode_with_no_time_limit_is_truncated_and_counted():
    policy = ConstantPolicy(0)
    result = larl.evaluate(policy, "CliffWalking-v1", episodes=2, gamma=0.5, max_episode_steps=3)
    assert (result.returns, result.mean_discounted, policy.resets) == ([-3, -3], -1.75, 2)
    assert result.to_json()["cut_short"] == 2


def test_the_policy_observes_each_label():
    policy = ConstantPolicy(0)
    result = larl.evaluate(policy, Corridor(), labels=labels, episodes=1)
    assert policy.observed[:4] == [set(), set(), {"key"}, {"key"}]
    assert (result.mean_length, result.standard_error) == (60, None)
    assert result.to_json()["cut_short"] == result.to_json()["terminated"] == 0


def test_episodes_differ_from_each_other_and_repeat_with_the_seed():
    first, again, other = (
        larl.evaluate(ConstantPolicy(2), "FrozenLake-v1", episodes=20, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len({episode.length for episode in first.episodes}) > 3


def test_something_that_is_no_policy_is_refused():
    with pytest.raises(larl.LarlError, match=r"run\.policy"):
        larl.evaluate(larl.Dfa.milestones("key"), Corridor())


def test_forgetting_the_labels_is_an_error_and_not_a_return_of_zero():
    policy = larl.train(Corridor(), labels, steps=500).policy
    assert larl.evaluate(policy, Corridor(), labels, episodes=1).mean_return == 1
    with pytest.raises(larl.LarlError, match="labels=function"):
        larl.evaluate(policy, Corridor(), episodes=1)
