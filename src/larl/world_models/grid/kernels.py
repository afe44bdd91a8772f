"""Uniform-cost search over pose, inventory, map edits and automaton state.

States are pruned by novelty, as in iterated width (Lipovetzky and Geffner, 2012). Costs are in
steps: a factor of gamma in value is one step.
"""

import heapq
import math

import numpy as np
from numba import njit

from larl.world_models.grid.search_types import (
    EVALUATION,
    Floats,
    GoalTable,
    Ints,
    Key,
    Objective,
    Records,
    RuleProgram,
    SearchQuery,
)


@njit(cache=True)
def mix_hash(seed: int, value: int) -> int:
    # Signed overflow is undefined in Numba: an inlined copy would compute another hash.
    product = np.uint64(seed ^ value ^ (value >> 31)) * np.uint64(0x2545F4914F6CDD1D)
    mixed = np.int64(product + np.uint64(1))
    return int(mixed ^ (mixed >> 29))


@njit(cache=True)
def hash_context(kind: int, action: int, target: int, own: int, extra: int) -> int:
    return mix_hash(mix_hash(mix_hash(mix_hash(mix_hash(1, kind), action), target), own), extra)


@njit(cache=True)
def hash_signatures(
    field_masks: Ints, relevant: int, action: int, target: int, own: int, flags: int
) -> tuple[int, int]:
    """The keys `Key.SIGNATURE` and `Key.TARGET`."""
    extra = flags
    for mask in field_masks:
        extra = 2 * extra + ((target ^ own) & mask == 0)
    return (
        hash_context(Key.SIGNATURE.value, action, target & relevant, own & relevant, extra),
        hash_context(Key.TARGET.value, action, target, own & relevant, extra),
    )


@njit(cache=True)
def hash_pose(row: int, column: int, heading: int) -> int:
    return mix_hash(mix_hash(mix_hash(1, row), column), heading)


@njit(cache=True, inline="always")
def _find_index(keys: Ints, key: int) -> int:
    """The index of `key` in the sorted `keys`, or -1."""
    index = np.searchsorted(keys, key)
    return int(index) if index < len(keys) and keys[index] == key else -1


@njit(cache=True, inline="always")
def _contains_key(keys: Ints, key: int) -> bool:
    return _find_index(keys, key) >= 0


@njit(cache=True, inline="always")
def _find_leaf(tests: Ints, node: int, step: Ints) -> int:
    while tests[node, 0] >= 0:
        value = (step[tests[node, 0]] ^ step[tests[node, 1]]) & tests[node, 2]
        node = tests[node, 4] if value == tests[node, 3] else tests[node, 5]
    return node


@njit(cache=True)
def _wrap_index(index: int, size: int) -> int:
    """Several times faster than `%`, for an index that is at most 1 out of range."""
    return index + size * ((index < 0) - (index >= size))


@njit(cache=True)
def _locate_offset(shape: tuple[int, int], node: Records, row: int, column: int) -> tuple[int, int]:
    for _ in range(node.heading):
        row, column = -column, row
    return _wrap_index(node.row + row, shape[0]), _wrap_index(node.column + column, shape[1])


@njit(cache=True, inline="always")
def _read_cell(cells: Ints, nodes: Records, edit: int, position: int) -> int:
    while edit >= 0 and nodes[edit].position != position:
        edit = nodes[nodes[edit].parent].last_edit
    return int(nodes[edit].next_target if edit >= 0 else cells[position])


@njit(cache=True, inline="always")
def _is_novel(
    seen: set[int], nodes: Records, index: int, cells: Ints, width: int, floor: int
) -> bool:
    node, count = nodes[index], len(seen)
    key = mix_hash(mix_hash(hash_pose(node.row, node.column, node.heading), node.own), node.state)
    if node.last_edit == index:
        key = mix_hash(mix_hash(key, node.position), node.next_target)
    seen.add(key)
    edit = node.last_edit if width else -1
    while edit >= 0:
        if width > 1 or cells[nodes[edit].position] != floor:
            seen.add(mix_hash(mix_hash(key + 1, nodes[edit].position), nodes[edit].next_target))
        edit = nodes[nodes[edit].parent].last_edit
    return len(seen) > count


