"""Grid environments with a new layout in each episode, and disguised MiniGrid levels."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np

FLOOR, WALL, AGENT, HOLE, KEY, DOOR, A, B, C = range(9)
NAMES = {KEY: "key", A: "a", B: "b", C: "c"}
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)


@dataclass
class LetterGrid(gym.Env):
    """Entering the letters of `word` in order is rewarded with 1 and terminates.

    A hole terminates, without a label. With `has_door`, a wall splits the grid, and its door lets
    the agent through only after the key, which no observation shows in the inventory.
    """

    word: str = "ab"
    size: int = 9
    radius: int | None = 2
    """Of the window centered on the agent. With None, the whole grid is shown as it is."""
    is_torus: bool = False
    is_one_hot: bool = False
    slip: float = 0.0
    hole_count: int = 0
    has_door: bool = False
    has_fixed_layout: bool = False
    max_steps: int = 150

    def __post_init__(self):
        side = self.size if self.radius is None else 2 * self.radius + 1
        self.action_space = gym.spaces.Discrete(len(MOVES))
        self.observation_space = (
            gym.spaces.MultiBinary((side, side, C))
            if self.is_one_hot
            else gym.spaces.Box(0, C, (side, side), np.int64)
        )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        rng = np.random.default_rng(0) if self.has_fixed_layout else self.np_random
        self.grid = np.full((self.size, self.size), FLOOR)
        if not self.is_torus:
            self.grid[[0, -1]] = self.grid[:, [0, -1]] = WALL
        left = right = slice(None)
        if self.has_door:
            middle = self.size // 2
            self.grid[:, middle] = WALL
            self.grid[rng.integers(1, self.size - 1), middle] = DOOR
            left, right = slice(middle), slice(middle + 1, None)
            self._place_cell(KEY, left, rng)
        # Holes on even coordinates cannot cut the grid in two.
        for row, column in rng.integers(1, self.size // 2, (self.hole_count, 2)):
            self.grid[2 * row, 2 * column] = HOLE
        for code in (A, B, C):
            self._place_cell(code, right, rng)
        self.position = self._place_cell(FLOOR, left, rng)
        self.progress, self.step_count, self.has_key = 0, 0, False
        return self._render_view(), {}

    def step(self, action):
        if self.np_random.random() < self.slip:
            action = (action + self.np_random.choice([-1, 1])) % len(MOVES)
        target = tuple((np.add(self.position, MOVES[action]) % self.size).tolist())
        code, name = self.grid[target], None
        if code != WALL and (code != DOOR or self.has_key):
            self.position, name = target, NAMES.get(code)
        if code == KEY:
            self.has_key, self.grid[target] = True, FLOOR
        self.progress += name == self.word[self.progress]
        self.step_count += 1
        is_done = self.progress == len(self.word)
        terminated, truncated = is_done or code == HOLE, self.step_count >= self.max_steps
        info = {"labels": [name] if name else []}
        return self._render_view(), float(is_done), bool(terminated), truncated, info

    def _place_cell(self, code, columns, rng):
        is_free = np.zeros_like(self.grid, bool)
        is_free[:, columns] = self.grid[:, columns] == FLOOR
        position = tuple(rng.choice(np.argwhere(is_free)).tolist())
        self.grid[position] = code
        return position

    def _render_view(self):
        view = self.grid.copy()
        view[self.position] = AGENT
        if self.radius is not None:
            options = {"mode": "wrap"} if self.is_torus else {"constant_values": WALL}
            (row, column), side = self.position, 2 * self.radius + 1
            view = np.pad(view, self.radius, **options)[row : row + side, column : column + side]
        return (view[..., None] == np.arange(1, C + 1)).astype(np.int8) if self.is_one_hot else view


LETTER_GRIDS = {
    "translating view": {},
    "torus, one-hot channels": {"size": 7, "radius": 3, "is_torus": True, "is_one_hot": True},
    "torus, partial view": {"is_torus": True},
    "full view": {"radius": None},
    "full view of a torus": {"size": 7, "radius": None, "is_torus": True},
    "slip": {"slip": 0.2},
    "hidden inventory": {"has_door": True},
    "terminating cells": {"hole_count": 5},
}


class LabelsInInfo(gym.Wrapper):
    """Computes MiniGrid's labels before any wrapper changes the observation."""

    def reset(self, **arguments):
        self.observation, info = self.env.reset(**arguments)
        return self.observation, info

    def step(self, action):
        from larl.worlds.minigrid import compute_labels

        previous = self.observation
        self.observation, *outcome, info = self.env.step(action)
        labels = compute_labels(previous, action, self.observation, info)
        return self.observation, *outcome, {"labels": labels}


class Disguise(gym.ObservationWrapper):
    """Permutes the actions, the channels and each channel's codes; mirrors and transposes."""

    def __init__(self, env, seed):
        super().__init__(env)
        rng = np.random.default_rng(seed)
        self.actions, self.channels = rng.permutation(env.action_space.n), rng.permutation(3)
        self.codes = np.array([rng.permutation(16) for _ in self.channels])
        self.symmetry = 1 + seed % 7
        self.observation_space = gym.spaces.Box(0, 15, (7, 7, 3), np.int64)

    def step(self, action):
        return super().step(self.actions[action])

    def observation(self, observation):
        view = self.codes[np.arange(3), observation["image"]][..., self.channels]
        return np.rot90(view[::-1] if self.symmetry >= 4 else view, self.symmetry)


def make_level(name):
    return LabelsInInfo(gym.make(f"minigrid:MiniGrid-{name}-v0"))
