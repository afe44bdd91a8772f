"""Numba kernels that run a table over a sample. Imported lazily, as Numba loads slowly."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True)
def run_automaton(
    next_state: NDArray[np.int32],
    symbols: NDArray[np.int32],
    bounds: NDArray[np.int64],
    states: NDArray[np.int32],
) -> None:
    """Fill `states` with the state before each step."""
    for episode in range(len(bounds) - 1):
        state = 0
        for step in range(bounds[episode], bounds[episode + 1]):
            states[step] = state
            state = next_state[state, symbols[step]]


@njit(cache=True)
def find_mismatches(
    next_state: NDArray[np.int32],
    lowest: NDArray[np.float64],
    highest: NDArray[np.float64],
    predicted_ends: NDArray[np.bool_],
    symbols: NDArray[np.int32],
    rewards: NDArray[np.float64],
    ends: NDArray[np.int8],
    bounds: NDArray[np.int64],
    offsets: NDArray[np.int64],
) -> None:
    """Set `offsets[episode]` to the first mispredicted step, if the episode has one."""
    for episode in range(len(bounds) - 1):
        state = 0
        for step in range(bounds[episode], bounds[episode + 1]):
            symbol = symbols[step]
            # Both comparisons are false for NaN, and an UNKNOWN flag equals neither 0 nor 1.
            if (
                rewards[step] < lowest[state, symbol]
                or rewards[step] > highest[state, symbol]
                or ends[step] == 1 - predicted_ends[state, symbol]
            ):
                offsets[episode] = step - bounds[episode]
                break
            state = next_state[state, symbol]