@njit(cache=True, inline="always")
def _simulate_action(
    program: RuleProgram,
    cells: Ints,
    shape: tuple[int, int],
    nodes: Records,
    index: int,
    action: int,
    step: Ints,
) -> bool:
    """Complete `nodes[index]`, a copy of its parent, and `step`. True if it is uncertain."""
    child, actions, effects = nodes[index], program.actions, program.effects
    row, column = _locate_offset(shape, child, actions[action, 3], actions[action, 4])
    position = row * shape[1] + column
    target, own = _read_cell(cells, nodes, child.last_edit, position), child.own
    step[0], step[1], step[2] = action, target, own
    leaf = _find_leaf(program.tests, actions[action, 0], step)
    next_target = target & effects[leaf, 2] | own & effects[leaf, 3] | effects[leaf, 4]
    child.own = target & effects[leaf, 5] | own & effects[leaf, 6] | effects[leaf, 7]
    if effects[leaf, 0]:
        child.heading = (child.heading + actions[action, 1]) % 4
        if actions[action, 2]:
            child.row, child.column = row, column
    under = _read_cell(cells, nodes, child.last_edit, child.row * shape[1] + child.column)
    is_unchanged = not (next_target ^ target) & program.cell_mask
    child.action, child.position, child.target = action, position, target
    child.next_target = target if is_unchanged else next_target
    if not is_unchanged:
        child.last_edit = index
    faced = under
    if program.front[0] or program.front[1]:
        row, column = _locate_offset(shape, child, program.front[0], program.front[1])
        faced = _read_cell(cells, nodes, child.last_edit, row * shape[1] + column)
    step[4], step[5], step[6], step[7] = effects[leaf, 0], child.own, faced, under
    return bool(effects[leaf, 1])


@njit(cache=True, inline="always")
def _classify_experiment(
    program: RuleProgram, query: SearchQuery, step: Ints, changes: bool
) -> int:
    action, target, own, flags = step[0], step[1], step[2], step[3]
    if _contains_key(query.tried_keys, hash_context(Key.TRIED.value, action, target, own, flags)):
        return Objective.NONE.value
    signature, whole = hash_signatures(
        program.field_masks, program.relevant_mask, action, target, own, flags
    )
    if not _contains_key(query.tested_keys, signature):
        return Objective.NEW_SIGNATURE.value
    if not _contains_key(query.tested_keys, whole):
        return Objective.NEW_CHANGE.value if changes else Objective.NEW_TARGET.value
    key = hash_context(Key.HISTORY.value, action, target, own, query.history_salt)
    return (
        Objective.NONE.value
        if _contains_key(query.history_keys, key)
        else Objective.NEW_HISTORY.value
    )


@njit(cache=True, inline="always")
def _is_blocked(keys: Ints, node: Records, action: int, target: int, flags: int) -> bool:
    pose = hash_pose(node.row, node.column, node.heading)
    return len(keys) > 0 and (
        _contains_key(keys, hash_context(Key.FAILED.value, action, target, node.own, flags))
        or _contains_key(keys, hash_context(Key.FAILED.value, action, target, node.own, pose))
    )


@njit(cache=True, inline="always")
def _predict_label(program: RuleProgram, goal: GoalTable, step: Ints) -> int:
    mask = 0
    for bit in range(len(goal.label_roots)):
        mask |= program.effects[_find_leaf(program.tests, goal.label_roots[bit], step), 0] << bit
    return mask


@njit(cache=True)
def _expand_node(
    program: RuleProgram,
    goal: GoalTable,
    query: SearchQuery,
    cells: Ints,
    nodes: Records,
    index: int,
    first: int,
    step: Ints,
    evaluations: Records,
    seeks_experiment: bool,
) -> int:
    """Write a child for each action from `nodes[first]`. Returns a missing label mask, or -1."""
    node = nodes[index]
    step[3] = goal.flags[node.state]
    for action in range(len(evaluations)):
        nodes[first + action] = node
        child, evaluation = nodes[first + action], evaluations[action]
        child.parent = index
        is_uncertain = _simulate_action(
            program, cells, query.cells.shape, nodes, first + action, action, step
        )
        is_blocked = _is_blocked(query.blocked_keys, node, action, child.target, step[3])
        is_turn = program.actions[action, 1] > 0
        evaluation.reward = evaluation.termination = 0.0
        evaluation.objective = Objective.NONE.value
        if child.target < 0 and not is_turn:
            is_frontier = program.actions[action, 2] and not is_blocked
            evaluation.objective = Objective.FRONTIER.value if is_frontier else -1
            continue
        mask = _predict_label(program, goal, step)
        symbol = _find_index(goal.label_masks, mask)
        if symbol < 0:
            return mask
        leaf = _find_leaf(program.tests, program.outcome_root, step)
        child.state = goal.next[node.state, symbol]
        ends = 1.0 if goal.ends[node.state, symbol] else program.outcomes[leaf, 1]
        evaluation.reward = goal.reward[node.state, symbol] + ends * goal.termination_reward
        evaluation.reward += goal.world_reward_weight * program.outcomes[leaf, 0]
        is_dead_end = goal.values[child.state] <= 0 < goal.values[node.state]
        evaluation.termination = 1.0 if is_dead_end else ends
        if is_uncertain:
            evaluation.objective = Objective.FRONTIER.value
        elif seeks_experiment and not is_turn:
            changes = step[4] != 0 or child.own != node.own or child.last_edit != node.last_edit
            evaluation.objective = _classify_experiment(program, query, step, changes)
        if is_blocked:
            evaluation.objective = -1
    return -1


