"""A dataset's transitions as plain data, which needs no environment and can be stored."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label, Sample, normalize_label
from larl.data.columnar import Arrays, NodeColumn, decode_nodes, encode_nodes, get_index_array
from larl.data.observations import Key
from larl.data.values import Node, freeze_value
from larl.limits import MAX_ACTIONS

COLUMN_DTYPES = {
    "state": np.int32, "action": np.int32, "next_state": np.int32, "symbol": np.int32,
    "reward": np.float64, "terminated": np.int8, "truncated": np.int8, "info": np.int32,
}  # fmt: skip
_STORES = ("observations", "action_vectors", "infos")


class SnapshotDocument(TypedDict):
    """Version 1 has only `alphabet` and `keys`."""

    alphabet: list[list[str]]
    keys: list[int | list[int | float] | str]
    layouts: NotRequired[list[str]]
    is_flattened: NotRequired[bool]
    stores: NotRequired[dict[str, tuple[int, NodeColumn]]]


@dataclass(frozen=True, eq=False)
class DatasetSnapshot:
    """The columns of a `TransitionDataset` with `bounds` and `reset_steps`, and their values."""

    arrays: Arrays
    alphabet: list[Label]
    keys: list[Key]
    """With `layouts`, those of a tabular dataset's `StateIndex`."""
    layouts: list[str]
    stores: dict[str, list[Node]]
    """The nodes of the observations, the continuous actions and the infos."""
    is_flattened: bool = False
    """Whether observations and actions are flat vectors, as in a version 1 deep run."""

    @property
    def bounds(self) -> NDArray[np.int64]:
        return self.arrays["bounds"]

    @property
    def env_step_bounds(self) -> NDArray[np.int64]:
        """`bounds` in calls of `env.step`, which excludes reset steps."""
        return self.bounds - self.arrays["reset_steps"].searchsorted(self.bounds)

    @property
    def longest_episode(self) -> int:
        return int(np.diff(self.bounds).max(initial=0))

    def to_sample(self) -> Sample:
        """The episodes as they were observed."""
        symbols, rewards, ends = (self.arrays[name] for name in ("symbol", "reward", "terminated"))
        return Sample(self.alphabet, symbols, rewards, ends, self.bounds)

    def to_document(self) -> tuple[dict[str, Any], Arrays]:
        """A `SnapshotDocument` for JSON, and all arrays."""
        arrays = dict(self.arrays)
        return {
            "alphabet": [sorted(label) for label in self.alphabet],
            "keys": self.keys,
            "layouts": self.layouts,
            "is_flattened": self.is_flattened,
            "stores": {
                name: (len(nodes), encode_nodes(nodes, f"{name}.values", arrays))
                for name, nodes in self.stores.items()
            },
        }, arrays

    @classmethod
    def from_document(cls, document: SnapshotDocument, arrays: Arrays) -> DatasetSnapshot:
        """Raises ValueError unless every index is in range, since Numba kernels check none."""
        bounds = np.asarray(arrays.get("bounds", ()))
        if bounds.ndim != 1 or bounds[:1].tolist() != [0] or (np.diff(bounds) <= 0).any():
            raise ValueError("the episode bounds are missing or out of order")
        step_count = int(bounds[-1])
        if np.shape(arrays.get("reward", 0)) != (step_count,):
            raise ValueError("the array reward is missing or has the wrong length")
        if "stores" in document:
            columns, is_flattened = document["stores"], document.get("is_flattened", False)
            stores = {name: decode_nodes(c, arrays, n) for name, (n, c) in columns.items()}
        else:
            stores = {name: list(map(freeze_value, arrays.get(name, ()))) for name in _STORES}
            stores["infos"], is_flattened = [freeze_value({})], "observations" in arrays
            arrays = {
                name: np.zeros(step_count, np.int8) for name in ("truncated", "info")
            } | arrays
        if tuple(stores) != _STORES:
            raise ValueError(f"the stores are not {', '.join(_STORES)}")
        keys: list[Any] = document["keys"]
        if keys and len(stores["observations"]) not in (0, len(keys)):
            raise ValueError("the observations do not match their keys")
        state_count = len(keys or stores["observations"])
        bounds_by_column = {
            "state": state_count, "next_state": state_count, "symbol": len(document["alphabet"]),
            "action": len(stores["action_vectors"]) or MAX_ACTIONS, "info": len(stores["infos"]),
            "terminated": 2, "truncated": 2,
        }  # fmt: skip
        for name, bound in bounds_by_column.items():
            get_index_array(arrays, name, step_count, bound)
        reset_steps = np.intersect1d(arrays.get("reset_steps", ()), bounds[:-1])
        arrays = {name: np.array(arrays[name], dtype) for name, dtype in COLUMN_DTYPES.items()}
        arrays |= {"bounds": bounds.astype(np.int64), "reset_steps": reset_steps.astype(np.int64)}
        alphabet = [normalize_label(names) for names in document["alphabet"]]
        return cls(arrays, alphabet, keys, document.get("layouts", []), stores, is_flattened)
