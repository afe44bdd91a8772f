"""Steepest-descent search on a transition table for the shortest description of noisy outputs."""

import math
from collections.abc import Callable

import numpy as np

from larl.inference.hypothesis.arrays import Indices, TransitionTable
from larl.inference.hypothesis.scoring import DescriptionLengthScorer, trim_table


def run_hill_climbing(
    table: TransitionTable, scorer: DescriptionLengthScorer, is_expired: Callable[[], bool]
) -> TransitionTable:
    """Apply the best single edit for as long as one shortens the description."""
    sample, config = scorer.sample, scorer.config
    rng = np.random.default_rng(len(sample.symbols))
    counts = np.bincount(sample.symbols)
    symbols = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    steps_per_table = len(sample.symbols) + 10 * table.size
    budget = min(config.max_neighbors, config.max_steps_per_iteration // steps_per_table + 1)
    shortest = scorer.score_table(table)
    for _ in range(config.max_iterations):
        if is_expired():
            break
        table = trim_table(table, sample)
        neighbors = _list_neighbors(table, symbols[: config.max_search_labels], budget, rng)
        lengths = scorer.score_tables(neighbors)
        if not lengths.min() < shortest - 1e-6:
            break
        table, shortest = neighbors[lengths.argmin()], lengths.min()
    return table


def _list_neighbors(
    table: TransitionTable, symbols: Indices, budget: int, rng: np.random.Generator
) -> TransitionTable:
    """Up to `budget` tables per kind of edit, each with a row for one more state."""
    states = np.arange(len(table))
    padded = np.vstack([table, np.full_like(table[0], len(table))])

    def sample_product(*axes: Indices) -> list[Indices]:
        shape = [len(axis) for axis in axes]
        flat = rng.choice(math.prod(shape), min(math.prod(shape), budget), replace=False)
        return [
            axis[index] for axis, index in zip(axes, np.unravel_index(flat, shape), strict=True)
        ]

    neighbors = [
        _redirect_edge(padded, *sample_product(states, symbols, np.arange(len(padded)))),
        _merge_states(padded, *sample_product(states, states)),
        _clone_target(padded, *sample_product(states, symbols)),
        _insert_state(padded, *sample_product(states, symbols)),
        _insert_cycle(padded, *sample_product(states, symbols, symbols)),
    ]
    return np.concatenate(neighbors).astype(np.int32)


def _redirect_edge(
    table: TransitionTable, state: Indices, symbol: Indices, target: Indices
) -> TransitionTable:
    tables = np.repeat(table[None], len(state), axis=0)
    tables[np.arange(len(state)), state, symbol] = target
    return tables


def _merge_states(table: TransitionTable, state: Indices, target: Indices) -> TransitionTable:
    """`target` takes the edges into `state`, and its outgoing edges in place of self-loops."""
    tables = np.repeat(table[None], len(state), axis=0)
    is_loop = (table[target] == target[:, None]) | (table[target] == state[:, None])
    tables[np.arange(len(state)), target] = np.where(is_loop, table[state], table[target])
    return np.where(tables == state[:, None, None], target[:, None, None], tables)


def _clone_target(table: TransitionTable, state: Indices, symbol: Indices) -> TransitionTable:
    """The edge leads to a copy of its target."""
    new_state, target = len(table) - 1, table[state, symbol]
    tables = _redirect_edge(table, state, symbol, np.full_like(state, new_state))
    tables[:, new_state] = np.where(table[target] == target[:, None], new_state, table[target])
    return tables


def _insert_state(table: TransitionTable, state: Indices, symbol: Indices) -> TransitionTable:
    """The outgoing edges of `state` move to a new state, which `symbol` leads to."""
    indices, new_state = np.arange(len(state)), len(table) - 1
    tables = np.repeat(table[None], len(state), axis=0)
    tables[:, new_state] = np.where(table[state] == state[:, None], new_state, table[state])
    tables[indices, state] = state[:, None]
    tables[indices, state, symbol] = new_state
    return tables


def _insert_cycle(
    table: TransitionTable, state: Indices, symbol: Indices, return_symbol: Indices
) -> TransitionTable:
    """As `_clone_target`, with an edge on `return_symbol` from the copy back to `state`."""
    tables = _clone_target(table, state, symbol)
    tables[np.arange(len(state)), -1, return_symbol] = state
    return tables
