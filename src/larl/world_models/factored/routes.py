"""Shortest paths on the product of a transition table and a goal automaton."""

import heapq

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.world_models.product import Records

GOAL_EDGE = np.dtype(
    [("penalty", np.float64), ("next", np.int32), ("is_goal", np.bool_), ("terminates", np.bool_)],
    align=True,
)


@njit(cache=True)
def find_route(
    entries: Records,
    offsets: NDArray[np.int32],
    goal: Records,
    goal_pairs: NDArray[np.bool_],
    arrival_penalties: NDArray[np.float64],
    start: int,
    min_probability: float,
) -> tuple[list[int], float]:
    """Dijkstra's algorithm, in which an outcome of probability p costs 1 / p steps.

    A node is `goal_state * state_count + state`. The route ends with a pair in `goal_pairs`, or
    with a goal edge, which also costs the arrival penalty of its next state. Returns the route's
    state-action pairs, none if there is no route, and its cost.
    """
    state_count = len(arrival_penalties)
    action_count, end = len(goal_pairs) // state_count, len(goal) * state_count
    costs, links = np.zeros(end + 1), np.zeros(end + 1, np.int64)  # A cost of 0 is unvisited.
    costs[start], queue = 1.0, [(1.0, start)]
    while queue:
        cost, node = heapq.heappop(queue)
        if node == end:
            break
        if cost > costs[node]:
            continue
        for action in range(action_count):
            pair = node % state_count * action_count + action
            for index in range(offsets[pair], offsets[pair + 1]):
                entry = entries[index]
                edge = goal[node // state_count, entry.symbol]
                probability = entry.probability
                target, new_cost = edge.next * state_count + entry.next_state, cost + edge.penalty
                if goal_pairs[pair]:
                    target, probability = end, 1.0
                elif edge.is_goal:
                    target = end
                    new_cost = cost + arrival_penalties[entry.next_state] * (not edge.terminates)
                else:
                    probability *= 0.0 if edge.terminates else 1 - entry.termination
                if probability >= min_probability:
                    new_cost += 1 / probability
                    if not 0 < costs[target] <= new_cost:
                        costs[target], links[target] = new_cost, node * action_count + action
                        heapq.heappush(queue, (new_cost, target))
    pairs, node = [0][:0], end
    while costs[end] and node != start:
        pairs.append(links[node] % len(goal_pairs))
        node = links[node] // action_count
    return pairs[::-1], costs[end] - 1


@njit(cache=True)
def remove_dead_ends(
    entries: Records, offsets: NDArray[np.int32], is_viable: NDArray[np.bool_]
) -> None:
    """Reduce `is_viable` to the states in which some action probably stays within it for ever."""
    action_count, has_changed = (len(offsets) - 1) // len(is_viable), True
    while has_changed:
        has_changed = False
        for state in range(len(is_viable)):
            best_probability = 0.0
            for pair in range(state * action_count, (state + is_viable[state]) * action_count):
                probability = 0.0
                for index in range(offsets[pair], offsets[pair + 1]):
                    entry = entries[index]
                    if is_viable[entry.next_state]:
                        probability += entry.probability * (1 - entry.termination)
                best_probability = max(best_probability, probability)
            if is_viable[state] and best_probability < 0.5:
                is_viable[state], has_changed = False, True
