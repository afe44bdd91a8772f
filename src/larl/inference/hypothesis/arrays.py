"""Arrays with one entry per step, and comparisons of their outputs."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata.rewards import compute_rounding_tolerance
from larl.tiered_jit import call_kernel

type Values = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Keys = NDArray[np.integer[Any]]
type TransitionTable = NDArray[np.int32]

DECIMALS = 9


def is_different(first: Values, second: Values | float) -> Mask:
    """Where two outputs differ by more than rounding. NaN differs from nothing."""
    return np.abs(first - second) > compute_rounding_tolerance(first)


def is_constant(values: Values) -> bool:
    return not is_different(values, np.fmin.reduce(values, initial=np.inf)).any()


def find_conflict(keys: Keys, outputs: Values) -> tuple[int, int] | None:
    """The indices of two entries with equal keys and different outputs. NaN is skipped."""
    known = np.flatnonzero(~np.isnan(outputs))
    first = known[call_kernel(find_first_occurrences, keys[known].astype(np.int64))]
    conflicts = np.flatnonzero(is_different(outputs[known], outputs[first]))
    return (int(first[conflicts[0]]), int(known[conflicts[0]])) if len(conflicts) else None


def is_function_of(outputs: Values, keys: Keys) -> bool:
    return find_conflict(keys, outputs) is None


def find_mode(values: Values) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def has_repeated_key(keys: Keys, outputs: Values) -> bool:
    """Whether some key occurs twice with an output other than the mode."""
    keys = keys[is_different(outputs, find_mode(outputs))]
    return len(np.unique(keys)) < len(keys)


def count_distinct(values: Values, groups: Keys) -> Indices:
    """The number of distinct values in each group, in the order of the groups."""
    order = np.lexsort((values, groups))
    values, groups = values[order], groups[order]
    starts_group = np.append(True, groups[1:] != groups[:-1])
    is_new = starts_group | np.append(True, is_different(values[1:], values[:-1]))
    return np.bincount(np.cumsum(starts_group)[is_new] - 1)


def number_keys(keys: Keys) -> Indices:
    """Each key's rank among the distinct keys."""
    return np.unique(keys, return_inverse=True)[1]


def estimate_robust_std(values: Values) -> float:
    """The standard deviation, estimated from the median absolute deviation."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def round_differences(differences: Values) -> Values:
    """Differences of rewards, without the rounding errors of float32."""
    scale = np.nanmax(np.abs(differences), initial=0.0)
    return differences.round(5 - int(np.log10(scale))) + 0.0 if scale else differences


@njit(cache=True)
def find_first_occurrences(keys: Indices) -> Indices:
    """For each entry, the index of the first entry with its key. Uses open addressing."""
    mask = 1
    while mask < 2 * len(keys):
        mask = 2 * mask + 1
    slots, first = np.full(mask + 1, -1), np.empty(len(keys), np.int64)
    for index, key in enumerate(keys):
        slot = np.int64(np.uint64(key) * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(32)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = index
        first[index] = slots[slot]
    return first
