"""The agent's pose and its map of the current episode."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from larl.world_models.grid.cells import UNKNOWN
from larl.world_models.grid.geometry import IDENTITY, Geometry, Motion, rotate_offset
from larl.world_models.rules import IntArray


class Pose(NamedTuple):
    row: int
    column: int
    heading: int


class LocalStep(NamedTuple):
    """A step as the rules see it. Cells are codes; `own` is the agent's cell of the view."""

    action: int
    """After a slip, the action whose motion took place."""
    target: int
    own: int
    flags: int
    moved: int
    next_own: int
    faced: int
    """After the step."""
    under: int
    """The map's cell at the agent's position after the step."""
    next_target: int
    """`UNKNOWN` if the agent now covers it."""


@dataclass
class GridState:
    """A map in the frame of the episode's first pose, which is (0, 0, 0)."""

    geometry: Geometry
    cells: IntArray
    pose: Pose
    own: int
    flags: int = 0
    """One bit for each of the model's history flags."""

    def locate_offset(self, offset: tuple[int, int]) -> tuple[int, int]:
        """The map position of an offset in the agent's frame."""
        row, column = rotate_offset(*offset, self.pose.heading)
        height, width = self.cells.shape
        return (self.pose.row + row) % height, (self.pose.column + column) % width

    def get_cell(self, offset: tuple[int, int]) -> int:
        return int(self.cells[self.locate_offset(offset)])

    def apply_motion(self, motion: Motion) -> None:
        heading = (self.pose.heading + motion.turns) % 4
        self.pose = Pose(*self.locate_offset((motion.row, motion.column)), heading)

    def copy_state(self) -> GridState:
        return replace(self, cells=self.cells.copy())


class MapTracker:
    """Follows one episode from its first observation."""

    def __init__(self, geometry: Geometry, observation: Any) -> None:
        self.geometry = geometry
        self.state = GridState(geometry, np.full(geometry.map_shape, UNKNOWN), Pose(0, 0, 0), 0)
        self.state.cells[0, 0] = geometry.floor  # The agent covers it.
        self.visible_codes: set[int] = set()
        """Every code seen so far."""
        self.mismatch_count = 0
        """The cells of the latest step that no motion or local change explains."""
        self._paste_view(geometry.encode_view(observation))

    def track_step(self, action: int, observation: Any) -> LocalStep:
        geometry, state = self.geometry, self.state
        view, own = geometry.encode_view(observation), state.own
        target = state.get_cell(geometry.targets[action])
        motion = geometry.infer_motion(self._view, action, view, target)
        if motion not in (IDENTITY, geometry.motions[action]):
            action = geometry.motions.index(motion)
        position = state.locate_offset(geometry.targets[action])
        target = int(state.cells[position])
        mismatch_count = geometry.count_mismatches(self._view, view, motion)
        state.apply_motion(motion)
        self._paste_view(view)
        next_target = UNKNOWN if motion.is_shift else int(state.cells[position])
        self.mismatch_count = max(0, mismatch_count - (next_target not in (UNKNOWN, target)))
        faced, under = state.get_cell(geometry.front), state.get_cell((0, 0))
        moved = int(motion != IDENTITY)
        return LocalStep(
            action, target, own, state.flags, moved, state.own, faced, under, next_target
        )

    def select_visible(self, positions: Collection[tuple[int, int]]) -> list[tuple[int, int]]:
        """Those of `positions` that the latest view showed."""
        visible = zip(self._rows.tolist(), self._columns.tolist(), strict=True)
        return list(dict.fromkeys(position for position in visible if position in positions))

    def _paste_view(self, view: IntArray) -> None:
        geometry, state = self.geometry, self.state
        is_visible = view != geometry.occluded
        # The agent's cell shows the agent or its inventory, not the map.
        is_visible[geometry.origin_index] = False
        rows, columns = geometry.view_offsets[state.pose.heading]
        self._rows = (rows[is_visible] + state.pose.row) % state.cells.shape[0]
        self._columns = (columns[is_visible] + state.pose.column) % state.cells.shape[1]
        state.cells[self._rows, self._columns] = codes = view[is_visible]
        self.visible_codes.update(codes.tolist())
        self._view, state.own = view, int(view[geometry.origin_index])
