"""Advice as a constraint on machines: no positive reward after labels that the advice rejects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import Dfa, DfaTable, Label, MachineTable, Nfa, Sample, shortest_refutation
from larl.tiered_jit import call_kernel


class Monitor(NamedTuple):
    """The product of one advice DFA and the NFA of attainable label sequences.

    Each row of `edges` is (source, symbol, target, accepting), sorted by source. The rows of state
    `s` start at `starts[s]`.
    """

    initial: NDArray[np.int64]
    starts: NDArray[np.int64]
    edges: NDArray[np.int64]


class NfaTable(NamedTuple):
    """An NFA as arrays: its initial states, and rows of (source, symbol, target)."""

    size: int
    initial: NDArray[np.int64]
    edges: NDArray[np.int64]

    @classmethod
    def make_universal(cls, symbols: NDArray[np.intp]) -> NfaTable:
        """Every sequence of these symbols, which turns formulas 9-11 into formulas 6-8."""
        edges = np.zeros((len(symbols), 3), np.int64)
        edges[:, 1] = symbols
        return cls(1, np.zeros(1, np.int64), edges)

    @classmethod
    def from_nfa(cls, nfa: Nfa, alphabet: Sequence[Label]) -> NfaTable:
        symbol_of = {label: symbol for symbol, label in enumerate(alphabet)}
        indices: dict[object, int] = {}

        def get_index(state: object) -> int:
            return indices.setdefault(state, len(indices))

        edges = [(get_index(p), symbol_of[label], get_index(q)) for p, label, q in nfa.edges]
        initial = np.array(sorted(map(get_index, nfa.initial)), np.int64)
        return cls(len(indices), initial, np.array(edges, np.int64).reshape(-1, 3))


def partition_advice(
    sample: Sample, advice: Sequence[Dfa], tolerance: float = 0.0
) -> tuple[tuple[Dfa, ...], tuple[Dfa, ...]]:
    """The unrefuted advice, and the advice that rejects a prefix with a positive reward."""
    if advice and tolerance:
        sample = replace(sample, rewards=sample.rewards - tolerance)
    refuted = tuple(dfa for dfa in advice if shortest_refutation(dfa, sample) is not None)
    return tuple(dfa for dfa in advice if dfa not in refuted), refuted


def build_monitor(advice: DfaTable, attainable: NfaTable) -> Monitor:
    source, symbol, target = attainable.edges[np.argsort(attainable.edges[:, 0], kind="stable")].T
    after = advice.next[:, symbol]
    edges = np.empty((*after.shape, 4), np.int64)
    edges[..., 0] = np.arange(len(after))[:, None] * attainable.size + source
    edges[..., 1] = symbol
    edges[..., 2] = after * attainable.size + target
    edges[..., 3] = advice.accepting[after]
    rows = edges.reshape(-1, 4)
    starts = np.searchsorted(rows[:, 0], np.arange(len(after) * attainable.size + 1))
    return Monitor(attainable.initial, starts, rows)


def is_compatible(table: MachineTable, monitor: Monitor) -> bool:
    """Whether every reachable positive reward is on an accepting edge of the monitor."""
    pairs = len(table.next) * (len(monitor.starts) - 1)
    reached, queue = np.zeros(pairs, np.bool_), np.empty(pairs, np.int64)
    next_state = np.where(table.ends, -1, table.next).astype(np.int32, order="C")
    is_rewarded = np.ascontiguousarray(table.reward > 0)
    return not call_kernel(_has_violation, next_state, is_rewarded, *monitor, reached, queue)


@njit(cache=True)
def _has_violation(
    next_state: NDArray[np.int32],
    is_rewarded: NDArray[np.bool_],
    initial: NDArray[np.int64],
    starts: NDArray[np.int64],
    edges: NDArray[np.int64],
    reached: NDArray[np.bool_],
    queue: NDArray[np.int64],
) -> bool:
    size, count = len(starts) - 1, len(initial)
    for index in range(count):
        queue[index], reached[initial[index]] = initial[index], True
    while count:
        count -= 1
        state, monitor_state = queue[count] // size, queue[count] % size
        for edge in range(starts[monitor_state], starts[monitor_state + 1]):
            symbol = edges[edge, 1]
            if is_rewarded[state, symbol] and not edges[edge, 3]:
                return True
            pair = next_state[state, symbol] * size + edges[edge, 2]
            if pair >= 0 and not reached[pair]:
                queue[count], reached[pair] = pair, True
                count += 1
    return False


def build_product(table: MachineTable, advice: DfaTable) -> MachineTable:
    """The product of the machine and the advice, with every forbidden reward set to 0."""
    size = len(advice.next)
    pairs, rows = [0], []
    indices = {0: 0}
    for pair in pairs:
        state, monitor_state = divmod(pair, size)
        row = np.where(
            table.ends[state], pair, table.next[state] * size + advice.next[monitor_state]
        )
        for target in np.unique(row).tolist():
            if indices.setdefault(target, len(pairs)) == len(pairs):
                pairs.append(target)
        rows.append(row)
    new_indices = np.zeros(len(table.next) * size, np.int32)
    new_indices[pairs] = np.arange(len(pairs))
    states, advice_states = np.divmod(pairs, size)
    reward = table.reward[states]
    reward[(reward > 0) & ~advice.accepting[advice.next[advice_states]]] = 0.0
    return MachineTable(new_indices[np.array(rows)], reward, table.ends[states])


def find_acceptance_depth(advice: DfaTable, symbols: NDArray[np.intp]) -> int:
    """The length of the shortest accepted sequence of these symbols that is not empty.

    A machine with n states and a reachable positive reward reaches it within n steps, so a
    compatible one has at least this many states.
    """
    next_state = advice.next[:, symbols]
    reached = np.zeros(len(next_state), np.bool_)
    frontier = np.zeros(1, np.intp)
    for steps in range(1, len(next_state) + 1):
        reached[next_state[frontier]] = True
        if (reached & advice.accepting).any():
            return steps
        frontier = np.flatnonzero(reached)
    return 1
