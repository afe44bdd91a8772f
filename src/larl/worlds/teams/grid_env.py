"""The dynamics that ThreeButtons and Rendezvous share (Neary et al., 2021)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

type Cell = tuple[int, int]
"""A row and a column."""

MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
"""Actions 0 to 3 are up, right, down and left. Action 4 stays."""


@dataclass(frozen=True)
class TeamGridConfig:
    size: int = 10
    slip_probability: float = 0.01
    """For each side of a move."""
    max_episode_steps: int = 1_000


class TeamGridEnv(ABC):
    """A Parallel environment. Each agent observes `row * size + column`, and may share a cell."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}
    render_mode = None

    def __init__(self, starts: Sequence[Cell], config: TeamGridConfig) -> None:
        self.starts, self.config = starts, config
        self.possible_agents = [f"agent_{number}" for number in range(1, len(starts) + 1)]
        self.agents: list[str] = []
        self._observation_spaces = {
            x: spaces.Discrete(config.size**2) for x in self.possible_agents
        }
        self._action_spaces = {x: spaces.Discrete(len(MOVES) + 1) for x in self.possible_agents}
        self._rng = np.random.default_rng()

    @property
    def unwrapped(self) -> TeamGridEnv:
        return self

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[Any, Any]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents, self._cells = list(self.possible_agents), list(self.starts)
        self._step_count = 0
        self._achieved: set[str] = set()
        return self._get_observations(), {agent: {"labels": []} for agent in self.agents}

    def step(self, actions: Mapping[str, int]) -> tuple[dict[str, Any], ...]:
        agents, previous = self.possible_agents, self._cells
        self._cells = [self._move_agent(index, actions[x]) for index, x in enumerate(agents)]
        labels, is_complete = self._update_task(previous, self._cells)
        self._step_count += 1
        is_truncated = not is_complete and self._step_count >= self.config.max_episode_steps
        if is_complete or is_truncated:
            self.agents = []
        outputs = (
            dict.fromkeys(agents, x) for x in (float(is_complete), is_complete, is_truncated)
        )
        infos = {agent: {"labels": names} for agent, names in zip(agents, labels, strict=True)}
        return self._get_observations(), *outputs, infos

    def close(self) -> None:
        self.agents = []

    @abstractmethod
    def compute_optimal_length(self) -> int:
        """The length of the shortest rewarded episode without slips. No learner reads it."""

    @abstractmethod
    def _update_task(self, previous: list[Cell], cells: list[Cell]) -> tuple[list[list[str]], bool]:
        """Each agent's labels, and whether the task is complete."""

    def _is_blocked(self, agent: int, cell: Cell) -> bool:
        return not all(0 <= coordinate < self.config.size for coordinate in cell)

    def _move_agent(self, agent: int, action: int) -> Cell:
        row, column = self._cells[agent]
        if action == len(MOVES):
            return row, column
        draw, slip = self._rng.random(), self.config.slip_probability
        turn = 1 if draw < slip else -1 if draw < 2 * slip else 0
        row_change, column_change = MOVES[(action + turn) % len(MOVES)]
        target = row + row_change, column + column_change
        return (row, column) if self._is_blocked(agent, target) else target

    def _get_observations(self) -> dict[str, int]:
        states = (row * self.config.size + column for row, column in self._cells)
        return dict(zip(self.possible_agents, states, strict=True))
