"""Value iteration on the product of a world model and a reward machine."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import RewardMachine
from larl.world_models.product import Records
from larl.world_models.transition_table import TransitionTable

_EDGE = np.dtype(
    [
        ("weight", np.float64),  # the probability times the discount
        ("discount", np.float64),  # gamma times the probability of not terminating
        ("reward", np.float64),
        ("target", np.int32),
        ("source", np.int32),
        ("link", np.int32),  # the previous likely edge into the same target, plus one
    ],
    align=True,
)
_CHOICE = np.dtype([("reward", np.float64), ("begin", np.int32), ("end", np.int32)], align=True)


@dataclass(frozen=True)
class Solution:
    """By machine state and model state. Values are relative to paying the step cost for ever."""

    actions: NDArray[np.int32]
    values: NDArray[np.float64]
    work: int


def run_value_iteration(
    table: TransitionTable,
    machine: RewardMachine,
    gamma: float,
    fixed_actions: NDArray[np.int32] | None = None,
    confidence_scale: float = 0.0,
    tolerance: float = 1e-3,
) -> Solution:
    """Optimize the policy or, given `fixed_actions`, evaluate it.

    With a `confidence_scale`, values are upper confidence bounds, as in UCRL's extended value
    iteration: a pair with n samples moves `confidence_scale / sqrt(n)` of its probability to the
    best outcome that any action has in that state.
    """
    shape = len(machine), table.state_count
    node_count = shape[0] * shape[1]
    choices = np.zeros((node_count, table.action_count), _CHOICE)
    edges = np.empty(len(machine) * len(table.entries), _EDGE)
    incoming = np.zeros(node_count, np.int32)
    edge_count = _build_product(
        table.entries, table.offsets, *machine.table(table.alphabet), choices, edges, incoming,
        gamma, table.step_cost,
    )  # fmt: skip
    if fixed_actions is not None:
        choices["reward"][np.arange(table.action_count) != fixed_actions.reshape(-1, 1)] = -np.inf
    radii = np.zeros((shape[1], table.action_count))
    if confidence_scale:
        counts = table.sum_by_pair(table.entries["count"])
        radii.flat = confidence_scale / np.sqrt(counts + confidence_scale**2)
    order = np.empty(node_count, np.int32)
    _order_nodes(choices, edges, incoming, order)
    values, actions = np.zeros(node_count), np.zeros(node_count, np.int32)
    max_sweeps = int(-np.log(tolerance * (1 - gamma)) / (1 - gamma))
    sweep_count = _iterate_values(
        choices, edges, radii, order, values, actions, tolerance * (1 - gamma), max_sweeps
    )
    work = (edge_count + node_count) * (sweep_count + 4)
    return Solution(actions.reshape(shape), values.reshape(shape), work)


@njit(cache=True)
def _build_product(
    entries: Records,
    offsets: NDArray[np.int32],
    machine_next: NDArray[np.int32],
    machine_reward: NDArray[np.float64],
    machine_terminates: NDArray[np.bool_],
    choices: Records,
    edges: Records,
    incoming: NDArray[np.int32],
    gamma: float,
    step_cost: float,
) -> int:
    """Write the product MDP into `choices` and `edges`, and return the number of edges."""
    state_count, edge_count = len(choices) // len(machine_next), 0
    for node in range(len(choices)):
        machine_state, state = node // state_count, node % state_count
        for action in range(choices.shape[1]):
            pair, choice = state * choices.shape[1] + action, choices[node, action]
            choice.begin = edge_count
            choice.reward = 0.0 if offsets[pair + 1] > offsets[pair] else -np.inf
            for index in range(offsets[pair], offsets[pair + 1]):
                entry = entries[index]
                cell = machine_state, entry.symbol
                termination = 1.0 if machine_terminates[cell] else entry.termination
                reward = machine_reward[cell] + entry.reward[int(machine_reward[cell] != 0)]
                reward -= step_cost + termination * gamma * step_cost / (1 - gamma)
                choice.reward += entry.probability * reward
                edge = edges[edge_count]
                edge.reward, edge.discount = reward, gamma * (1 - termination)
                edge.weight, edge.source = entry.probability * edge.discount, node
                edge.target = machine_next[cell] * state_count + entry.next_state
                edge_count += 1
                if edge.weight > 0.1:
                    edge.link, incoming[edge.target] = incoming[edge.target], edge_count
            choice.end = edge_count
    return edge_count


@njit(cache=True)
def _order_nodes(
    choices: Records, edges: Records, incoming: NDArray[np.int32], order: NDArray[np.int32]
) -> None:
    """Breadth first, backwards from the rewards, so that one sweep propagates values fully."""
    is_queued = np.zeros(len(order), np.bool_)
    size = 0
    for node in range(len(order)):
        for action in range(choices.shape[1]):
            if choices[node, action].reward > 0 and not is_queued[node]:
                order[size], is_queued[node], size = node, True, size + 1
    next_root = 0
    for head in range(len(order)):
        while head == size:
            if not is_queued[next_root]:
                order[size], is_queued[next_root], size = next_root, True, size + 1
            next_root += 1
        link = incoming[order[head]]
        while link:
            source, link = edges[link - 1].source, edges[link - 1].link
            if not is_queued[source]:
                order[size], is_queued[source], size = source, True, size + 1


@njit(cache=True)
def _iterate_values(
    choices: Records,
    edges: Records,
    radii: NDArray[np.float64],
    order: NDArray[np.int32],
    values: NDArray[np.float64],
    actions: NDArray[np.int32],
    tolerance: float,
    max_sweeps: int,
) -> int:
    """Gauss-Seidel sweeps. `tolerance` is relative, since a distant reward has a tiny value."""
    sweep_count, has_changed = 0, True
    while has_changed and sweep_count < max_sweeps:
        sweep_count, has_changed = sweep_count + 1, False
        for node in order:
            best_value, best_outcome = -np.inf, -np.inf
            state = node % len(radii)
            if radii[state, 0] > 0:
                for index in range(choices[node, 0].begin, choices[node, -1].end):
                    edge = edges[index]
                    best_outcome = max(
                        best_outcome, edge.reward + edge.discount * values[edge.target]
                    )
            for action in range(choices.shape[1]):
                choice = choices[node, action]
                if choice.reward == -np.inf:  # It is unknown, or not the fixed action.
                    continue
                value, self_loop = choice.reward, 0.0
                for index in range(choice.begin, choice.end):
                    if edges[index].target == node:
                        self_loop += edges[index].weight
                    else:
                        value += edges[index].weight * values[edges[index].target]
                radius = radii[state, action]
                if radius > 0 and value > -np.inf:
                    value = (1 - radius) * value + radius * best_outcome
                    self_loop *= 1 - radius
                if self_loop > 0:
                    value /= 1 - self_loop
                if value > best_value:
                    best_value, actions[node] = value, action
            if best_value > -np.inf:
                has_changed |= abs(best_value - values[node]) > tolerance * abs(best_value)
                values[node] = best_value
    return sweep_count
