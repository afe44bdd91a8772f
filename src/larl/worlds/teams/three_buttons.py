"""ThreeButtons: each button opens a barrier for a teammate, and the last needs two agents."""

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from larl.automata import Dfa
from larl.worlds.task import Task
from larl.worlds.teams.grid_env import MOVES, Cell, TeamGridConfig, TeamGridEnv

PROPOSITIONS = {
    "by": "agent 1 is on the yellow button",
    "bg": "agent 2 is on the green button",
    "a2br": "agent 2 is on the red button",
    "a2lr": "agent 2 leaves the red button",
    "a3br": "agent 3 is on the red button",
    "a3lr": "agent 3 leaves the red button",
    "br": "agents 2 and 3 have both stayed on the red button for a step, which presses it",
    "g": "agent 1 is on the goal",
}


class ThreeButtonsEnv(TeamGridEnv):
    """Without `layout_seed`, the published layout.

    A seed draws each start, button and the goal within its room, and reflects or rotates the map.
    """

    def __init__(self, layout_seed: int | None = None) -> None:
        config = TeamGridConfig()
        # The three starts, the yellow, green and red buttons, and the goal.
        cells = [(0, 0), (0, 5), (0, 8), (0, 2), (5, 6), (6, 9), (8, 9)]
        rooms = [(0, 3, 0, 2), (0, 1, 4, 6), (0, 1, 8, 9), (0, 7, 0, 2)]
        rooms += [(4, 6, 4, 6), (4, 6, 8, 9), (8, 9, 9, 9)]
        symmetry = [0, 0, 0]
        if layout_seed is not None:
            rng, cells = np.random.default_rng(layout_seed), []
            for room in rooms:
                options = [cell for cell in _list_cells(*room) if cell not in cells]
                cells.append(options[rng.integers(len(options))])
            symmetry = rng.integers(2, size=3).tolist()

        def transform_cells(originals: Iterable[Cell]) -> list[Cell]:
            last = config.size - 1
            flipped = (
                (last - row if symmetry[0] else row, last - column if symmetry[1] else column)
                for row, column in originals
            )
            return [(column, row) if symmetry[2] else (row, column) for row, column in flipped]

        *starts, self.yellow, self.green, self.red, self.goal = transform_cells(cells)
        super().__init__(starts, config)
        walls = (0, 7, 3, 3), (7, 7, 4, 9), (0, 4, 7, 7)
        self._walls = {*transform_cells(_list_cells(*wall)) for wall in walls}
        regions = {"br": (8, 9, 5, 8), "by": (2, 3, 4, 6), "bg": (2, 3, 8, 9)}
        self._barriers = [(name, transform_cells(_list_cells(*x))) for name, x in regions.items()]

    def compute_optimal_length(self) -> int:
        yellow_time = self._compute_arrival_time(0, self.starts[0], 0, self.yellow, np.inf)
        green_time = self._compute_arrival_time(1, self.starts[1], 0, self.green, yellow_time)
        red_time = 1 + max(
            self._compute_arrival_time(1, self.green, green_time, self.red, yellow_time),
            self._compute_arrival_time(2, self.starts[2], 0, self.red, green_time),
        )
        return self._compute_arrival_time(0, self.yellow, yellow_time, self.goal, red_time)

    def _compute_arrival_time(
        self, agent: int, start: Cell, time: int, target: Cell, opening_time: float
    ) -> int:
        reached = {start}
        while target not in reached:
            closed = self._barriers[agent][1] if time < opening_time else ()
            neighbors = {(row + y, column + x) for row, column in reached for y, x in MOVES}
            reached |= {x for x in neighbors if not self._is_wall(x) and x not in closed}
            time += 1
        return time

    def _is_wall(self, cell: Cell) -> bool:
        return super()._is_blocked(0, cell) or cell in self._walls

    def _is_blocked(self, agent: int, cell: Cell) -> bool:
        name, region = self._barriers[agent]
        return self._is_wall(cell) or (cell in region and name not in self._achieved)

    def _update_task(self, previous: list[Cell], cells: list[Cell]) -> tuple[list[list[str]], bool]:
        is_pressed = all(cell == self.red for cell in (*previous[1:], *cells[1:]))
        values = [{"by": cells[0] == self.yellow, "g": cells[0] == self.goal}]
        for agent in 1, 2:
            is_on_red, prefix = cells[agent] == self.red, f"a{agent + 1}"
            has_left = previous[agent] == self.red and not is_on_red
            values.append({f"{prefix}br": is_on_red, f"{prefix}lr": has_left, "br": is_pressed})
        values[1]["bg"] = cells[1] == self.green
        labels = [[name for name, holds in names.items() if holds] for names in values]
        self._achieved.update(*labels)
        return labels, "g" in self._achieved


def build_three_buttons(layout_seed: int | None = None) -> Task:
    make_env: Any = partial(ThreeButtonsEnv, layout_seed)
    return Task(
        "three-buttons" if layout_seed is None else f"three-buttons-{layout_seed}",
        "Agent 1 presses the yellow button, agent 2 the green one, agents 2 and 3 the red one "
        "together, and then agent 1 goes to the goal.",
        PROPOSITIONS,
        make_env,
        advice={
            "right": Dfa.milestones("by", "bg", "br", "g"),
            "wrong": Dfa.milestones("by", "bg", "br", "by", "g"),
        },
    )


def _list_cells(top: int, bottom: int, left: int, right: int) -> list[Cell]:
    return list(product(range(top, bottom + 1), range(left, right + 1)))
