"""Environments whose observations have several features, each with few dependencies."""

from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import larl

MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)
STATIONS = "pick", "pack", "inspect", "ship"


class SequenceEnv(gym.Env):
    """Rewards the labels of `word` in order. Subclasses define the dynamics on tuples."""

    time_limit = 200
    slip = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.stage, self.step_count = self.initial_state, 0, 0
        return self.get_observation(), {}

    def step(self, action):
        if self.np_random.random() < self.slip:
            action = self.np_random.integers(self.action_space.n)
        self.state, labels, has_failed = self.compute_step(self.state, int(action))
        self.stage += self.word[self.stage] in labels
        self.step_count += 1
        is_done, is_truncated = self.stage == len(self.word), self.step_count >= self.time_limit
        info = {"labels": labels}
        return self.get_observation(), float(is_done), is_done or has_failed, is_truncated, info

    def compute_optimal_length(self):
        """Without slip, by breadth-first search. None if the task is impossible."""
        queue, seen = deque([(self.initial_state, 0, 0)]), set()
        while queue:
            state, stage, length = queue.popleft()
            for action in range(self.action_space.n):
                next_state, labels, has_failed = self.compute_step(state, action)
                next_stage = stage + (self.word[stage] in labels)
                if next_stage == len(self.word):
                    return length + 1
                if not has_failed and (next_state, next_stage) not in seen:
                    seen.add((next_state, next_stage))
                    queue.append((next_state, next_stage, length + 1))
        return None

    def compute_optimal_value(self, gamma=0.99):
        """The best expected discounted return, by value iteration up to the time limit."""
        nodes, edges = [(self.initial_state, 0)], []
        indices = {nodes[0]: 0}
        for state, stage in nodes:
            for action in range(self.action_space.n):
                next_state, labels, has_failed = self.compute_step(state, action)
                node = next_state, stage + (self.word[stage] in labels)
                is_done = node[1] == len(self.word)
                if not (is_done or has_failed) and node not in indices:
                    indices[node] = len(nodes)
                    nodes.append(node)
                edges.append((is_done, not (is_done or has_failed), indices.get(node, 0)))
        rewards, continues, targets = np.reshape(np.transpose(edges), (3, len(nodes), -1))
        values = np.zeros(len(nodes))
        for _ in range(self.time_limit):
            returns = rewards + gamma * continues * values[targets]
            values = (1 - self.slip) * returns.max(axis=1) + self.slip * returns.mean(axis=1)
        return values[0]

    def create_advice(self):
        edges = [larl.Edge(f"{n}", name, f"{n + 1}") for n, name in enumerate(self.word)]
        return larl.Dfa("0", [f"{len(self.word)}"], edges)


class Warehouse(SequenceEnv):
    """Each step uses one unit of the battery, an empty one terminates, and one cell recharges it.

    `layout` seeds the walls and the stations. `noise_count` features are drawn anew on each step.
    """

    word = STATIONS

    def __init__(self, layout=0, size=10, capacity=30, noise_count=0, slip=0.0):
        self.size, self.capacity, self.noise_count, self.slip = size, capacity, noise_count, slip
        parts = {"pos": spaces.MultiDiscrete([size] * 2), "battery": spaces.Discrete(capacity + 1)}
        if noise_count:
            parts["sensors"] = spaces.MultiDiscrete([10] * noise_count)
        self.observation_space, self.action_space = spaces.Dict(parts), spaces.Discrete(4)
        rng = np.random.default_rng(layout)
        while True:
            start, self.charger, *cells = (
                divmod(x, size) for x in rng.permutation(size**2).tolist()
            )
            self.stations = dict(zip(cells, STATIONS, strict=False))
            self.walls = set(cells[-(size**2 * 15 // 100) :])
            self.initial_state = *start, capacity
            if self._has_long_route():
                break

    def _has_long_route(self):
        """The same layouts qualify at any capacity: those that need the charger at 3 * size."""
        capacity, self.capacity = self.capacity, 3 * self.size
        initial_state, self.initial_state = (
            self.initial_state,
            (*self.initial_state[:2], self.capacity),
        )
        length = self.compute_optimal_length() or 0
        self.capacity, self.initial_state = capacity, initial_state
        return length > 3 * self.size

    def compute_step(self, state, action):
        row, column, battery = state
        cell = row + MOVES[action][0], column + MOVES[action][1]
        if cell in self.walls or not (min(cell) >= 0 and max(cell) < self.size):
            cell = row, column
        battery = self.compute_battery(battery, cell, cell != (row, column))
        labels = {self.stations[cell]} if cell in self.stations else set()
        return (*cell, battery), labels, battery == 0

    def compute_battery(self, battery, cell, has_moved):
        return self.capacity if cell == self.charger else battery - 1

    def get_observation(self):
        observation = {"pos": np.array(self.state[:2]), "battery": self.state[2]}
        if self.noise_count:
            observation["sensors"] = self.np_random.integers(10, size=self.noise_count)
        return observation


class SlowCharger(Warehouse):
    """The charger adds half of the capacity, and a blocked move uses nothing."""

    def compute_battery(self, battery, cell, has_moved):
        gain = self.capacity // 2 if cell == self.charger else -1
        return min(battery + gain * has_moved, self.capacity)


class HiddenKey(Warehouse):
    """The last station is behind a door that opens, unobserved, at the first station."""

    word = STATIONS[1:]

    def __init__(self, layout=0):
        super().__init__(layout, size=7, capacity=40)
        self.initial_state = *self.initial_state, False

    def compute_step(self, state, action):
        next_state, labels, has_failed = super().compute_step(state[:3], action)
        if len(state) == 3:  # While the layout is drawn.
            return next_state, labels, has_failed
        if "ship" in labels and not state[3]:
            return (*state[:2], state[2] - 1, False), set(), state[2] == 1
        return (*next_state, state[3] or "pick" in labels), labels, has_failed


class Dials(SequenceEnv):
    """Two actions turn each dial up and down. Each dial's label holds at one of its values."""

    def __init__(self, layout=0, count=4, size=10):
        self.size = size
        self.word = self.names = tuple("abcdefgh"[:count])
        self.observation_space = spaces.MultiDiscrete([size] * count)
        self.action_space = spaces.Discrete(2 * count)
        self.initial_state = (0,) * count
        self.targets = np.random.default_rng(layout).integers(size // 2, size, size=count).tolist()

    def compute_step(self, state, action):
        values, (dial, is_down) = list(state), divmod(action, 2)
        values[dial] = min(max(values[dial] + 1 - 2 * is_down, 0), self.size - 1)
        labels = {
            name for name, a, b in zip(self.names, values, self.targets, strict=True) if a == b
        }
        return tuple(values), labels, False

    def get_observation(self):
        return np.array(self.state)


def measure_optimality(policy, env, episodes=1, gamma=0.99):
    """The discounted return, as a share of the optimal one."""
    evaluation = larl.evaluate(policy, env, episodes=episodes, gamma=gamma)
    if getattr(env, "slip", 0):
        return evaluation.mean_discounted / env.compute_optimal_value(gamma)
    return evaluation.mean_discounted / gamma ** (env.compute_optimal_length() - 1)
