"""Rendezvous: all agents meet in one cell, and then each visits its own goal."""

from functools import partial
from typing import Any

import numpy as np

from larl.arguments import require_integer
from larl.automata import Dfa
from larl.worlds.task import Task
from larl.worlds.teams.grid_env import Cell, TeamGridConfig, TeamGridEnv

_STARTS = (0, 0), (0, 3), (2, 0), (0, 8), (9, 0), (4, 0), (7, 0), (4, 9), (9, 6), (6, 9)
_GOALS = (9, 7), (7, 9), (2, 9), (9, 9), (0, 9), (7, 0), (4, 0), (5, 0), (6, 9), (8, 0)


class RendezvousEnv(TeamGridEnv):
    """Without `layout_seed`, the published layout, which has at most 10 agents."""

    def __init__(self, agent_count: int = 2, layout_seed: int | None = None) -> None:
        config = TeamGridConfig()
        cell_count = config.size**2
        limit = len(_STARTS) if layout_seed is None else (cell_count - 1) // 2
        kind = "the published" if layout_seed is None else "a generated"
        require_integer(f"The agent count of {kind} Rendezvous layout", agent_count, 2, limit)
        cells = [(3, 4), *_STARTS[:agent_count], *_GOALS[:agent_count]]
        if layout_seed is not None:
            rng = np.random.default_rng([agent_count, layout_seed])
            indices = rng.choice(cell_count, 2 * agent_count + 1, replace=False).tolist()
            cells = [divmod(index, config.size) for index in indices]
        self.meeting_cell, self.goals = cells[0], cells[agent_count + 1 :]
        super().__init__(cells[1 : agent_count + 1], config)

    def compute_optimal_length(self) -> int:
        row, column = self.meeting_cell
        return sum(
            max(abs(y - row) + abs(x - column) for y, x in cells)
            for cells in (self.starts, self.goals)
        )

    def _update_task(self, previous: list[Cell], cells: list[Cell]) -> tuple[list[list[str]], bool]:
        has_met = all(cell == self.meeting_cell for cell in previous)
        if has_met:
            self._achieved.add("r")
        labels = []
        for number, (old, new, goal) in enumerate(zip(previous, cells, self.goals, strict=True), 1):
            names = ["r"] if has_met else []
            if self.meeting_cell in (old, new):
                names.append(f"r{number}" if new == self.meeting_cell else f"l{number}")
            if new == goal:
                names.append(f"g{number}")
                if "r" in self._achieved:
                    self._achieved.add(f"g{number}")
            labels.append(names)
        return labels, len(self._achieved) > len(cells)


def build_rendezvous(agent_count: int = 2, layout_seed: int | None = None) -> Task:
    make_env: Any = partial(RendezvousEnv, agent_count, layout_seed)
    make_env()  # It validates agent_count.
    numbers = range(1, agent_count + 1)
    propositions = {"r": "all agents began the step on the meeting cell"}
    for number in numbers:
        propositions[f"r{number}"] = f"agent {number} is on the meeting cell"
        propositions[f"l{number}"] = f"agent {number} leaves the meeting cell"
        propositions[f"g{number}"] = f"agent {number} is on its goal"
    advice = {f"agent-{number}": Dfa.from_ltlf(f"F(r & F g{number})") for number in numbers}
    if agent_count == 2:
        advice["right"] = Dfa.from_ltlf("F(r & F g1 & F g2)")
        advice["wrong"] = Dfa.milestones("g1", "g2", "r")
    return Task(
        f"rendezvous-{agent_count}" + ("" if layout_seed is None else f"-{layout_seed}"),
        "All agents meet in the meeting cell at the same time. Then each goes to its own goal.",
        propositions,
        make_env,
        advice=advice,
    )
