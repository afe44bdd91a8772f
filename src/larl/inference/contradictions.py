"""Contradictory episodes: the same labels with different outputs."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import Sample, format_labels
from larl.automata.rewards import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE, simplify_number
from larl.inference.outputs import compute_intervals
from larl.inference.result import Contradiction
from larl.tiered_jit import call_kernel

_MINIMUM, _MAXIMUM, _TERMINATION = range(3)


def find_contradiction(sample: Sample, tolerance: float = 0.0) -> Contradiction | None:
    """Two episodes with one label history and two outputs, as an error to raise; or None."""
    steps = _find_conflicting_steps(sample, tolerance, np.ones(len(sample), np.bool_))
    return None if steps is None else _build_error(sample, steps, tolerance, 0)


def select_consistent_episodes(
    sample: Sample, tolerance: float, max_outliers: int
) -> NDArray[np.bool_]:
    """The episodes left once the minority of each contradiction is dropped, if that is allowed."""
    kept = np.ones(len(sample), np.bool_)
    while (steps := _find_conflicting_steps(sample, tolerance, kept)) is not None:
        minority = _find_minority(sample, tolerance, kept, steps[0])
        kept[minority] = False
        if not len(minority) or len(kept) - kept.sum() > max_outliers:
            raise _build_error(sample, steps, tolerance, max_outliers)
    return kept


def _find_conflicting_steps(
    sample: Sample, tolerance: float, kept: NDArray[np.bool_]
) -> tuple[int, int] | None:
    branches = np.full((2 << len(sample).bit_length(), 2), -1, np.int64)
    witnesses = np.zeros((len(sample.symbols), 3), np.int32)
    arrays = sample.symbols, sample.rewards, sample.ends, sample.bounds
    steps: tuple[int, int] = call_kernel(
        _scan_prefixes, *arrays, kept, float(tolerance), branches, witnesses
    )
    return None if steps[0] < 0 else steps


@njit(cache=True)
def _scan_prefixes(
    symbols: NDArray[np.int32],
    rewards: NDArray[np.float64],
    ends: NDArray[np.int8],
    bounds: NDArray[np.int64],
    kept: NDArray[np.bool_],
    tolerance: float,
    branches: NDArray[np.int64],
    witnesses: NDArray[np.int32],
) -> tuple[int, int]:
    """Follow each episode along earlier ones for as long as their labels agree.

    A prefix is named by the step at which it first occurred, so the prefix tree needs no nodes:
    only the nodes where an episode leaves all earlier ones go into the hash table `branches`.
    """
    for episode in range(len(kept)):
        node = followed = -1
        for step in range(bounds[episode], bounds[episode + kept[episode]]):
            node += 1
            if followed < 0 or node == bounds[followed + 1] or symbols[node] != symbols[step]:
                key = (np.int64(node) << 32) + symbols[step]
                slot = _find_slot(branches, key)
                if branches[slot, 0] < 0:
                    branches[slot, 0], branches[slot, 1] = key, episode
                    break
                followed = branches[slot, 1]
                node = bounds[followed] + step - bounds[episode]
            conflicting = _compare_outputs(rewards, ends, tolerance, witnesses[node], node, step)
            if conflicting >= 0:
                return conflicting, step
    return -1, -1


@njit(cache=True)
def _find_slot(branches: NDArray[np.int64], key: np.int64) -> int:
    mask = len(branches) - 1
    slot = np.int64(np.uint64(key) * np.uint64(0x2545F4914F6CDD1D) >> np.uint64(35)) & mask
    while branches[slot, 0] >= 0 and branches[slot, 0] != key:
        slot = (slot + 1) & mask
    return int(slot)


@njit(cache=True)
def _compare_outputs(
    rewards: NDArray[np.float64],
    ends: NDArray[np.int8],
    tolerance: float,
    witness: NDArray[np.int32],
    node: int,
    step: int,
) -> int:
    """An earlier step with this prefix that disagrees, or -1. Witnesses count from `node`."""
    minimum, maximum, termination = (
        node + witness[_MINIMUM],
        node + witness[_MAXIMUM],
        node + witness[_TERMINATION],
    )
    reward = rewards[step]
    max_range = 2 * tolerance + ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(reward)
    if reward - rewards[minimum] > max_range:
        return int(minimum)
    if rewards[maximum] - reward > max_range:
        return int(maximum)
    if ends[termination] + ends[step] == 1:
        return int(termination)
    unknown = rewards[minimum] != rewards[minimum]
    if unknown or reward < rewards[minimum]:
        witness[_MINIMUM] = step - node
    if unknown or reward > rewards[maximum]:
        witness[_MAXIMUM] = step - node
    if ends[termination] < 0:
        witness[_TERMINATION] = step - node
    return -1


def _find_minority(
    sample: Sample, tolerance: float, kept: NDArray[np.bool_], step: int
) -> NDArray[np.intp]:
    """Of the episodes that share this step's history, those that differ from the modal output."""
    start = sample.bounds[sample.find_episode(step)]
    sharing = np.flatnonzero(kept & (np.diff(sample.bounds) > step - start))
    for offset, symbol in enumerate(sample.symbols[start : step + 1]):
        sharing = sharing[sample.symbols[sample.bounds[sharing] + offset] == symbol]
    steps = sample.bounds[sharing] + step - start
    low, high = compute_intervals(sample.rewards[steps], tolerance)
    support = np.searchsorted(np.sort(low), low, "right") - np.searchsorted(np.sort(high), low)
    value = low[support.argmax()]
    disagrees = (low > value) | (high < value)
    if not disagrees.any():
        ends = sample.ends[steps]
        disagrees = ends == int((ends == 1).sum() <= (ends == 0).sum())
    return np.compress(disagrees, sharing)


def _build_error(
    sample: Sample, steps: tuple[int, int], tolerance: float, max_outliers: int
) -> Contradiction:
    first, second = map(sample.find_episode, steps)
    offset = int(steps[0] - sample.bounds[first])
    show_termination = sample.ends[steps[0]] + sample.ends[steps[1]] == 1
    lines = [
        f"Episodes {first} and {second} contradict each other at step {offset} (all counted "
        "from 0): their labels are equal up to that step, so no reward machine fits both.",
        f"  labels: {format_labels(sample.get_labels(first, offset + 1))}",
        f"  episode {first} {_format_output(sample, steps[0], show_termination)}",
        f"  episode {second} {_format_output(sample, steps[1], show_termination)}",
        'If rewards are noisy or some episodes are wrong, pass noise="auto" (--noise auto), or '
        f"raise tolerance (now {tolerance:g}) or outliers (now {max_outliers}). Otherwise label "
        "the event that distinguishes them.",
    ]
    return Contradiction("\n".join(lines), (first, second), offset)


def _format_output(sample: Sample, step: int, show_termination: bool) -> str:
    reward = float(sample.rewards[step])
    parts = [] if np.isnan(reward) else [f"has reward {simplify_number(reward)}"]
    if show_termination:
        parts.append("terminates" if sample.ends[step] else "does not terminate")
    return " and ".join(parts)
