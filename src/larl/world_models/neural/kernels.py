"""The planner's inner loops. Paths are indexed by step, then path; a particle is a member."""

import math

import numpy as np
from numba import njit

from larl.world_models.neural.regions import RegionTable
from larl.world_models.neural.transitions import Floats, Integers

# Beyond this many standard deviations from a region's boundary, all members are taken to agree.
_AGREEMENT_DEVIATIONS = 3.0


@njit(cache=True, fastmath=True)
def _evaluate_region(
    table: RegionTable, region: int, states: Floats, actions: Floats, errors: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each row: its inputs, its logit, and that logit's variance under the features' errors.

    The rows are in `len(errors)` equal groups, each with its own errors.
    """
    size, row_count, state_size = table.sizes[region], len(states), states.shape[1]
    inputs = np.ones((size + 1, row_count), np.float32)
    for index in range(size):
        feature = table.features[region, index]
        values = states[:, feature] if feature < state_size else actions[:, feature - state_size]
        center, factor = table.centers[region, index], 1 / table.scales[region, index]
        for row in range(row_count):
            inputs[index + 1, row] = (values[row] - center) * factor
    logits, variances = np.zeros(row_count, np.float32), np.zeros(row_count, np.float32)
    products, group_size = np.empty(row_count, np.float32), row_count // len(errors)
    for first in range(size + 1):
        products[:] = 0
        for second in range(size + 1):
            weight = table.matrices[region, first, second, 0]
            for row in range(row_count):
                products[row] += weight * inputs[second, row]
        for row in range(row_count):
            logits[row] += products[row] * inputs[first, row]
        for group in range(len(errors) if first else 0):
            error = errors[group, table.features[region, first - 1]]
            slope = np.float32(2 * error / table.scales[region, first - 1])
            for row in range(group * group_size, (group + 1) * group_size):
                variances[row] += (slope * products[row]) ** 2
    return inputs, logits, variances


@njit(cache=True, fastmath=True)
def predict_masks(
    table: RegionTable, states: Floats, actions: Floats, errors: Floats, member_count: int
) -> Integers:
    """`masks[step, path, member]`. Action i leads from `states[i + 1]` to `states[i + 2]`."""
    step_count, path_count, _ = actions.shape
    row_count = step_count * path_count
    masks = np.zeros((row_count, member_count), np.int64)
    members, samples = np.empty(row_count, np.int64), np.empty(member_count, np.float32)
    matrices, quantiles = table.matrices, table.quantiles
    for region in range(len(table.bits)):
        members[:] = (1 << member_count) - 1
        for offset in range(1 + table.on_entry[region]):
            start = 2 - table.delays[region] - offset
            inputs, logits, variances = _evaluate_region(
                table,
                region,
                states[start : start + step_count].reshape(row_count, -1),
                actions.reshape(row_count, -1),
                errors[start : start + step_count],
            )
            for row in range(row_count):
                inside = -1 if logits[row] > 0 else 0
                limit = _AGREEMENT_DEVIATIONS**2 * (variances[row] + table.variances[region])
                if members[row] and logits[row] ** 2 < limit:
                    inside, deviation = 0, np.sqrt(variances[row])
                    for member in range(member_count):
                        samples[member] = deviation * quantiles[region, member]
                    for first in range(len(inputs)):
                        for second in range(len(inputs)):
                            term = inputs[first, row] * inputs[second, row]
                            for member in range(member_count):
                                samples[member] += term * matrices[region, first, second, member]
                    for member in range(member_count):
                        inside |= (samples[member] > 0) << member
                members[row] &= ~inside if offset else inside
        bit = table.bits[region]
        for row in range(row_count):
            for member in range(member_count if members[row] else 0):
                masks[row, member] |= bit * (members[row] >> member & 1)
    return masks.reshape(step_count, path_count, member_count)


@njit(cache=True, fastmath=True)
def estimate_distances(
    table: RegionTable, states: Floats, actions: Floats, step_sizes: Floats
) -> Floats:
    """`distances[region, row]` in steps: Sampson's first-order distance to the boundary."""
    distances = np.empty((len(table.bits), len(states)))
    for region in range(len(table.bits)):
        _, logits, variances = _evaluate_region(
            table, region, states, actions, step_sizes.reshape(1, -1)
        )
        for row in range(len(states)):
            gap = abs(logits[row]) if table.on_entry[region] else max(0.0, -logits[row])
            distances[region, row] = gap / math.sqrt(variances[row] + 1e-12)
    return distances


@njit(cache=True)
def run_automaton(
    masks: Integers,
    path_rewards: Floats,
    known_masks: Integers,
    next_states: Integers,
    rewards: Floats,
    discounts: Floats,
    start: int,
    stride: int,
) -> tuple[bool, Floats, Integers, Floats]:
    """The return, automaton state and discount of each particle, after every `stride` steps.

    The columns of the automaton's tables are the sorted `known_masks`. The first result is False
    if `masks` has any other value.
    """
    step_count, path_count, member_count = masks.shape
    shape = step_count // stride, path_count, member_count
    returns, states = np.empty(shape, np.float32), np.empty(shape, np.int32)
    weights = np.empty(shape, np.float32)
    column = 0
    for path in range(path_count):
        for member in range(member_count):
            total, state, weight = 0.0, start, 1.0
            for index in range(shape[0]):
                for step in range(index * stride, (index + 1) * stride):
                    mask = masks[step, path, member]
                    if mask != known_masks[column]:
                        column = min(np.searchsorted(known_masks, mask), len(known_masks) - 1)
                        if mask != known_masks[column]:
                            return False, returns, states, weights
                    total += weight * (rewards[state, column] + path_rewards[step, path])
                    weight *= discounts[state, column]
                    state = next_states[state, column]
                returns[index, path, member], weights[index, path, member] = total, weight
                states[index, path, member] = state
    return True, returns, states, weights


@njit(cache=True, fastmath=True)
def run_value_iteration(
    values: Floats,
    returns: Floats,
    next_states: Integers,
    discounts: Floats,
    neighbors: Integers,
    neighbor_weights: Floats,
    floor: Floats,
    tolerance: float,
    max_sweeps: int,
) -> None:
    """Gauss-Seidel sweeps on `values[node, automaton state]`, which are at least `floor[node]`.

    `returns` is indexed by automaton state and edge; `next_states` and `discounts` also by
    particle. The tolerance is relative, since distant goals have small values.
    """
    node_count, state_count = values.shape
    degree = len(neighbors) // node_count
    expected, best = np.empty(state_count, np.float32), np.empty(state_count, np.float32)
    for _ in range(max_sweeps):
        is_converged = True
        for node in range(node_count):
            best[:] = floor[node]
            for edge in range(node * degree, (node + 1) * degree):
                for state in range(state_count):
                    total = np.float32(0)
                    for index in range(neighbors.shape[1]):
                        neighbor = neighbors[edge, index]
                        total += neighbor_weights[edge, index] * values[neighbor, state]
                    expected[state] = total
                for state in range(state_count):
                    total = returns[state, edge]
                    for member in range(next_states.shape[2]):
                        target = next_states[state, edge, member]
                        total += discounts[state, edge, member] * expected[target]
                    best[state] = max(best[state], total)
            for state in range(state_count):
                change = abs(best[state] - values[node, state])
                is_converged &= change <= tolerance * (abs(best[state]) + tolerance)
                values[node, state] = best[state]
        if is_converged:
            return


@njit(cache=True, fastmath=True)
def sample_farthest_points(columns: Floats, count: int) -> Integers:
    """The indices of at most `count` distinct points that cover `columns[feature, point]`."""
    distances = np.full(columns.shape[1], 1e30, np.float32)
    squares = np.empty_like(distances)
    indices = np.zeros(count, np.int64)
    for index in range(1, count):
        squares[:] = 0
        for values in columns:
            center = values[indices[index - 1]]
            for point in range(len(squares)):
                squares[point] += (values[point] - center) ** 2
        largest = np.float32(0)
        for point in range(len(squares)):
            distances[point] = min(distances[point], squares[point])
            if distances[point] > largest:
                largest, indices[index] = distances[point], point
        if largest == 0:
            return indices[:index]
    return indices
