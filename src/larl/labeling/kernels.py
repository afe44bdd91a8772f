"""Simulated annealing over machines whose edges are guarded by candidate predicates.

A machine is an array of (source, predicate, target) rows; the first row that matches is taken. A
predicate is a bitset over the steps. A query is a step whose output the machine should predict.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Bitsets = NDArray[np.uint64]


class SearchProblem(NamedTuple):
    bitsets: Bitsets
    costs: Floats
    episodes: Ints
    """Rows of first step, first query and end of queries, for the episodes with a query."""
    queries: Ints
    """Rows of step, leaf and output class."""
    leaf_count: int
    class_count: int
    class_bits: Floats
    total_bits: Floats
    """Counts n_k with the sum n cost `total_bits[n]` minus the sum of `class_bits[n_k]`."""
    max_states: int


@njit(cache=True)
def pack_partition(groups: Ints, group_count: int) -> Bitsets:
    """One bitset for each group of steps. A negative group is in none."""
    bitsets = np.zeros((group_count, len(groups) // 64 + 1), np.uint64)
    for step, group in enumerate(groups):
        if group >= 0:
            bitsets[group, step >> 6] |= np.uint64(1) << np.uint64(step & 63)
    return bitsets


@njit(cache=True)
def pack_region(
    xs: Floats,
    x_center: float,
    x_radius: float,
    ys: Floats,
    y_center: float,
    y_radius: float,
    is_disc: bool,
) -> Bitsets:
    """The bitset of the points inside a box, or inside the disc of radius `x_radius`."""
    bitset = np.zeros(len(xs) // 64 + 1, np.uint64)
    for word in range(len(bitset)):
        bits = np.uint64(0)
        for offset in range(min(64, len(xs) - 64 * word)):
            step = np.uint64(64 * word + offset)
            x, y = abs(xs[step] - x_center), abs(ys[step] - y_center)
            is_inside = x * x + y * y < x_radius**2 if is_disc else (x < x_radius) & (y < y_radius)
            bits |= np.uint64(is_inside) << np.uint64(offset)
        bitset[word] = bits
    return bitset


@njit(cache=True)
def count_episodes(bitsets: Bitsets, bounds: Ints) -> Ints:
    """For each bitset, the number of episodes in which it has a step."""
    counts = np.zeros(len(bitsets), np.int64)
    for index in range(len(bitsets)):
        for episode in range(len(bounds) - 1):
            end = bounds[episode + 1]
            counts[index] += _find_step(bitsets, index, bounds[episode], end) < end
    return counts


@njit(cache=True)
def compute_states(bitsets: Bitsets, edges: Ints, bounds: Ints) -> Ints:
    """The machine state before each step."""
    states = np.zeros(bounds[-1], np.int64)
    for episode in range(len(bounds) - 1):
        step, end, state = bounds[episode], bounds[episode + 1], 0
        while step < end:
            edge, last = _find_edge(bitsets, edges, state, step, end - 1)
            states[step : last + 1] = state
            step, state = last + 1, edges[edge, 2] if edge >= 0 else state
    return states


@njit(cache=True, inline="always")
def _find_step(bitsets: Bitsets, index: int, begin: int, end: int) -> int:
    """The first step from `begin` on in the bitset, or `end` if there is none before it."""
    word = begin >> 6
    bits = bitsets[index, word] >> np.uint64(begin & 63) << np.uint64(begin & 63)
    while bits == 0:
        word += 1
        if word << 6 >= end:
            return end
        bits = bitsets[index, word]
    offset: int = trailing_zeros(bits)  # type: ignore[call-arg]
    return min(end, (word << 6) + int(np.int64(offset)))


@njit(cache=True, inline="always")
def _find_edge(bitsets: Bitsets, edges: Ints, state: int, begin: int, end: int) -> tuple[int, int]:
    """The first edge taken from `state` before step `end`, and its step; or -1 and `end`."""
    taken = -1
    for edge in range(len(edges)):
        if edges[edge, 0] == state:
            step = _find_step(bitsets, edges[edge, 1], begin, end)
            if step < end:
                taken, end = edge, step
    return taken, end


@njit(cache=True)
def _score_machine(problem: SearchProblem, edges: Ints) -> tuple[float, Ints]:
    """The description length of the machine and the queries, and the edges that are ever taken."""
    bitsets, queries, episodes = problem.bitsets, problem.queries, problem.episodes
    counts = np.zeros((problem.max_states, problem.leaf_count, problem.class_count), np.int64)
    is_taken = np.zeros(len(edges), np.bool_)
    is_visited = np.zeros(problem.max_states, np.bool_)
    for episode in range(len(episodes)):
        step, query, end, state = (
            episodes[episode, 0],
            episodes[episode, 1],
            episodes[episode, 2],
            0,
        )
        while query < end:
            is_visited[state] = True
            edge, last = _find_edge(bitsets, edges, state, step, queries[end - 1, 0])
            while query < end and queries[query, 0] <= last:
                counts[state, queries[query, 1], queries[query, 2]] += 1
                query += 1
            if edge >= 0:
                step, state, is_taken[edge] = last + 1, edges[edge, 2], True
    bits, state_count = 0.0, 0
    for state in range(problem.max_states):
        if is_visited[state]:
            state_count += 1
            for leaf in range(problem.leaf_count):
                total = 0
                for output in range(problem.class_count):
                    total += counts[state, leaf, output]
                    bits -= problem.class_bits[counts[state, leaf, output]]
                bits += problem.total_bits[total]
    kept, count = np.empty_like(edges), 0
    for edge in range(len(edges)):
        if is_taken[edge]:
            bits += problem.costs[edges[edge, 1]] + math.log2(state_count) + 1
            _set_edge(kept, count, edges[edge, 0], edges[edge, 1], edges[edge, 2])
            count += 1
    return bits, kept[:count]


@njit(cache=True)
def _set_edge(edges: Ints, index: int, source: int, predicate: int, target: int) -> None:
    edges[index, 0], edges[index, 1], edges[index, 2] = source, predicate, target


@njit(cache=True)
def _mutate_machine(edges: Ints, predicate: int, max_states: int, draws: Floats) -> Ints:
    """A random neighbor. Each edge that is taken has a reachable source."""
    count = len(edges)
    result = np.zeros((count + 2, 3), np.int64)
    is_used = np.zeros(max_states + 1, np.bool_)
    is_used[0] = True
    for edge in range(count):
        _set_edge(result, edge, edges[edge, 0], edges[edge, 1], edges[edge, 2])
        is_used[edges[edge, 2]] = True
    new = 0
    while is_used[new]:
        new += 1
    # The spare zero row at `count` stands for the initial state.
    state, other = result[int(draws[0] * (count + 1)), 2], result[int(draws[1] * (count + 1)), 2]
    first, second, move = int(draws[0] * count), int(draws[1] * count), int(draws[2] * 12)
    source, target = result[first, 0], result[first, 2]
    if count and draws[3] < 0.1:
        predicate = edges[int(draws[3] * 10 * count), 1]
    if (count == 0 or move < 4) and new < max_states:  # Insert a state into a chain.
        for edge in range(count):
            if result[edge, 0] == state:
                result[edge, 0] = new
        _set_edge(result, count, state, predicate, new)
        return result[: count + 1]
    if move == 4:  # Add an edge, to a new state if both draws gave the same one.
        other = new if other == state and new < max_states else other
        _set_edge(result, count, state, predicate, other)
        return result[: count + 1]
    if move == 5:  # Add an alternative to an edge.
        _set_edge(result, count, source, predicate, target)
        return result[: count + 1]
    if move == 6:  # Delete an edge, or contract it.
        merged, kept = max(source, target), min(source, target)
        for edge in range(count if draws[1] < 0.6 else 0):
            for column in (0, 2):
                if result[edge, column] == merged:
                    result[edge, column] = kept
        _set_edge(result, first, result[count - 1, 0], result[count - 1, 1], result[count - 1, 2])
        return result[: count - 1]
    if move == 7 and result[second, 0] == target and new < max_states:  # Allow either order.
        _set_edge(result, count, source, result[second, 1], new)
        _set_edge(result, count + 1, new, result[first, 1], result[second, 2])
        return result
    if move == 7:
        result[first, 2] = other
    else:
        result[first, 1] = predicate
    return result[:count]


@njit(cache=True)
def anneal_machine(
    problem: SearchProblem,
    start: Ints,
    predicates: Ints,
    draws: Floats,
    thresholds: Floats,
    max_edges: int,
) -> tuple[float, Ints]:
    """The best machine visited. Proposal i is accepted if it adds under `thresholds[i]` bits."""
    bits, edges = _score_machine(problem, start)
    best_bits, best = bits, edges
    for index in range(len(predicates)):
        proposal = _mutate_machine(edges, predicates[index], problem.max_states, draws[index])
        if len(proposal) <= max_edges:
            new_bits, proposal = _score_machine(problem, proposal)
            if new_bits < bits + thresholds[index]:
                bits, edges = new_bits, proposal
                if bits < best_bits - 1e-9:
                    best_bits, best = bits, edges
    return best_bits, best


@njit(cache=True)
def refine_predicates(problem: SearchProblem, start: Ints, predicates: Ints) -> Ints:
    """Give each edge in turn the best of `predicates`."""
    bits, edges = _score_machine(problem, start)
    edge = 0
    while edge < len(edges):
        proposal = edges.copy()
        for predicate in predicates:
            proposal[edge, 1] = predicate
            new_bits, kept = _score_machine(problem, proposal)
            if new_bits < bits - 1e-9:
                bits, edges = new_bits, kept
        edge += 1
    return edges
