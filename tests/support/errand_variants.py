"""A three-stage task on a small grid, and variants that each break one assumption."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Errand(gym.Env):
    """Visit a, b and c in order on an open grid."""

    size, word, start, time_limit = 6, "abc", (2, 2), 100
    objects = {(0, 0): "a", (5, 1): "b", (3, 5): "c", (0, 4): "d"}  # noqa: RUF012
    terminates_when_done = True

    def __init__(self):
        self.observation_space = spaces.Discrete(self.size**2)
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.stage, self.time = self.start, 0, 0
        return self.get_observation(), {}

    def step(self, action):
        self.cell, self.time = self.get_next_cell(MOVES[action]), self.time + 1
        name = self.objects.get(self.cell)
        advances = name is not None and self.word[self.stage :].startswith(name)
        self.stage += advances
        done = advances and self.stage == len(self.word)
        reward = (self.get_task_reward() if done else 0.0) + self.get_step_reward(action)
        info = {"labels": {name} if name else set(), "done": done}
        return (
            self.get_observation(),
            reward,
            self.is_terminal(done),
            self.time == self.time_limit,
            info,
        )

    def get_next_cell(self, move):
        return tuple(
            min(max(x + dx, 0), self.size - 1) for x, dx in zip(self.cell, move, strict=True)
        )

    def get_observation(self):
        return self.cell[0] * self.size + self.cell[1]

    def get_task_reward(self):
        return 1.0

    def get_step_reward(self, action):
        return 0.0

    def is_terminal(self, done):
        return done and self.terminates_when_done


class NoisyReward(Errand):
    def get_task_reward(self):
        return self.np_random.normal(1, 0.3)


class BernoulliReward(Errand):
    def get_task_reward(self):
        return float(self.np_random.random() < 0.8)


class NoisyRewardNoTermination(NoisyReward):
    """Rewarded once; the episode then continues to its time limit."""

    terminates_when_done = False


class BernoulliRewardNoTermination(BernoulliReward):
    terminates_when_done = False


class BernoulliRewardCyclic(BernoulliReward):
    """The task restarts each time it is completed."""

    def is_terminal(self, done):
        self.stage %= len(self.word)
        return False


class TerminatesOnlyIfRewarded(BernoulliReward):
    """The last stage can be retried until it is rewarded."""

    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        self.stage -= info["done"] and not reward
        return observation, reward, reward > 0, truncated, info | {"done": reward > 0}


class NoiseOnEveryStep(Errand):
    def get_step_reward(self, action):
        return self.np_random.normal(0, 0.05)


class LargeNoiseCyclic(BernoulliRewardCyclic):
    def get_task_reward(self):
        return 1.0

    def get_step_reward(self, action):
        return self.np_random.normal(0, 0.3)


class ActionCosts(Errand):
    def get_step_reward(self, action):
        return -0.001 * (1 + action)


class TransitionCosts(Errand):
    """The cost depends on the cell and the action, and varies little relative to its size."""

    def get_task_reward(self):
        return 100.0

    def get_step_reward(self, action):
        return -1.0 - (7 * self.cell[0] + 3 * self.cell[1] + action) % 4 / 4


class Holes(Errand):
    """Unlabeled holes, a labeled termination and a step cost."""

    holes = ((1, 1), (4, 3), (2, 4))

    def get_step_reward(self, action):
        return -1.0 if self.cell in self.holes else -0.01

    def is_terminal(self, done):
        return done or self.cell in self.holes


class RandomTermination(Errand):
    def is_terminal(self, done):
        return done or self.np_random.random() < 0.01


class TimeLimitAsTermination(Errand):
    def is_terminal(self, done):
        return done or self.time == self.time_limit


class StageCosts(Errand):
    """Every step between a and b has a cost."""

    def get_step_reward(self, action):
        return -0.01 * (self.stage == 1)


class NoisyStageCosts(StageCosts):
    def get_step_reward(self, action):
        return super().get_step_reward(action) + self.np_random.normal(0, 0.003)


class PoissonReward(Errand):
    def get_task_reward(self):
        return float(self.np_random.poisson(3))


class NoisyStageRewards(Errand):
    """Each stage is rewarded; `done` marks only the last."""

    def step(self, action):
        before = self.stage
        observation, reward, *rest = super().step(action)
        return observation, reward + (self.stage > before) * self.np_random.uniform(0.1, 0.3), *rest


class NoisyRewardWithCosts(ActionCosts, NoisyReward):
    pass


class BernoulliRewardWithHoles(Holes, BernoulliReward):
    pass


class CostsNoTermination(ActionCosts):
    terminates_when_done = False


class CostsAboveReward(Errand):
    """A move into a wall costs more than the reward of the task, which is cyclic."""

    def get_next_cell(self, move):
        cell = super().get_next_cell(move)
        self.hit_wall = cell == self.cell
        return cell

    def get_step_reward(self, action):
        return -2.0 * self.hit_wall

    def is_terminal(self, done):
        self.stage %= len(self.word)
        return False


class RisingCosts(Errand):
    def get_step_reward(self, action):
        return -1e-4 * self.time


class Shaped(Errand):
    """Potential-based shaping on the distance to the next object."""

    def get_next_cell(self, move):
        cell = super().get_next_cell(move)
        target = next(at for at, name in self.objects.items() if name == self.word[self.stage])
        before, after = (np.abs(np.subtract(at, target)).sum() for at in (self.cell, cell))
        self.progress = float(before - after)
        return cell

    def get_step_reward(self, action):
        return 0.01 * self.progress


class RewardAtTimeLimit(Errand):
    """The reward is given on the last step of an episode in which the task was completed."""

    time_limit, terminates_when_done = 40, False

    def get_task_reward(self):
        return 0.0

    def get_step_reward(self, action):
        return float(self.time == self.time_limit and self.stage == len(self.word))


class TimeScaledReward(Errand):
    def get_task_reward(self):
        return 1 - 0.9 * self.time / self.time_limit


class NoTimeLimit(Errand):
    time_limit = None


class RandomStarts(Errand):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = tuple(self.np_random.integers(self.size, size=2).tolist())
        return self.get_observation(), {}


class TupleObservations(Errand):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Tuple([spaces.Discrete(self.size)] * 2)

    def get_observation(self):
        return self.cell


class SpacesAboveZero(Errand):
    def __init__(self):
        self.observation_space = spaces.Discrete(self.size**2, start=100)
        self.action_space = spaces.Discrete(4, start=1)

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(action - 1)

    def get_observation(self):
        return 100 + super().get_observation()


class ReusedArray(Errand):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.MultiDiscrete([self.size] * 2)
        self.buffer = np.zeros(2, np.int64)

    def get_observation(self):
        self.buffer[:] = self.cell
        return self.buffer


class NumpyScalars(Errand):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        flags = np.bool_(terminated), np.bool_(truncated)
        return np.int64(observation), np.float32(reward - 0.001), *flags, info


class UnlabeledGoal(Errand):
    """The rewarded cell has no label."""

    word = "ac"

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, info | {"labels": info["labels"] - {"c"}}


class LocalizedNoise(Errand):
    """A step cost, and a large random cost in one cell that is off the shortest path."""

    def get_step_reward(self, action):
        return -5.0 if self.cell == (1, 4) and self.np_random.random() < 0.5 else -0.01
