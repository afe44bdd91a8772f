"""Shortest paths on goal automaton x product automaton x tabular model."""

import heapq

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.world_models.product import Records

# An edge of a goal automaton, by goal state and event.
GOAL_EDGE = np.dtype([("next", np.int32), ("penalty", np.int32), ("goal", np.bool_)], align=True)

STEP_COST = 8  # Costs are integers, in eighths of a step.
_UNREACHED = np.iinfo(np.int32).max


@njit(cache=True)
def find_route(
    slots: Records,
    pairs: Records,
    outcomes: Records,
    edges: Records,
    goal_edges: Records,
    marks: NDArray[np.int32],
    due_mark: int,
    unknown_only: bool,
    termination_cost: int,
    state_count: int,
    goal_state: int,
    product_state: int,
    state: int,
) -> NDArray[np.int64]:
    """Dijkstra's algorithm, where an outcome costs the expected steps needed to obtain it.

    The route ends with a goal edge, or with a slot whose mark is below `due_mark`; with
    `unknown_only`, that slot must also be unknown. Each row of the route holds a state and the
    action to take there; the last holds the final state and the total cost.
    """
    product_count, action_count = edges.shape[0], pairs.shape[1]
    sink = goal_edges.shape[0] * product_count * state_count
    costs = np.full(sink + 1, _UNREACHED, np.int32)
    parents = np.empty(sink + 1, np.int64)
    origin = (goal_state * product_count + product_state) * state_count + state
    costs[origin] = 0
    queue = [origin]
    final_state = 0
    while queue:
        key = heapq.heappop(queue)
        cost, node = key >> 32, key & (2**32 - 1)
        if cost + STEP_COST >= costs[sink]:
            break
        if cost > costs[node]:
            continue
        state, product_state, goal_state = (
            node % state_count,
            node // state_count % product_count,
            node // state_count // product_count,
        )
        for action in range(action_count):
            context = edges[product_state, 0].context & pairs[state, action].context_mask
            slot = slots[state, context, action]
            if marks[state, context, action] < due_mark and not (unknown_only and slot.known):
                costs[sink], parents[sink] = cost + STEP_COST, node * action_count + action
                break
            termination_weight = _sum_termination_weight(
                slot.first, outcomes, edges, goal_edges, product_state, goal_state
            )
            index = slot.first
            while index:
                outcome = outcomes[index]
                index = outcome.link
                edge, goal_edge = (
                    edges[product_state, outcome.event],
                    goal_edges[goal_state, outcome.event],
                )
                if outcome.weight == 0 or (
                    not goal_edge.goal and (edge.terminates or outcome.termination > 0.99)
                ):
                    continue
                total = cost + goal_edge.penalty + (outcome.count == 0)
                total += int(STEP_COST * slot.weight / outcome.weight)
                total += int(termination_cost * termination_weight / outcome.weight)
                target = (goal_edge.next * product_count + edge.next) * state_count + outcome.state
                if goal_edge.goal:
                    target = sink
                if total < costs[target]:
                    costs[target], parents[target] = total, node * action_count + action
                    if goal_edge.goal:
                        final_state = outcome.state
                    else:
                        heapq.heappush(queue, (total << 32) + target)
    return _reconstruct_route(parents, origin, costs[sink], final_state, state_count, action_count)


@njit(inline="always")
def _sum_termination_weight(
    index: int,
    outcomes: Records,
    edges: Records,
    goal_edges: Records,
    product_state: int,
    goal_state: int,
) -> float:
    """The weight of a slot's outcomes that terminate before the goal."""
    termination_weight = 0.0
    while index:
        outcome = outcomes[index]
        if not goal_edges[goal_state, outcome.event].goal:
            termination_weight += outcome.weight * max(
                outcome.termination, 1.0 * edges[product_state, outcome.event].terminates
            )
        index = outcome.link
    return termination_weight


@njit(cache=True)
def _reconstruct_route(
    parents: NDArray[np.int64],
    origin: int,
    cost: int,
    final_state: int,
    state_count: int,
    action_count: int,
) -> NDArray[np.int64]:
    length, node = 0, len(parents) - 1
    while cost != _UNREACHED and node != origin:
        length, node = length + 1, parents[node] // action_count
    route = np.empty((length + 1, 2), np.int64)
    route[length, 0], route[length, 1] = final_state, cost
    node = len(parents) - 1
    for index in range(length - 1, -1, -1):
        node, route[index, 1] = parents[node] // action_count, parents[node] % action_count
        route[index, 0] = node % state_count
    return route
