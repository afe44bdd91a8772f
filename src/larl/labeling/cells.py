"""Candidate predicates for a grid: the contents of the cells that the agent enters, holds or faces.

They are relative to the agent, so they hold in new layouts, and the grid model can predict them.
"""

import math
from collections.abc import Iterator
from functools import reduce
from operator import getitem

import numpy as np
from numpy.typing import NDArray

from larl.labeling.candidates import Candidates, describe_action, list_action_candidates
from larl.labeling.config import LabelSearchConfig
from larl.labeling.kernels import Ints
from larl.labeling.transitions import TransitionCache
from larl.world_models.grid.geometry import Geometry

type Mask = NDArray[np.bool_]


class CellPredicates:
    """A content is a whole cell, or the value of one channel."""

    def __init__(
        self, cache: TransitionCache, geometry: Geometry, config: LabelSearchConfig
    ) -> None:
        self._dataset = dataset = cache.dataset
        self._cache, self._geometry, self._config = cache, geometry, config
        codec = geometry.codec
        observations = map(cache.get_observation, range(len(dataset.observations)))
        grids = np.array([reduce(getitem, codec.path, value) for value in observations])
        grids = grids.reshape(len(grids), *codec.shape[:2], -1)
        self._before, self._after = grids[dataset.state.array], grids[dataset.next_state.array]
        self._changes = (self._before != self._after).any(axis=3)
        self._path = "".join(f"[{key!r}]" for key in codec.path)
        self._has_channels = len(codec.shape) == 3

    def list_events(self) -> list[str]:
        """Entering and holding each whole cell, in order of first occurrence. Floor is left out."""
        masks = dict(self._list_predicates(None, includes_faced=False))
        texts = sorted(masks, key=lambda text: masks[text].argmax())[: self._config.max_cell_events]
        for text in texts:
            self._cache.store_mask(text, masks[text])
        return texts

    def generate_families(self) -> list[Candidates]:
        channel_count = self._before.shape[3]
        channels = [None, *range(channel_count * (channel_count > 1))]
        masks = dict([*self._list_predicates(channel, includes_faced=True) for channel in channels])
        cost = self._config.family_bits + math.log2(len(masks) + 1)
        cells = Candidates.from_masks(list(masks), masks.values(), self._dataset.steps, cost)
        return [cells, list_action_candidates(self._dataset, self._config)]

    def _list_predicates(
        self, channel: int | None, includes_faced: bool
    ) -> Iterator[tuple[str, Mask]]:
        geometry = self._geometry
        if geometry.marker is not None:
            yield from self._list_changed_cells(channel)
            return
        yield from self._list_entered_cells(channel)
        for offset in dict.fromkeys([(0, 0), geometry.front][: 1 + includes_faced]):
            row, column = np.add(geometry.origin, offset).tolist()
            cells = self._select_channel(self._after[:, row, column], channel)
            initial = self._before[self._dataset.bounds.array[:-1], row, column]
            for content in _list_uncommon_contents(cells, self._select_channel(initial, channel)):
                text = self._describe_cell("next_obs", f"{row}, {column}", channel, content)
                yield text, (cells == content).all(axis=1)

    def _list_entered_cells(self, channel: int | None) -> Iterator[tuple[str, Mask]]:
        """In a view that moves with the agent, a cell is entered if the view then changes."""
        dataset, geometry = self._dataset, self._geometry
        targets = np.add(geometry.origin, [motion[1:] for motion in geometry.motions])
        shifts = [action for action, motion in enumerate(geometry.motions) if motion.is_shift]
        has_moved = self._changes.any(axis=(1, 2)) & np.isin(dataset.action.array, shifts)
        rows, columns = targets[dataset.action.array].T
        cells = self._select_channel(self._before[np.arange(len(rows)), rows, columns], channel)
        for content in _list_uncommon_contents(cells[has_moved]):
            tests = " or ".join(
                f"{describe_action(dataset.get_action(action))} and "
                + self._describe_cell("obs", "{}, {}".format(*targets[action]), channel, content)
                for action in shifts
            )
            tests = f"({tests})" if len(shifts) > 1 else tests
            text = f"{tests} and any(obs{self._path} != next_obs{self._path})"
            yield text, has_moved & (cells == content).all(axis=1)

    def _list_changed_cells(self, channel: int | None) -> Iterator[tuple[str, Mask]]:
        """In a full view, a cell changes when the agent covers it or acts on it."""
        marker, codec = self._geometry.marker, self._geometry.codec
        assert marker is not None
        steps, cells = np.nonzero(self._changes)[0], self._before[self._changes]
        codes = (cells.astype(np.int64) - codec.low) @ (
            1 << codec.channel_bits * np.arange(codec.channel_count)
        )
        is_content = codes & marker.mask != marker.value
        cells = self._select_channel(cells, channel)
        change = f"obs{self._path} != next_obs{self._path}"
        change = f"any({change}, axis=2)" if self._has_channels else f"({change})"
        function = "all({}, axis=2)" if self._has_channels and channel is None else "({})"
        for content in _list_uncommon_contents(cells[is_content]):
            test = function.format(self._describe_cell("obs", ":, :", channel, content))
            matching_steps = steps[(cells == content).all(axis=1)]
            yield f"any({test} & {change})", np.isin(np.arange(len(self._changes)), matching_steps)

    def _select_channel(self, cells: Ints, channel: int | None) -> Ints:
        return cells if channel is None else cells[:, channel, None]

    def _describe_cell(self, variable: str, index: str, channel: int | None, content: Ints) -> str:
        values = tuple(map(int, content))
        index += "" if channel is None else f", {channel}"
        is_whole = self._has_channels and channel is None
        return f"{variable}{self._path}[{index}] == {values if is_whole else values[0]}"


def _list_uncommon_contents(cells: Ints, reference: Ints | None = None) -> Ints:
    """The distinct rows of `cells`, except the most frequent row of `reference`, or of `cells`."""
    if not len(cells):
        return cells
    rows, counts = np.unique(cells if reference is None else reference, axis=0, return_counts=True)
    contents = np.unique(cells, axis=0)
    return np.asarray(contents[(contents != rows[counts.argmax()]).any(axis=1)])
