"""Tasks whose labels are hidden, noisy or probabilities, and scripted replies that write labels."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np

import larl


class HiddenLabels(gym.Wrapper):
    def step(self, action):
        *outcome, _ = self.env.step(action)
        return *outcome, {}


class NoisyLabels(gym.Wrapper):
    """Misses each true proposition, and reports each false one, independently at every step."""

    def __init__(self, env, names, miss_rate=0.05, false_rate=0.01):
        super().__init__(env)
        self.names, self.miss_rate, self.false_rate = sorted(names), miss_rate, false_rate
        self.rng = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng([seed, 1])
        return self.env.reset(seed=seed, options=options)

    def step(self, action):
        *outcome, info = self.env.step(action)
        draws = zip(self.names, self.rng.random(len(self.names)), strict=True)
        detected = {
            name
            for name, draw in draws
            if (draw >= self.miss_rate if name in info["labels"] else draw < self.false_rate)
        }
        return *outcome, {"labels": detected}


class Coordinates(gym.ObservationWrapper):
    """Observes a grid task's cell as (x, y)."""

    def __init__(self, env, grid):
        super().__init__(env)
        self.grid = grid
        self.observation_space = gym.spaces.MultiDiscrete([grid.width, grid.height])

    def observation(self, observation):
        return np.array(self.grid.find_cell(observation))


class GoldMining(gym.Env):
    """Gold mining (Li et al., NeurIPS 2024): dig in column 3, then enter the depot at (3, 0).

    The observation is the row, the column and a "dug here" bit for each cell that may hold gold.
    """

    OPTIMAL_RETURN = 0.82
    GOLD_PROBABILITIES = frozendict(
        {(row, 3): 0.8 for row in range(4)} | {(1, 1): 0.3, (2, 1): 0.6}
    )
    MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))

    def __init__(self):
        self.observation_space = gym.spaces.MultiDiscrete([4, 4, *[2] * 6])
        self.action_space = gym.spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.dug, self.step_count = (0, 0), set(), 0
        return self.get_observation(), {}

    def get_observation(self):
        return np.array([*self.cell, *(cell in self.dug for cell in self.GOLD_PROBABILITIES)])

    def step(self, action):
        self.step_count += 1
        reward = probability = 0.0
        if action == 4:
            self.dug.add(self.cell)
            probability = self.GOLD_PROBABILITIES.get(self.cell, 0.0)
        else:
            self.cell = tuple(np.clip(np.add(self.cell, self.MOVES[action]), 0, 3).tolist())
            reward = -0.02
        is_at_depot = self.cell == (3, 0)
        reward += is_at_depot and any(column == 3 for _, column in self.dug)
        info = {"labels": {"gold": probability, "depot": is_at_depot}}
        return self.get_observation(), reward, is_at_depot, self.step_count >= 100, info


class Fishing(gym.Env):
    """Catch a fish at cell 0, then sell it at cell 6. No observation shows a catch.

    Each step at cell 0 catches one with probability 0.4. The detector gets a Gaussian signal, and
    reports the posterior probability or, without `has_probabilities`, whether that exceeds 0.5.
    """

    def __init__(self, has_probabilities=True):
        self.observation_space, self.action_space = gym.spaces.Discrete(7), gym.spaces.Discrete(2)
        self.has_probabilities = has_probabilities

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.has_fish, self.step_count = 3, False, 0
        return self.cell, {}

    def step(self, action):
        self.cell = min(max(self.cell + 2 * int(action) - 1, 0), 6)
        self.step_count += 1
        probability = 0.0
        if self.cell == 0:
            is_caught = self.np_random.random() < 0.4
            self.has_fish |= is_caught
            log_ratio = self.np_random.normal(1.125 if is_caught else -1.125, 1.5)
            probability = float(1 / (1 + 1.5 * np.exp(-log_ratio)))
        is_sold = bool(self.has_fish and self.cell == 6)
        labels = {"fish": probability if self.has_probabilities else probability > 0.5}
        info = {"labels": {**labels, "market": self.cell == 6}}
        return self.cell, float(is_sold), is_sold, self.step_count >= 60, info


def hide_labels(task):
    return replace(task, make_env=lambda: HiddenLabels(task.make_env()), replies=())


def add_label_noise(task, **rates):
    return replace(task, make_env=lambda: NoisyLabels(task.make_env(), task.propositions, **rates))


def list_true_expressions(task):
    """For scripted replies only: the expressions that equal the grid task's own labels."""
    cells = {}
    for cell, label in task.grid.objects.items():
        for name in label:
            cells.setdefault(name, []).append(f"next_obs == {task.grid.get_index(cell)}")
    return {name: " or ".join(tests) for name, tests in cells.items()}


def script_model(expressions, advice=None):
    """A scripted model that gives the same reply to every prompt."""
    automaton = advice.to_json() if isinstance(advice, larl.Dfa) else {}
    return lambda messages: json.dumps({"labels": expressions, **automaton})
