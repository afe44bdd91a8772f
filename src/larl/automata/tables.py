"""Automata as arrays over a fixed list of labels, for compiled code."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata.formula import Guard
from larl.automata.graph import TransitionGraph
from larl.automata.labels import Label
from larl.errors import check_limit
from larl.limits import MAX_TABLE_CELLS


class DfaTable(NamedTuple):
    """`next[state, symbol]` and `accepting[state]`; state 0 is the initial one."""

    next: NDArray[np.int32]
    accepting: NDArray[np.bool_]


class MachineTable(NamedTuple):
    """Three arrays indexed by `[state, symbol]`; a terminating transition is a self-loop."""

    next: NDArray[np.int32]
    reward: NDArray[np.float64]
    ends: NDArray[np.bool_]

    @classmethod
    def make_zero(cls, states: int, symbols: int) -> MachineTable:
        """Return a table of self-loops with reward 0 and no termination."""
        shape = states, symbols
        return cls(make_self_loops(*shape), np.zeros(shape), np.zeros(shape, np.bool_))


def tabulate_graph(graph: TransitionGraph, alphabet: Sequence[Label]) -> MachineTable:
    remedy = "Omit the irrelevant propositions."
    check_limit(len(graph) * len(alphabet), MAX_TABLE_CELLS, "The table", "cells", remedy)
    # Labels that agree on the graph's propositions are evaluated once.
    columns: dict[Label, int] = {}
    names = graph.names
    indices = [columns.setdefault(names.intersection(label), len(columns)) for label in alphabet]
    table = MachineTable.make_zero(len(graph), len(columns))
    rows = {state: row for row, state in enumerate(graph.states)}
    truth = {name: np.zeros(len(columns), np.bool_) for name in names}
    for label, column in columns.items():
        for name in label:
            truth[name][column] = True
    for edge in reversed(graph.edges):  # Earlier edges overwrite later ones.
        cells = rows[edge.source], _evaluate_guard(edge.when, truth, len(columns))
        table.next[cells] = rows[edge.next_state]
        table.reward[cells] = edge.reward
        table.ends[cells] = edge.ends
    return MachineTable._make(array.take(np.array(indices, np.intp), 1) for array in table)


def _evaluate_guard(
    guard: Guard, truth: Mapping[str, NDArray[np.bool_]], size: int
) -> NDArray[np.bool_]:
    """A vectorized `guard.holds`."""
    parts = (_evaluate_guard(operand, truth, size) for operand in guard.operands)
    match guard.operator:
        case "name":
            return truth[guard.name]
        case "!":
            return ~next(parts)
        case "&":
            return reduce(np.logical_and, parts)
        case "|":
            return reduce(np.logical_or, parts)
        case "->":
            return ~next(parts) | next(parts)
    return np.full(size, guard.holds(()))


def make_self_loops(states: int, symbols: int) -> NDArray[np.int32]:
    return np.arange(states, dtype=np.int32).repeat(symbols).reshape(states, symbols)


def restrict_transitions(
    next_state: NDArray[np.int32], states: NDArray[np.bool_], cells: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """Keep and renumber `states`. Other `cells`, and transitions out of `states`, become loops."""
    restricted = np.where(
        cells & states[next_state], next_state, make_self_loops(*next_state.shape)
    )
    return (np.cumsum(states) - 1).astype(np.int32)[restricted[states]]
