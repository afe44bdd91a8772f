"""Validation and approximate comparison of rewards."""

import math
from numbers import Real
from reprlib import repr as abbreviate

import numpy as np
from numpy.typing import NDArray

from larl.errors import LarlError

# Rounding error only, so that 0.1 + 0.2 equals 0.3, and their difference equals 0.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12


def normalize_reward(value: object) -> float:
    """Return `value` as a finite float."""
    if isinstance(value, (float, int, Real, np.bool_)):
        try:
            if math.isfinite(value):
                return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.
        except OverflowError:
            raise LarlError("A reward is too large for a float. Scale the rewards down.") from None
    raise LarlError(f"A reward is a finite number, such as 0 or -1.5, not {abbreviate(value)}.")


def is_same_reward(first: float, second: float) -> bool:
    """Return whether two rewards differ by no more than rounding error."""
    return math.isclose(first, second, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)


def compute_rounding_tolerance(rewards: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distance from each reward within which `is_same_reward` holds."""
    return np.maximum(ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE * np.abs(rewards))


def simplify_number(reward: float) -> int | float:
    """Return an integral `reward` as an int, so that it is written without `.0`."""
    return int(reward) if reward.is_integer() and abs(reward) < 1e15 else reward
