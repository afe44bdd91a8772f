"""Grid worlds: their layout and their dynamics."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.worlds.mdp import LabeledMdp

type Cell = tuple[int, int]
"""(x, y), with y up."""

DIRECTIONS = {"up": (0, 1), "right": (1, 0), "down": (0, -1), "left": (-1, 0)}


@dataclass(frozen=True, eq=False)
class Grid:
    """A layout. An observation is `x + width * y`, plus a multiple of the area."""

    width: int
    height: int
    starts: tuple[Cell, ...]
    objects: Mapping[Cell, Label]
    blocked: frozenset[Cell] = frozenset()
    walls: frozenset[tuple[Cell, Cell]] = frozenset()
    """Thin walls, each between two neighbouring cells."""

    @property
    def area(self) -> int:
        return self.width * self.height

    def get_index(self, cell: Cell) -> int:
        return cell[0] + self.width * cell[1]

    def find_cell(self, observation: int) -> Cell:
        """The agent's cell in this observation."""
        y, x = divmod(int(observation) % self.area, self.width)
        return x, y

    def compute_successors(self, direction: Cell) -> NDArray[np.int32]:
        """For each cell's index, the index after a move in `direction`. A blocked move stays."""
        sources = np.arange(self.area, dtype=np.int32)
        x, y = sources % self.width + direction[0], sources // self.width + direction[1]
        targets = x + self.width * y
        is_open = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        is_open &= ~np.isin(targets, [self.get_index(cell) for cell in self.blocked])
        for wall in self.walls:
            first, second = map(self.get_index, wall)
            is_open[first] &= targets[first] != second
            is_open[second] &= targets[second] != first
        return np.where(is_open, targets, sources).astype(np.int32)


def place_objects(cells: Mapping[str, Iterable[Cell]]) -> dict[Cell, Label]:
    """A grid's objects, from the cells that hold each kind."""
    return {cell: frozenset([name]) for name, locations in cells.items() for cell in locations}


def build_grid_mdp(grid: Grid, slip: float, slip_when_blocked: bool = True) -> LabeledMdp:
    """Actions up, right, down and left; with probability `slip` a move goes sideways."""
    successors = np.stack(
        [grid.compute_successors(direction) for direction in DIRECTIONS.values()], axis=1
    )
    turns, probabilities = ([0, 1, -1], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    targets = np.stack([np.roll(successors, -turn, axis=1) for turn in turns], axis=2)
    if not slip_when_blocked:
        is_blocked = successors == np.arange(grid.area)[:, None]
        targets[is_blocked] = successors[is_blocked, None]
    alphabet = sorted({frozenset(), *grid.objects.values()}, key=sorted)
    symbol_of = {label: symbol for symbol, label in enumerate(alphabet)}
    symbols = np.zeros(grid.area, np.int32)
    for cell, label in grid.objects.items():
        symbols[grid.get_index(cell)] = symbol_of[label]
    return LabeledMdp(
        targets=targets,
        probabilities=np.tile(probabilities, (grid.area, 4, 1)),
        symbols=symbols[targets],
        alphabet=tuple(alphabet),
        starts=tuple(map(grid.get_index, grid.starts)),
    )
