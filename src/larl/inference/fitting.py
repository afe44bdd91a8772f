"""The outputs that a sample determines for a transition table."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import MachineTable, Sample, compute_machine_states
from larl.automata.rewards import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE
from larl.automata.tables import make_self_loops
from larl.inference.outputs import choose_representatives
from larl.tiered_jit import call_kernel

_VISITED, _CONTINUES, _TERMINATES = 1, 2, 4


class Fit(NamedTuple):
    """A table, and the cells of it that the sample visits."""

    table: MachineTable
    visited: NDArray[np.bool_]


def fit_outputs(next_state: NDArray[np.int32], sample: Sample, tolerance: float) -> Fit | None:
    """The outputs that make these transitions consistent with the sample, if there are any."""
    next_state = np.ascontiguousarray(next_state, np.int32)
    minima, maxima = np.full(next_state.shape, np.inf), np.full(next_state.shape, -np.inf)
    flags = np.zeros(next_state.shape, np.uint8)
    arrays = sample.symbols, sample.rewards, sample.ends, sample.bounds
    if not call_kernel(
        _collect_outputs, next_state, *arrays, float(tolerance), minima, maxima, flags
    ):
        return None
    reward = np.zeros(next_state.shape)
    nonzero = (minima < 0) | (maxima > 0)
    reward[nonzero] = choose_representatives(minima[nonzero], maxima[nonzero], tolerance)
    ends = flags & _TERMINATES > 0
    return Fit(
        MachineTable(np.where(ends, make_self_loops(*ends.shape), next_state), reward, ends),
        flags > 0,
    )


def find_visited_cells(next_state: NDArray[np.int32], sample: Sample) -> NDArray[np.bool_]:
    visited = np.zeros(next_state.shape, np.bool_)
    visited[compute_machine_states(next_state, sample), sample.symbols] = True
    return visited


def generalize_costs(fit: Fit) -> Fit:
    """Give an unvisited cell the cost or termination that its label has in all visited cells."""
    (next_state, reward, ends), visited = fit
    symbols = np.arange(visited.shape[1])
    example = visited.argmax(axis=0), symbols
    unanimous = (~visited | (reward == reward[example]) & (ends == ends[example])).all(axis=0)
    is_cost = (reward[example] < 0) | (reward[example] == 0) & ends[example]
    predicted = ~visited & unanimous & is_cost & (next_state == make_self_loops(*visited.shape))
    reward, ends = (
        np.where(predicted, reward[example], reward),
        np.where(predicted, ends[example], ends),
    )
    return Fit(MachineTable(next_state, reward, ends), visited | predicted)


@njit(cache=True)
def _collect_outputs(
    next_state: NDArray[np.int32],
    symbols: NDArray[np.int32],
    rewards: NDArray[np.float64],
    ends: NDArray[np.int8],
    bounds: NDArray[np.int64],
    tolerance: float,
    minima: NDArray[np.float64],
    maxima: NDArray[np.float64],
    flags: NDArray[np.uint8],
) -> bool:
    """Record each cell's reward range and termination flags; False at the first conflict."""
    for episode in range(len(bounds) - 1):
        state = 0
        for step in range(bounds[episode], bounds[episode + 1]):
            cell = state, symbols[step]
            reward = rewards[step]
            if reward < minima[cell] or reward > maxima[cell]:
                if reward < minima[cell]:
                    minima[cell] = reward
                if reward > maxima[cell]:
                    maxima[cell] = reward
                max_range = 2 * tolerance + ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(reward)
                if maxima[cell] - minima[cell] > max_range:
                    return False
            flag = _VISITED << (ends[step] + 1)
            if not flags[cell] & flag:
                flags[cell] |= flag
                if flags[cell] >= _CONTINUES + _TERMINATES:
                    return False
            state = int(next_state[cell])
    return True
