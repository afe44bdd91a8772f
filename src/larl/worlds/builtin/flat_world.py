"""FlatWorld, with the five formulas of DeepLTL (Jackermeier and Abate, 2025)."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from larl.automata import Dfa
from larl.worlds.builtin.continuous import build_continuous_task
from larl.worlds.builtin.discs import RENDER_METADATA, draw_discs
from larl.worlds.env_api import Info
from larl.worlds.task import Task

DISCS = (
    ("red", (-1.4, 0.55), 0.4),
    ("red", (0.5, -1.3), 0.35),
    ("magenta", (-1.1, 1.1), 0.5),
    ("yellow", (-1.0, -1.2), 0.3),
    ("orange", (-1.53, -0.5), 0.32),
    ("blue", (0.1, 0.0), 0.8),
    ("green", (0.7, 0.7), 0.5),
    ("green", (1.5, -0.75), 0.4),
    ("aqua", (0.8, 0.2), 0.3),
)
HALF_WIDTH, SPEED, EPISODE_STEPS = 2.0, 0.08, 500
_HEADINGS = np.arange(8) * np.pi / 4
MOVES = SPEED * np.vstack([np.column_stack([np.sin(_HEADINGS), np.cos(_HEADINGS)]), (0, 0)])
FORMULAS = {
    "flat-1": "F(red & magenta & F(blue & green & F yellow))",
    "flat-2": "F(orange & (!red U magenta))",
    "flat-3": "(!red U (green & blue & aqua)) & F(orange & F(red & magenta))",
    "flat-4": "((!yellow & !orange) U (green & blue)) & (!green U magenta)",
    "flat-5": "(blue -> F magenta) U (yellow | (green & blue & F orange))",
}


class FlatWorld(gym.Env[NDArray[np.float32], Any]):
    """A point among overlapping discs. Leaving the square terminates with reward -1."""

    metadata = RENDER_METADATA

    def __init__(self) -> None:
        self.observation_space = Box(-HALF_WIDTH, HALF_WIDTH, (2,), np.float32)
        self.action_space = Discrete(len(MOVES))
        self.position = np.zeros(2)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[NDArray[np.float32], Info]:
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-HALF_WIDTH, HALF_WIDTH, size=2)
        while self._get_label():
            self.position = self.np_random.uniform(-HALF_WIDTH, HALF_WIDTH, size=2)
        return self.position.astype(np.float32), {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, Info]:
        unclamped = self.position + MOVES[action]
        self.position = unclamped.clip(-HALF_WIDTH, HALF_WIDTH)
        is_outside = bool((self.position != unclamped).any())
        reward, info = -1.0 if is_outside else 0.0, {"labels": self._get_label()}
        return self.position.astype(np.float32), reward, is_outside, False, info

    def render(self) -> Any:
        return draw_discs([*DISCS, ("white", self.position, SPEED)], HALF_WIDTH)

    def _get_label(self) -> frozenset[str]:
        position = self.position.tolist()
        return frozenset(
            color for color, center, radius in DISCS if math.dist(center, position) < radius
        )


def build_flat_task(name: str) -> Task:
    """The task of this name in `FORMULAS`."""
    return build_continuous_task(
        name,
        f"Stay inside the square and satisfy {FORMULAS[name]}.",
        {color: f"inside a disc of color {color}" for color, _, _ in DISCS},
        FlatWorld,
        {"right": Dfa.from_ltlf(FORMULAS[name])},
        EPISODE_STEPS,
    )
