"""Turns a full view, in which the agent's marker moves, into an egocentric view."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from larl.world_models.grid.cells import OUTSIDE, CellCodec, Field
from larl.world_models.rules import IntArray

DIRECTIONS = (1, 0), (0, 1), (-1, 0), (0, -1)
"""Each is the one before it after a quarter turn."""


@dataclass(frozen=True)
class Marker:
    """The agent's cell is the one whose code, under `mask`, is `value`."""

    mask: int
    value: int
    wraps: bool
    headings: tuple[int, ...]
    """If the marker shows a heading, its cell's code for each of `DIRECTIONS`."""

    def center_view(self, view: IntArray) -> IntArray:
        """`view` with the marker at its center, and turned so that the heading is constant."""
        row, column = divmod(int(((view & self.mask) == self.value).argmax()), view.shape[1])
        code = view[row, column]
        if self.wraps:
            shift = view.shape[0] // 2 - row, view.shape[1] // 2 - column
            centered = np.roll(view, shift, (0, 1))
        else:
            radius = max(view.shape) - 1
            centered = np.full((2 * radius + 1, 2 * radius + 1), OUTSIDE)
            centered[radius - row :, radius - column :][: view.shape[0], : view.shape[1]] = view
        if code in self.headings:
            centered = np.rot90(centered, -self.headings.index(code)).copy()
            centered[len(centered) // 2, len(centered) // 2] = self.headings[0]
        return centered


def find_marker(
    codec: CellCodec, views: IntArray, actions: IntArray, next_views: IntArray, min_share: float
) -> Marker | None:
    """A channel value that occurs once in each view, and moves while the other cells stay."""
    shape = np.array(views.shape[1:])
    views, next_views = views.reshape(len(views), -1), next_views.reshape(len(views), -1)
    change_counts = (views != next_views).sum(axis=1)
    for channel in range(codec.channel_count):
        mask = Field(channel, 1, codec.channel_bits).mask
        values, counts = np.unique(views[0] & mask, return_counts=True)
        for value in values[counts == 1].tolist():
            before, after = (views & mask) == value, (next_views & mask) == value
            moves = before.argmax(axis=1) != after.argmax(axis=1)
            if (before.sum(axis=1) != 1).any() or not moves.any():
                continue
            moves &= after.any(axis=1)
            if not moves.any() or (change_counts[moves] == 2).mean() < min_share:
                continue
            start, end = (np.divmod(at[moves].argmax(axis=1), shape[1]) for at in (before, after))
            jumps = np.transpose(end) - np.transpose(start)
            shifts = (jumps + 1) % shape - 1
            wraps = bool((shifts != jumps).any())
            headings = _find_headings(views[moves][before[moves]], actions[moves], shifts)
            return Marker(mask, value, wraps, () if wraps else headings)
    return None


def _find_headings(codes: IntArray, actions: IntArray, shifts: IntArray) -> tuple[int, ...]:
    """The marker's code by direction, if codes predict the shifts better than actions do."""

    def find_modes(keys: IntArray) -> dict[tuple[int, ...], tuple[int, int]]:
        counts = Counter(zip(map(tuple, shifts.tolist()), keys.tolist(), strict=True))
        modes = {key: (shift, count) for (shift, key), count in reversed(counts.most_common())}
        return {shift: (key, count) for key, (shift, count) in modes.items()}

    by_code, by_action = find_modes(codes), find_modes(actions)
    code_hits, action_hits = (sum(n for _, n in modes.values()) for modes in (by_code, by_action))
    if code_hits <= action_hits or set(by_code) != set(DIRECTIONS):
        return ()
    return tuple(by_code[direction][0] for direction in DIRECTIONS)
