"""How the view moves with each action, where the agent is in it, and which code is occlusion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from larl.world_models.grid.cells import UNKNOWN, CellCodec, Field
from larl.world_models.grid.marker import Marker
from larl.world_models.rules import IntArray


class Motion(NamedTuple):
    """A rigid transform in the agent's frame: quarter turns, or a shift in rows and columns."""

    turns: int = 0
    row: int = 0
    column: int = 0

    @property
    def is_shift(self) -> bool:
        return bool(self.row or self.column)


IDENTITY = Motion()


def rotate_offset[T: (int, IntArray)](row: T, column: T, turns: int) -> tuple[T, T]:
    for _ in range(turns):
        row, column = -column, row
    return row, column


def align_views(
    shape: tuple[int, ...], origin: tuple[int, int], motion: Motion, wraps: bool
) -> IntArray:
    """For each flat index of the next view, that cell's index in the previous view, or -1."""
    rows, columns = np.indices(shape).reshape(2, -1)
    rows, columns = rotate_offset(rows - origin[0], columns - origin[1], motion.turns)
    rows, columns = rows + origin[0] + motion.row, columns + origin[1] + motion.column
    if wraps:
        rows, columns = rows % shape[0], columns % shape[1]
    is_inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    return np.where(is_inside, rows * shape[1] + columns, -1)


@dataclass(frozen=True)
class Geometry:
    codec: CellCodec
    marker: Marker | None
    """Set for a full view. The other members describe the view after it is centered."""
    shape: tuple[int, int]
    origin: tuple[int, int]
    """The agent's cell."""
    motions: tuple[Motion, ...]
    """By action, when nothing blocks it."""
    wraps: bool
    """Whether the view shows the whole of a torus."""
    occluded: int
    """The code that stands for a hidden cell, or `UNKNOWN` if there is no occlusion."""
    floor: int
    """The code of the cells that the agent enters most often."""
    fields: tuple[Field, ...]
    map_shape: tuple[int, int]
    """Positions are taken modulo this. If `wraps`, it is the shape of the view."""

    @cached_property
    def front(self) -> tuple[int, int]:
        """The offset of the cell that an agent with a heading faces; (0, 0) without a heading."""
        shifts = [motion[1:] for motion in self.motions if motion.is_shift]
        if not any(motion.turns for motion in self.motions):
            return 0, 0
        # A view reaches furthest in the direction that the agent faces.
        ahead = np.array(self.shape) - 1 - 2 * np.array(self.origin)
        return max(shifts, key=lambda shift: int(ahead @ shift))

    @cached_property
    def targets(self) -> list[tuple[int, int]]:
        """By action, the offset of the cell that it acts on."""
        return [motion[1:] if motion.is_shift else self.front for motion in self.motions]

    @cached_property
    def cell_mask(self) -> int:
        return sum(field.mask for field in self.fields)

    @cached_property
    def origin_index(self) -> int:
        return self.origin[0] * self.shape[1] + self.origin[1]

    @cached_property
    def view_offsets(self) -> list[tuple[IntArray, IntArray]]:
        """By heading, the offset in the map of each cell of the view."""
        rows, columns = np.indices(self.shape).reshape(2, -1) - np.array(self.origin)[:, None]
        return [rotate_offset(rows, columns, turns) for turns in range(4)]

    @cached_property
    def _overlaps(self) -> dict[Motion, tuple[IntArray, IntArray]]:
        """By motion, the indices of equal cells in two views, without the agent's cell."""
        overlaps = {}
        for motion in (IDENTITY, *self.motions):
            before = align_views(self.shape, self.origin, motion, self.wraps)
            before[self.origin_index] = -1
            after = np.flatnonzero((before >= 0) & (before != self.origin_index))
            overlaps[motion] = before[after], after
        return overlaps

    def encode_view(self, observation: Any) -> IntArray:
        """The egocentric view of `observation`, as a flat array of cell codes."""
        view = self.codec.encode_view(observation)
        return (self.marker.center_view(view) if self.marker else view).ravel()

    def count_mismatches(self, view: IntArray, next_view: IntArray, motion: Motion) -> int:
        """The cells that are visible in both views and differ, if the agent made `motion`."""
        before, after = self._overlaps[motion]
        old, new = view[before], next_view[after]
        differs = old != new
        if self.occluded != UNKNOWN:
            differs &= (old != self.occluded) & (new != self.occluded)
        return int(np.count_nonzero(differs))

    def infer_motion(self, view: IntArray, action: int, next_view: IntArray, target: int) -> Motion:
        """The motion that best explains two views. `target` is the cell that `action` acts on."""
        nominal = self.motions[action]
        if nominal == IDENTITY:
            return nominal
        if nominal.is_shift and (view == next_view).all():
            # Motion is invisible where the view is uniform along it.
            before, after = self._overlaps[nominal]
            is_uniform = target == self.floor and (view[before] == view[after]).all()
            return nominal if is_uniform else IDENTITY
        if not self.count_mismatches(view, next_view, nominal):
            return nominal
        candidates = nominal, *self._overlaps
        return min(candidates, key=lambda motion: self.count_mismatches(view, next_view, motion))
