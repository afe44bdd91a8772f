"""Observations as vectors of integer features, and boxes of such vectors as state indices."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from larl.errors import LarlError
from larl.world_models.rules import IntArray

type FeatureDocument = tuple[list[int | str], int, int]


class Feature(NamedTuple):
    path: tuple[Any, ...]
    """The keys and indices that lead from an observation to the feature's value."""
    low: int
    high: int

    @classmethod
    def from_document(cls, document: FeatureDocument) -> Feature:
        path, low, high = document
        return cls(tuple(path), low, high)

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)


def list_features(space: spaces.Space[Any], max_count: int) -> list[Feature]:
    """Empty unless `space` consists of 2 to `max_count` integers."""
    features: list[Feature] = []
    for feature in _iter_features(space, ()):
        if feature is None or len(features) == max_count:
            return []
        features.append(feature)
    return features if len(features) > 1 else []


def _iter_features(space: spaces.Space[Any], path: tuple[Any, ...]) -> Iterator[Feature | None]:
    """None stands for a part that is not an integer."""
    low: Any
    match space:
        case spaces.Dict() | spaces.Tuple():
            for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
                yield from _iter_features(part, (*path, key)) if type(key) in (int, str) else [None]
            return
        case spaces.Discrete():
            low, high = space.start, space.start + (space.n - 1)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + (space.nvec - 1)
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "biu":
            low, high = space.low, space.high
        case _:
            yield None
            return
    for index in np.ndindex(np.shape(low)):
        yield Feature((*path, *index), int(low[index]), int(high[index]))


def read_features(features: Sequence[Feature], observation: Any) -> list[int]:
    values = []
    for feature in features:
        try:
            value = reduce(getitem, feature.path, observation)
            is_valid = value == np.int32(int(value))
        except LookupError, TypeError, ValueError, OverflowError:
            is_valid = False
        if not is_valid:
            raise LarlError(
                f"{feature.name} must be a 32-bit integer, but the observation is "
                f"{observation!r:.80}. Pass the observation alone, in the form of the "
                "observation_space that was trained on."
            )
        values.append(int(value))
    return values


@dataclass(frozen=True)
class StateSpace:
    """Numbers all vectors within the bounds of `features`, the first feature most significant."""

    features: tuple[Feature, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(feature.high - feature.low + 1 for feature in self.features)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def encode_values(self, values: Sequence[int]) -> int:
        """A value outside its feature's bounds counts as the nearest bound."""
        state = 0
        for (_, low, high), value in zip(self.features, values, strict=True):
            state = state * (high - low + 1) + min(max(value, low), high) - low
        return state

    def encode_columns(self, columns: Sequence[IntArray], row_count: int) -> IntArray:
        """`encode_values` for many vectors."""
        states = np.zeros(row_count, np.int64)
        for (_, low, high), column in zip(self.features, columns, strict=True):
            states = states * (high - low + 1) + column.clip(low, high) - low
        return states

    def decode_states(self, states: IntArray) -> list[IntArray]:
        digits = np.unravel_index(states, self.shape) if self.features else ()
        return [digit + feature.low for digit, feature in zip(digits, self.features, strict=True)]
