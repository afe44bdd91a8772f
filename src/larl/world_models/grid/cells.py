"""Finds the grid in an observation, and packs each cell's channels into one integer."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from larl.errors import LarlError
from larl.world_models.rules import IntArray

UNKNOWN = -1
"""The code of a cell that was not observed. No observation has it."""
OUTSIDE = np.iinfo(np.int64).max
"""The code of a cell beyond the border of a full view."""


@dataclass(frozen=True)
class GridLimits:
    min_side: int = 3
    max_side: int = 48
    cell_bits: int = 62
    max_map_size: int = 2_048


@dataclass(frozen=True)
class Field:
    """A categorical attribute of a cell: one channel, or a group of one-hot channels."""

    first_channel: int
    channel_count: int
    channel_bits: int

    @property
    def mask(self) -> int:
        width = self.channel_count * self.channel_bits
        return ((1 << width) - 1) << (self.first_channel * self.channel_bits)


@dataclass(frozen=True)
class CellCodec:
    """`path` has the keys that lead through nested Dict observations to the grid."""

    path: tuple[str, ...]
    shape: tuple[int, ...]
    low: int
    channel_bits: int

    @property
    def channel_count(self) -> int:
        return math.prod(self.shape[2:])

    def encode_view(self, observation: Any) -> IntArray:
        """The cell codes of `observation`, as an array of (height, width)."""
        try:
            grid = observation
            for key in self.path:
                grid = grid[key]
            is_valid = np.shape(grid) == self.shape
        except KeyError, IndexError, TypeError, ValueError:
            is_valid = False
        if not is_valid:
            where = "".join(f"[{key!r}]" for key in self.path)
            raise LarlError(
                f"Expected observation{where} to be an array of shape {self.shape}, but the "
                f"observation is {observation!r:.80}. Pass the observation alone."
            )
        channels = np.asarray(grid, np.int64).reshape(*self.shape[:2], -1) - self.low
        return np.asarray((channels & ((1 << self.channel_bits) - 1)) @ self._channel_weights)

    @cached_property
    def _channel_weights(self) -> IntArray:
        return 1 << self.channel_bits * np.arange(self.channel_count)

    def find_fields(self, cells: IntArray) -> tuple[Field, ...]:
        """The fields, most informative first, so that the order of channels does not matter.

        Consecutive binary channels form one field if at most one is set in each of `cells`.
        """
        cells, counts = np.unique(cells, return_counts=True)
        fields: list[Field] = []
        bits = self.channel_bits
        lowest_bits = sum(1 << channel * bits for channel in range(self.channel_count))
        for channel in range(self.channel_count):
            field = Field(channel, 1, bits)
            if fields:
                merged = Field(fields[-1].first_channel, fields[-1].channel_count + 1, bits)
                is_complete = (cells & fields[-1].mask).all()
                is_binary = not (cells & merged.mask & ~lowest_bits).any()
                is_exclusive = np.bitwise_count(cells & merged.mask).max() <= 1
                if is_binary and is_exclusive and not is_complete:
                    fields[-1] = merged
                    continue
            fields.append(field)

        def count_collisions(field: Field) -> float:
            values = np.unique(cells & field.mask, return_inverse=True)[1]
            return float(np.square(np.bincount(values, counts)).sum())

        return tuple(sorted(fields, key=count_collisions))

    def format_value(self, field: Field, value: int) -> str:
        """A channel's value, or the index of the channel that is set in a one-hot field."""
        if value == field.mask and field.mask.bit_count() > 1:
            return "outside"
        if field.channel_count > 1:
            return str((value.bit_length() - 1) // field.channel_bits) if value else "none"
        return str((value >> field.first_channel * field.channel_bits) + self.low)


def find_grid(space: spaces.Space[Any], path: tuple[str, ...] = ()) -> CellCodec | None:
    """The codec of the largest integer array of (height, width[, channels]) in `space`."""
    limits = GridLimits()
    match space:
        case spaces.Dict():
            codecs = filter(None, (find_grid(part, (*path, key)) for key, part in space.items()))
            return max(codecs, key=lambda codec: math.prod(codec.shape), default=None)
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "biu":
            low, high = int(space.low.min()), int(space.high.max())
        case spaces.MultiBinary():
            low, high = 0, 1
        case spaces.MultiDiscrete():
            low, high = int(space.start.min()), int((space.start + space.nvec).max()) - 1
        case _:
            return None
    shape = tuple(map(int, space.shape))
    if len(shape) not in (2, 3) or not all(
        limits.min_side <= side <= limits.max_side for side in shape[:2]
    ):
        return None
    channel_count = math.prod(shape[2:])
    # One value is spare, so that no channel of OUTSIDE looks like an observed one.
    bits = 1 if high - low == 1 and channel_count > 1 else (high - low + 1).bit_length()
    available = limits.cell_bits // channel_count
    if bits > available:  # Loose bounds, such as those of the dtype: small values stay distinct.
        low, bits = 0, available
    return CellCodec(path, shape, low, bits) if bits else None
