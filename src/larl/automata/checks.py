"""Machines and advice checked against a sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata.dfa import Dfa
from larl.automata.labels import Label
from larl.automata.rewards import ABSOLUTE_TOLERANCE, compute_rounding_tolerance
from larl.automata.sample import Sample
from larl.automata.tables import MachineTable
lazy from larl.automata.kernels import find_mismatches, run_automaton
lazy from larl.tiered_jit import call_kernel


class Counterexample(NamedTuple):
    """A prefix of an episode that ends in a positive reward, and that some advice rejects."""

    episode: int
    labels: list[Label]
    reward: float


def compute_machine_states(next_state: NDArray[np.int32], sample: Sample) -> NDArray[np.int32]:
    """Return the state before each step."""
    states = np.zeros(len(sample.symbols), np.int32)
    call_kernel(
        run_automaton, _validate_table(next_state, sample), sample.symbols, sample.bounds, states
    )
    return states


def first_mismatches(
    table: MachineTable, sample: Sample, tolerance: float = 0.0
) -> NDArray[np.int64]:
    """Return each episode's first step with a mispredicted reward or termination, or -1."""
    margin = tolerance + compute_rounding_tolerance(table.reward)
    offsets = np.full(len(sample), -1, np.int64)
    call_kernel(
        find_mismatches,
        _validate_table(table.next, sample),
        np.ascontiguousarray(table.reward - margin),
        np.ascontiguousarray(table.reward + margin),
        np.ascontiguousarray(table.ends, np.bool_),
        sample.symbols,
        sample.rewards,
        sample.ends,
        sample.bounds,
        offsets,
    )
    return offsets


def shortest_refutation(dfa: Dfa, sample: Sample) -> Counterexample | None:
    """Return the shortest rewarded prefix that `dfa` rejects, or None."""
    rewarded = np.flatnonzero(sample.rewards[: sample.bounds[-1]] > ABSOLUTE_TOLERANCE)
    if not len(rewarded):
        return None
    table = dfa.table(sample.alphabet)
    states = compute_machine_states(table.next, sample)
    after = table.next[states[rewarded], sample.symbols[rewarded]]
    rejected = rewarded[~table.accepting[after]]
    if not len(rejected):
        return None
    episodes = sample.find_episodes(rejected)
    lengths = rejected - sample.bounds[episodes] + 1
    best = lengths.argmin()
    labels = sample.get_labels(int(episodes[best]), int(lengths[best]))
    return Counterexample(int(episodes[best]), labels, float(sample.rewards[rejected[best]]))


def _validate_table(next_state: NDArray[np.int32], sample: Sample) -> NDArray[np.int32]:
    # Kernels have no bounds checks, so a stale table would cause an out-of-bounds read.
    if len(sample.symbols) and next_state.shape[1] <= sample.symbols.max():
        raise ValueError("the table has no column for some label of the sample")
    return np.ascontiguousarray(next_state, np.int32)
