"""The layouts of a grid log's episodes, as far as each episode saw them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from larl.automata import EMPTY, Label
from larl.data.dataset import TransitionDataset
from larl.world_models.grid import GridState
from larl.world_models.grid.cells import OUTSIDE, UNKNOWN
from larl.world_models.grid.geometry import Geometry
from larl.world_models.grid.tracking import MapTracker
from larl.world_models.rules import IntArray


@dataclass(frozen=True)
class Layout:
    state: GridState
    """The episode's initial state, with each cell as it was first seen."""
    reset_label: Label

    def list_completions(self, wall: int) -> list[GridState]:
        """Unseen cells as walls and, if any could be reached, as floor up to one view away."""
        cells, geometry = self.state.cells, self.state.geometry
        is_unknown = cells == UNKNOWN
        closed, opened = self.state.copy_state(), self.state.copy_state()
        closed.cells[is_unknown] = opened.cells[is_unknown] = wall
        is_floor = _dilate_mask(~np.isin(cells, (UNKNOWN, OUTSIDE, wall))) & is_unknown
        if not is_floor.any():
            return [closed]
        for _ in range(max(geometry.shape) // 2):
            is_floor = _dilate_mask(is_floor) & is_unknown
        opened.cells[is_floor] = geometry.floor
        return [closed, opened]


def _dilate_mask(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    for axis in 0, 1:
        mask = mask | np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return mask


def iter_layouts(dataset: TransitionDataset, geometry: Geometry) -> Iterator[Layout]:
    reset_steps = set(dataset.reset_steps.array.tolist())
    for first, end in pairwise(dataset.bounds.array.tolist()):
        tracker = MapTracker(geometry, dataset.get_observation(dataset.state.array[first]))
        initial, has_reset = tracker.state.copy_state(), first in reset_steps
        for step in range(first + has_reset, end):
            observation = dataset.get_observation(dataset.next_state.array[step])
            tracker.track_step(int(dataset.action.array[step]), observation)
            np.copyto(initial.cells, tracker.state.cells, where=initial.cells == UNKNOWN)
        yield Layout(initial, dataset.alphabet[dataset.symbol.array[first]] if has_reset else EMPTY)


class ViewRenderer:
    """Renders a state as cell codes. Sight spreads from the agent through transparent cells.

    A code is opaque if over `min_opacity` of its occurrences in `views` border on a hidden cell.
    """

    def __init__(self, geometry: Geometry, views: IntArray, min_opacity: float) -> None:
        self._geometry, self._opaque_codes = geometry, np.zeros(0, np.int64)
        if geometry.occluded != UNKNOWN:
            rows, columns = (abs(each[:, None] - each) for each in geometry.view_offsets[0])
            self._is_adjacent = np.maximum(rows, columns) <= 1
            codes, inverse = np.unique(views.ravel(), return_inverse=True)
            is_border = ((views == geometry.occluded) @ self._is_adjacent).ravel()
            opacities = np.bincount(inverse, is_border) / np.bincount(inverse)
            self._opaque_codes = codes[opacities > min_opacity]

    def render_view(self, state: GridState) -> IntArray:
        geometry, (row, column, heading) = self._geometry, state.pose
        (rows, columns), (height, width) = geometry.view_offsets[heading], state.cells.shape
        view: IntArray = state.cells[(rows + row) % height, (columns + column) % width]
        view[geometry.origin_index] = state.own
        if len(self._opaque_codes):
            is_transparent = (view[:, None] != self._opaque_codes).all(axis=1)
            is_visible, previous = self._is_adjacent[geometry.origin_index], np.False_
            while (is_visible != previous).any():
                previous = is_visible
                is_visible = previous | (previous & is_transparent) @ self._is_adjacent
            view[~is_visible] = geometry.occluded
        return view.reshape(geometry.shape)
