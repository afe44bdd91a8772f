"""A continuous world: a point that must visit colored zones in order."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from larl.automata import Dfa
from larl.worlds.builtin.continuous import build_continuous_task
from larl.worlds.builtin.discs import RENDER_METADATA, RENDER_SIZE, RGB_VALUES, draw_discs
from larl.worlds.env_api import Info
from larl.worlds.grid import DIRECTIONS
from larl.worlds.task import Task

MOVES = np.array(list(DIRECTIONS.values()), float)

type Point = NDArray[np.float64]


@dataclass(frozen=True)
class ZoneConfig:
    zone_count: int = 4
    sequence: tuple[str, ...] = ("red", "green", "blue")
    min_center_distance: float = 0.7
    radius: float = 0.18
    speed: float = 0.1
    noise_scale: float = 0.01
    episode_steps: int = 200
    image_size: int = 48
    agent_radius: float = 0.08
    """In images only. Labels depend on the agent's center."""

    @property
    def colors(self) -> list[str]:
        return list(RGB_VALUES)[: self.zone_count]


THREE_STAGES = ZoneConfig()
SIX_STAGES = ZoneConfig(8, ("red", "green", "blue", "purple", "orange", "cyan"), 0.5)


def sample_zone_centers(layout: int, config: ZoneConfig = THREE_STAGES) -> dict[str, Point]:
    """The center of each zone: inside the walls, with room to pass between any two."""
    rng = np.random.default_rng(layout)
    while True:
        centers = rng.uniform(config.radius - 1, 1 - config.radius, size=(config.zone_count, 2))
        pairs = itertools.combinations(centers.tolist(), 2)
        if all(math.dist(*pair) >= config.min_center_distance for pair in pairs):
            return dict(zip(config.colors, centers, strict=True))


class ZoneWorld(gym.Env[NDArray[Any], Any]):
    """A point in the square [-1, 1]^2 that observes its position, or an image of the square."""

    metadata = RENDER_METADATA

    def __init__(self, config: ZoneConfig, layout: int, continuous: bool, pixels: bool) -> None:
        size = config.image_size
        self.observation_space = (
            Box(0, 255, (size, size, 3), np.uint8) if pixels else Box(-1, 1, (2,), np.float32)
        )
        self.action_space = Box(-1, 1, (2,), np.float32) if continuous else Discrete(len(MOVES))
        self._config = config
        self._zones = sample_zone_centers(layout, config)
        self._continuous, self._pixels = continuous, pixels
        self.position: Point = np.zeros(2)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[NDArray[Any], Info]:
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, size=2)
        while self._get_label():
            self.position = self.np_random.uniform(-1, 1, size=2)
        return self._get_observation(), {}

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, Info]:
        heading = np.clip(action, -1, 1) if self._continuous else MOVES[action]
        noise = self.np_random.normal(0, self._config.noise_scale, size=2)
        self.position = np.clip(self.position + (self._config.speed * heading + noise), -1, 1)
        return self._get_observation(), 0.0, False, False, {"labels": self._get_label()}

    def render(self) -> Any:
        return self._draw_image(RENDER_SIZE)

    def _get_observation(self) -> NDArray[Any]:
        if self._pixels:
            return self._draw_image(self._config.image_size)
        return self.position.astype(np.float32)

    def _draw_image(self, size: int) -> NDArray[np.uint8]:
        zones = [(color, center, self._config.radius) for color, center in self._zones.items()]
        return draw_discs([*zones, ("white", self.position, self._config.agent_radius)], 1, size)

    def _get_label(self) -> frozenset[str]:
        return frozenset(
            color
            for color, center in self._zones.items()
            if math.dist(center, self.position) <= self._config.radius
        )


def build_zone_task(
    layout: int = 0, continuous: bool = False, pixels: bool = False, six_stages: bool = False
) -> Task:
    """The zone errand on the layout that the seed `layout` generates."""
    config = SIX_STAGES if six_stages else THREE_STAGES
    suffixes = {"six": six_stages, "continuous": continuous, "pixels": pixels, str(layout): layout}
    first, _, *rest = config.sequence
    return build_continuous_task(
        "-".join(["zones", *filter(suffixes.get, suffixes)]),
        f"Visit the {' zone, then the '.join(config.sequence)} zone.",
        {color: f"inside the {color} zone" for color in config.colors},
        partial(ZoneWorld, config, layout, continuous, pixels),
        {
            "right": Dfa.milestones(*config.sequence),
            "wrong": Dfa.milestones(first, "yellow", *rest),
        },
        config.episode_steps,
    )
