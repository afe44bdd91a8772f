"""Compiled scoring of transition tables against noisy steps."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.inference.hypothesis.arrays import TransitionTable, Values

type IntegerArray = NDArray[np.int32]


@njit(cache=True)
def compute_multinomial_length(counts: IntegerArray, outcome_count: int) -> float:
    """The Dirichlet-multinomial code length of each row of `counts`, summed."""
    total = 0.0
    for row in range(len(counts)):
        total += _compute_added_length(counts, row, -1, outcome_count)
    return total


@njit(cache=True)
def _compute_added_length(counts: IntegerArray, row: int, given: int, outcome_count: int) -> float:
    """The length of `row` after the row `given` of the same distribution; -1 is no row."""
    prior = 0.25  # Under 1/2, it expects most edges to have a single outcome.
    length, size, given_size = 0.0, 0, 0.0
    for outcome in range(outcome_count):
        weight = prior + (counts[given, outcome] if given >= 0 else 0)
        given_size += weight
        if counts[row, outcome]:
            size += counts[row, outcome]
            length -= math.lgamma(counts[row, outcome] + weight) - math.lgamma(weight)
    return length + math.lgamma(size + given_size) - math.lgamma(given_size) if size else 0.0


@njit(cache=True)
def _compute_clustered_length(counts: IntegerArray, outcome_count: int) -> float:
    """Rows share distributions: each joins the best earlier cluster or starts one. Overwrites."""
    total, cluster_count = 0.0, 0
    for row in range(len(counts)):
        shortest, best = _compute_added_length(counts, row, -1, outcome_count), -1
        if shortest == 0:
            continue
        for cluster in range(cluster_count):
            length = _compute_added_length(counts, row, cluster, outcome_count)
            if length < shortest:
                shortest, best = length, cluster
        total += shortest + math.log(cluster_count + 1)
        for outcome in range(outcome_count):
            if best < 0:
                counts[cluster_count, outcome] = counts[row, outcome]
            else:
                counts[best, outcome] += counts[row, outcome]
        cluster_count += best < 0
    return total


@njit(cache=True)
def _count_outcomes(
    table: TransitionTable, rows: IntegerArray, targets: Values, cells: Values, counts: IntegerArray
) -> bool:
    """Count outcomes by context and state; False if an edge would need two different targets.

    A row is a step: whether it starts an episode, its symbol, its context and its outcome.
    `cells` receives each edge's target reward and termination, and 1 if the edge was taken.
    """
    state = 0
    for step in range(len(rows)):
        if rows[step, 0]:
            state = 0
        symbol = rows[step, 1]
        for output in range(2):
            value = targets[step, output]
            if not math.isnan(value):
                if abs(value - cells[state, symbol, output]) > 1e-8 * abs(value) + 1e-16:
                    return False
                cells[state, symbol, output] = value
        cells[state, symbol, 2] = 1.0
        if rows[step, 3] >= 0:
            counts[rows[step, 2], state, rows[step, 3]] += 1
        state = table[state, symbol]
    return True


@njit(cache=True)
def score_outputs(
    tables: TransitionTable,
    rows: IntegerArray,
    targets: Values,
    labels: IntegerArray,
    stateless_lengths: Values,
    counts: IntegerArray,
    cells: Values,
    scores: Values,
) -> None:
    """Write each table's output length, used states and used edges that change state to `scores`.

    A row of `labels` holds a noisy label's range of contexts and its outcome count. Each label
    takes the shortest of three codes: by state, by state and context, or stateless. The last block
    of `counts` is scratch space.
    """
    for index in range(len(tables)):
        counts.fill(0)
        cells.fill(np.nan)
        if not _count_outcomes(tables[index], rows, targets, cells, counts):
            scores[index, 0] = np.inf
            continue
        for label in range(len(labels)):
            pooled, by_context, outcome_count = counts[-1], 0.0, labels[label, 2]
            pooled.fill(0)
            for context in range(labels[label, 0], labels[label, 1]):
                by_context += compute_multinomial_length(counts[context], outcome_count)
                for state in range(counts.shape[1]):
                    for outcome in range(outcome_count):
                        pooled[state, outcome] += counts[context, state, outcome]
            by_state = _compute_clustered_length(pooled, outcome_count)
            scores[index, 0] += min(stateless_lengths[label], by_context, by_state)
        for state in range(cells.shape[0]):
            is_used = 0
            for symbol in range(cells.shape[1]):
                if cells[state, symbol, 2] == 1.0:
                    is_used = 1
                    scores[index, 2] += tables[index, state, symbol] != state
            scores[index, 1] += is_used
