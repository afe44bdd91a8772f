"""The network's inputs and outputs: normalized observations with a one-hot goal, and actions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray

from larl.data.actions import as_env_action, list_actions
from larl.data.dynamic_array import ensure_capacity
from larl.data.values import ValueStore, thaw_node
from larl.errors import LarlError

type Vector = NDArray[np.float32]
# An index into the discrete actions, or a vector in [-1, 1].
type NetworkAction = int | Vector

_ENCODING_BATCH_SIZE = 64


class ValueRange(NamedTuple):
    """By column. `low` and `high` are NaN for a column without any number."""

    low: Vector
    high: Vector
    has_nan: NDArray[np.bool_]

    def contains_vector(self, vector: Vector) -> bool:
        is_within = (self.low <= vector) & (vector <= self.high)
        return bool(np.all(is_within | (np.isnan(vector) & self.has_nan)))


def validate_vectors(rows: Vector, size: int, space: spaces.Space[Any]) -> Vector:
    if rows.shape[1] != size or np.isinf(rows).any():
        raise LarlError(
            f"{rows[np.isinf(rows).any(axis=1).argmax()]!s:.80} is not a valid flattened value of "
            f"{space}. Expected {size} finite numbers, or NaN for a missing one."
        )
    return rows


class VectorMatrix:
    """The values of a growing store as one matrix, with its `value_range`.

    `encode_values` maps a list of values to rows of `size` numbers.
    """

    def __init__(
        self, store: ValueStore, size: int, encode_values: Callable[[list[Any]], Vector]
    ) -> None:
        unknown = np.full(size, np.nan, np.float32)
        self.value_range = ValueRange(unknown, unknown, np.zeros(size, np.bool_))
        self._store, self._encode_values = store, encode_values
        self._matrix = np.empty((0, size), np.float32)
        self._row_count = 0

    def read_rows(self) -> Vector:
        while nodes := self._store.nodes[self._row_count : self._row_count + _ENCODING_BATCH_SIZE]:
            rows = self._encode_values(list(map(thaw_node, nodes)))
            start, self._row_count = self._row_count, self._row_count + len(rows)
            self._matrix = ensure_capacity(self._matrix, self._row_count)
            self._matrix[start : self._row_count] = rows
            low, high, has_nan = self.value_range
            self.value_range = ValueRange(
                np.fmin(low, np.fmin.reduce(rows)),
                np.fmax(high, np.fmax.reduce(rows)),
                has_nan | np.isnan(rows).any(axis=0),
            )
        return self._matrix[: self._row_count]


@dataclass(frozen=True, eq=False)
class ObservationScaler:
    """Normalizes by the observed range, since declared bounds are often far too wide."""

    low: Vector
    high: Vector

    def encode_inputs(self, observations: Vector, goals: Any, goal_count: int) -> torch.Tensor:
        """A row for each observation: its normalized values, then its goal, one-hot."""
        row_count, size = observations.shape
        radius = (self.high - self.low) / 2
        # A uniform distribution on [-sqrt(3), sqrt(3)] has unit variance.
        factor = np.divide(math.sqrt(3), radius, out=np.zeros_like(radius), where=radius > 0)
        inputs = np.zeros((row_count, size + goal_count), np.float32)
        inputs[:, :size] = (observations - (self.low + radius)) * factor
        inputs[np.isnan(inputs)] = -3  # outside the normalized range, unlike any number
        inputs[np.arange(row_count), size + goals] = 1
        return torch.from_numpy(inputs)


class ActionCodec:
    """Converts between the actions of `env_space` and those of `network_space`."""

    def __init__(self, env_space: spaces.Space[Any]) -> None:
        self.env_space = env_space
        self.discrete_actions = list_actions(env_space) or []
        self.network_space: spaces.Space[Any]
        if self.discrete_actions:
            self.network_space = spaces.Discrete(len(self.discrete_actions))
        elif self._box.is_bounded():
            self.network_space = spaces.Box(-1, 1, (self._box.low.size,), np.float32)
        else:
            raise LarlError(
                f"SAC needs finite bounds on actions, but action_space is {env_space}. "
                "Set its low and high."
            )

    def sample_action(self, rng: np.random.Generator) -> NetworkAction:
        if self.discrete_actions:
            return int(rng.integers(len(self.discrete_actions)))
        return rng.uniform(-1, 1, self._box.low.size).astype(np.float32)

    def select_greedy(self, output: torch.Tensor) -> NetworkAction:
        """The greedy action, from DQN's Q-values or from the mean of SAC's actor."""
        return int(output.argmax()) if self.discrete_actions else torch.tanh(output).numpy().ravel()

    def decode_action(self, action: NetworkAction) -> Any:
        """The value to pass to `env.step`."""
        if isinstance(action, int):
            return as_env_action(self.discrete_actions[action])
        box, (low, width) = self._box, self._interval
        scaled = (low + (action + 1) / 2 * width).reshape(box.shape)
        if box.low.dtype.kind != "f":
            scaled = np.rint(scaled)
        return np.clip(scaled, box.low, box.high).astype(box.dtype)

    def encode_actions(self, vectors: Vector) -> Vector:
        """The inverse of `decode_action`, for rows of flattened continuous actions."""
        low, width = self._interval
        return (2 * (vectors - low) / np.where(width > 0, width, 1) - 1).astype(np.float32)

    @cached_property
    def _interval(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The lower bounds and widths, as floats: a width can overflow the space's dtype."""
        low, high = (x.ravel().astype(np.float64) for x in (self._box.low, self._box.high))
        # With this margin, rounding gives each integer an equal share of [-1, 1].
        margin = 0.0 if self._box.low.dtype.kind == "f" else 0.5
        return low - margin, high - low + 2 * margin

    @property
    def _box(self) -> spaces.Box:
        assert isinstance(self.env_space, spaces.Box), "only continuous actions have bounds"
        return self.env_space
