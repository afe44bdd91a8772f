"""WaterWorld (Toro Icarte et al., 2022), with a new map in each episode."""

from functools import reduce
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from larl.automata import Dfa, Edge, intersection
from larl.worlds.builtin.continuous import build_continuous_task
from larl.worlds.builtin.discs import RENDER_METADATA, RGB_VALUES, draw_discs
from larl.worlds.env_api import Info
from larl.worlds.task import Task

COLORS = "abcdef"
BALL_COLORS = np.repeat(list(COLORS), 2)
BOX_SIZE, RADIUS, BALL_SPEED, MAX_AGENT_SPEED = 400.0, 15.0, 30.0, 90.0
TIME_STEP, EPISODE_STEPS = 0.1, 600
VELOCITY_CHANGES = 30.0 * np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])
TASK_NAMES = (
    *("water-ab", "water-cd", "water-ef", "water-ab-cd", "water-cd-ef", "water-ab-ef"),
    *("water-ab-cd-ef", "water-abc-def", "water-strict-abc", "water-strict-def"),
)


class WaterWorld(gym.Env[NDArray[np.float32], Any]):
    """An agent among 12 moving balls. Row 0 of `positions` and `velocities` is the agent."""

    metadata = RENDER_METADATA

    def __init__(self) -> None:
        body_count = 1 + len(BALL_COLORS)
        self.observation_space = Box(-1, 1, (4 * body_count,), np.float32)
        self.action_space = Discrete(len(VELOCITY_CHANGES))
        self.positions = np.zeros((body_count, 2))
        self.velocities = np.zeros((body_count, 2))
        self._contacts = np.zeros(len(BALL_COLORS), bool)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[NDArray[np.float32], Info]:
        super().reset(seed=seed)
        for index in range(len(self.positions)):
            self.positions[index] = self._sample_position(self.positions[:index])
        headings = self.np_random.uniform(0, 2 * np.pi, len(self.positions))
        self.velocities = BALL_SPEED * np.column_stack([np.cos(headings), np.sin(headings)])
        self.velocities[0] = 0
        self._contacts[:] = False
        return self._get_observation(), {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, Info]:
        # As published, contacts are tested before the move, so the label is one step late.
        contacts = np.hypot(*(self.positions[1:] - self.positions[0]).T) <= 2 * RADIUS
        label = frozenset(BALL_COLORS[contacts & ~self._contacts].tolist())
        self._contacts = contacts
        velocity = self.velocities[0] + VELOCITY_CHANGES[action]
        self.velocities[0] = velocity.clip(-MAX_AGENT_SPEED, MAX_AGENT_SPEED)
        unclamped = self.positions + TIME_STEP * self.velocities
        self.positions = unclamped.clip(RADIUS, BOX_SIZE - RADIUS)
        self.velocities[self.positions != unclamped] *= -1
        return self._get_observation(), 0.0, False, False, {"labels": label}

    def render(self) -> Any:
        palette = dict(zip(COLORS, RGB_VALUES, strict=False))
        colors = ["white", *(palette[color] for color in BALL_COLORS)]
        bodies = zip(colors, self.positions - BOX_SIZE / 2, strict=True)
        return draw_discs([(color, center, RADIUS) for color, center in bodies], BOX_SIZE / 2)

    def _sample_position(self, occupied: NDArray[np.float64]) -> NDArray[np.float64]:
        """A position that overlaps no ball, and is over two diameters from the agent."""
        while True:
            position = self.np_random.uniform(2 * RADIUS, BOX_SIZE, size=2)
            distances = np.hypot(*(occupied - position).T)
            if (distances > 2 * RADIUS).all() and (distances[:1] > 4 * RADIUS).all():
                return position

    def _get_observation(self) -> NDArray[np.float32]:
        bodies = np.hstack([self.positions, self.velocities])
        bodies[1:] -= bodies[0]
        bodies[:, :2] /= BOX_SIZE
        bodies[0, 2:] /= MAX_AGENT_SPEED
        bodies[1:, 2:] /= MAX_AGENT_SPEED + BALL_SPEED
        return bodies.astype(np.float32).ravel()


def build_water_task(name: str) -> Task:
    """The task of this name in `TASK_NAMES`: one strict sequence, or sequences that interleave."""
    words = name.removeprefix("water-").split("-")
    if words[0] == "strict":
        right = _build_strict_sequence(words[1])
        sentence = f"Touch {', then '.join(words[1])}. Any other touch fails the task."
    else:
        right = reduce(intersection, [Dfa.milestones(*word) for word in words])
        sentence = " Independently: ".join(f"Touch {', then '.join(word)}." for word in words)
    propositions = {color: f"newly touching a ball of color {color}" for color in COLORS}
    return build_continuous_task(
        name, sentence, propositions, WaterWorld, {"right": right}, EPISODE_STEPS
    )


def _build_strict_sequence(word: str) -> Dfa:
    sequence = Dfa.milestones(*word)
    edges = []
    for color, edge in zip(word, sequence.edges, strict=True):
        others = " | ".join(COLORS.replace(color, ""))
        edges.append(Edge(edge.source, others, "failed"))
        edges.append(Edge(edge.source, f"{color} & !({others})", edge.target))
    return Dfa(sequence.initial, sequence.accepting, edges)
