"""The training data of the neural world model: transitions between state vectors."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Booleans = NDArray[np.bool_]

TERMINATION = 1
"""The bit of a label mask for Markovian termination. Proposition i has the bit `2 << i`."""
MAX_PROPOSITIONS = 62


@dataclass(frozen=True)
class Transitions:
    """Consecutive steps. Discrete actions are one-hot, and continuous ones are in [-1, 1]."""

    states: Floats
    actions: Floats
    next_states: Floats
    masks: Integers
    rewards: Floats
    """The Markovian component, or NaN if it is unknown."""
    starts_episode: Booleans
    hides_termination: Booleans
    """Whether the task may have terminated the step, so that it is no evidence for the model."""

    def __len__(self) -> int:
        return len(self.masks)

    @property
    def previous_states(self) -> Floats:
        """The state before `states`, which is repeated at the start of an episode."""
        return np.where(self.starts_episode[:, None], self.states, np.roll(self.states, 1, axis=0))

    def list_path_starts(self, length: int) -> Integers:
        """The steps that begin `length` steps of one episode."""
        episodes = np.cumsum(self.starts_episode)
        return np.flatnonzero(episodes[length - 1 :] == episodes[: max(0, len(self) - length + 1)])

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, NDArray[Any]], state_size: int, action_size: int
    ) -> Self:
        """The inverse of `to_arrays`. Raises ValueError for any other arrays."""
        count = np.size(arrays.get("masks", ()))
        states, flags = ("float32", count, state_size), ("bool", count)
        columns = states, ("float32", count, action_size), states, ("int64", count)
        layouts = *columns, ("float64", count), flags, flags
        expected = {field.name: x for field, x in zip(fields(cls), layouts, strict=True)}
        if not count or expected != {k: (x.dtype.name, *x.shape) for k, x in arrays.items()}:
            raise ValueError(f"expected transitions with the columns {expected}")
        return cls(**arrays)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def truncate(self, step_count: int) -> Self:
        return type(self)(*(array[:step_count] for array in self.to_arrays().values()))

    def concatenate(self, other: "Transitions") -> Self:
        pairs = zip(self.to_arrays().values(), other.to_arrays().values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


def compute_scale(values: Floats) -> Floats:
    """The standard deviation of each column, or 1 for a constant one."""
    is_constant = np.ptp(values, axis=0) == 0
    return np.where(is_constant, 1, values.std(axis=0, dtype=np.float64)).astype(values.dtype)