@njit(cache=True, inline="always")
def _compute_loss(slip: Floats, action: int, evaluations: Records, max_value: float) -> float:
    """The expected loss of log value from the penalties and terminations that `action` risks."""
    risk = penalty = 0.0
    for actual in range(len(evaluations)):
        reward = evaluations[actual].reward
        if reward <= 0:
            risk += slip[action, actual] * evaluations[actual].termination
            penalty -= slip[action, actual] * reward
    return penalty / max_value - (math.log(max(1 - risk, 1e-9)) if risk else 0.0)


@njit(cache=True)
def _measure_radius(shape: tuple[int, int], position: int) -> float:
    row, column = divmod(position, shape[1])
    return math.hypot(min(row, shape[0] - row), min(column, shape[1] - column))


@njit(cache=True)
def _is_same_state(node: Records, other: Records) -> bool:
    return bool(
        (node.row, node.column, node.heading, node.own, node.state, node.last_edit)
        == (other.row, other.column, other.heading, other.own, other.state, other.last_edit)
    )


@njit(cache=True)
def search_plan(
    program: RuleProgram, goal: GoalTable, query: SearchQuery, nodes: Records
) -> tuple[int, int, int, int]:
    """Fill `nodes`. Returns the plan's objective, its last node, the nodes expanded, and -1.

    If a predicted label is missing from `goal.label_masks`, its mask is returned in place of -1.
    """
    cells, surcharges, values = query.cells.ravel(), query.surcharges, goal.values
    action_count, step_loss = len(program.actions), -math.log(goal.gamma)
    root = nodes[0]
    root.row, root.column, root.heading, root.own, root.state = query.start
    root.parent = root.last_edit = -1
    heap, seen = [(0.0, 0)], {0}
    step = np.zeros(9, np.int64)  # The members of a LocalStep; the last stays 0.
    evaluations = np.zeros(action_count, EVALUATION)
    best_cost, best_objective, best_node = math.inf, Objective.NONE.value, 0
    node_count, expanded_count = 1, 0
    experiment_surcharge = float(surcharges[Objective.NEW_SIGNATURE.value :].min())
    while heap and node_count + action_count <= len(nodes) and expanded_count < query.max_nodes:
        cost, index = heapq.heappop(heap)
        is_late = expanded_count > query.lookahead_nodes
        if cost + 1 >= best_cost or (
            is_late and surcharges[best_objective] <= query.sufficient_surcharge
        ):
            break
        if not _is_novel(seen, nodes, index, cells, query.width, program.floor):
            continue
        expanded_count += 1
        first, seeks_experiment = node_count, cost + 1 + experiment_surcharge < best_cost
        missing = _expand_node(
            program, goal, query, cells, nodes, index, first, step, evaluations, seeks_experiment
        )
        if missing >= 0:
            return Objective.NONE.value, 0, expanded_count, missing
        for action in range(action_count):
            child, evaluation = nodes[first + action], evaluations[action]
            objective, reward = evaluation.objective, evaluation.reward
            is_open = objective != Objective.FRONTIER.value and evaluation.termination < 0.5
            is_open = is_open and not _is_same_state(child, nodes[index])
            if objective < 0 or (objective == Objective.NONE.value and not is_open and reward <= 0):
                continue
            loss = _compute_loss(program.slip, action, evaluations, goal.max_value)
            child_cost = cost + 1 + loss / step_loss
            total = min(child_cost, cost + 1 + query.max_risk_cost) + surcharges[objective]
            if objective == Objective.FRONTIER.value:
                total += query.radius_weight * _measure_radius(query.cells.shape, child.position)
            is_progress = is_open and values[child.state] > values[root.state]
            if reward > 0 or is_progress:
                other, surcharge = Objective.PROGRESS.value, surcharges[Objective.PROGRESS.value]
                if reward > 0:
                    value = reward + (1 - evaluation.termination) * values[child.state]
                    other = Objective.REWARD.value
                    surcharge = max(0.0, math.log(goal.max_value / value)) / step_loss
                if child_cost + surcharge <= total:
                    total, objective = child_cost + surcharge, other
            if not is_open and total >= best_cost:
                continue
            # The children that are kept are packed together, so that the others use no memory.
            nodes[node_count] = child
            if child.last_edit == first + action:
                nodes[node_count].last_edit = node_count
            if total < best_cost:
                best_cost, best_objective, best_node = total, objective, node_count
            if is_open:
                heapq.heappush(heap, (child_cost, node_count))
            node_count += 1
    return best_objective, best_node, expanded_count, -1
