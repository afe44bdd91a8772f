"""The output values that are consistent with the observed rewards.

Each observed reward defines an interval. Steps can share an edge when their intervals intersect,
so rounding, a tolerance and unknown rewards need no separate treatment.
"""

import math

import numpy as np
from numpy.typing import NDArray

from larl.automata.rewards import compute_rounding_tolerance

type Floats = NDArray[np.float64]


def compute_intervals(rewards: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """The lowest and highest value consistent with each reward; unbounded for NaN."""
    radius = tolerance + compute_rounding_tolerance(rewards) / 2
    return np.fmax(rewards - radius, -np.inf), np.fmin(rewards + radius, np.inf)


def encode_terminations(ends: NDArray[np.int8]) -> NDArray[np.int32]:
    """A bit set for each step: bit 0 if the episode may continue, bit 1 if it may terminate."""
    return np.array([0b01, 0b10, 0b11], np.int32)[ends]


def choose_representatives(minima: Floats, maxima: Floats, tolerance: float) -> Floats:
    """For each range of observed rewards, one value consistent with all of them; 0 if possible."""
    low, high = compute_intervals(maxima, tolerance)[0], compute_intervals(minima, tolerance)[1]
    is_zero = (low <= 0) & (high >= 0)
    values = np.where(is_zero, 0.0, minima)
    for index in np.flatnonzero(~is_zero & (minima < maxima)):
        start = max(low.flat[index], minima.flat[index])
        values.flat[index] = _find_shortest_decimal(
            start, min(high.flat[index], maxima.flat[index])
        )
    return values


def compute_reward_levels(rewards: Floats, tolerance: float) -> Floats:
    """The paper's R_X, sorted: 0, and one value per maximal set of intersecting intervals."""
    values = np.unique(rewards[(rewards < 0) | (rewards > 0)])
    low, high = compute_intervals(values, tolerance)
    last = np.searchsorted(low, high, side="right") - 1
    maximal = np.diff(last, prepend=-1) > 0
    levels = choose_representatives(values[maximal], values[last[maximal]], tolerance)
    return np.union1d(levels, [0.0])


def find_level_ranges(
    rewards: Floats, tolerance: float, levels: Floats
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and last index of `levels` in each reward's interval."""
    low, high = compute_intervals(rewards, tolerance)
    return np.searchsorted(levels, low), np.searchsorted(levels, high, side="right") - 1


def find_default_level(rewards: Floats, tolerance: float, levels: Floats) -> int:
    """The index of the level that lies in the most intervals; 0 wins a tie."""
    first, last = find_level_ranges(rewards, tolerance, levels)
    size = len(levels) + 1
    changes = np.bincount(first, minlength=size) - np.bincount(last + 1, minlength=size)
    return int((2 * np.cumsum(changes)[:-1] + (levels == 0)).argmax())


def _find_shortest_decimal(low: float, high: float) -> float:
    middle = float(low / 2 + high / 2)
    first = -math.floor(math.log10(abs(middle) or 1))
    rounded = (round(middle, digits) for digits in range(first, first + 17))
    return next((value for value in rounded if low <= value <= high), middle)
