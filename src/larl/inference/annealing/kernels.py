"""Simulated annealing on a list of rules, scored by description length.

A rule is a row of integers: an edge whose guard is a conjunction of literals, each twice the index
of a proposition, plus one if negated. A rule from `ANY_STATE` applies in every state after that
state's own rules, and one to `ANY_STATE` is a self-loop. The last row holds the counts of rules
and states.

Each proposition is a bit plane with one bit per step, so a replay skips the steps on which no rule
fires. A rule with an output changes state only on steps that have that output. This keeps a partly
correct machine synchronized with the episode, and has no effect on a consistent one.

Numba's cache does not detect edits in other files, so every helper of `run_annealing` is here.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from larl.inference.config import AnnealingParameters

type Ints = NDArray[np.int32]
type Words = NDArray[np.uint64]
type Floats = NDArray[np.float64]

SOURCE, TARGET, LEVEL, ENDS, LITERALS = range(5)
RULES, STATES = range(2)
MAX_LITERALS, MAX_STATES, MAX_RULES = 7, 64, 255
WIDTH = LITERALS + MAX_LITERALS + 1
ANY_STATE = NONE = -1
# The columns of `steps`: the range of reward levels, the termination bits, and a nondefault flag.
FIRST_LEVEL, LAST_LEVEL, TERMINATIONS, NONDEFAULT = range(4)
# The rule lists of one run, which also index its `scores`.
CURRENT, BEST, BEST_EXACT, _DRAFT, _PROPOSAL, LIST_COUNT = range(6)
# The columns of `counts`. Its last row counts the calls of `_find_next_firing`.
_HITS, _MISSES = range(2)


class EncodedSample(NamedTuple):
    planes: Words
    steps: Ints
    nondefault: Ints  # the indices of the nondefault steps
    checkpoints: Ints  # each row is a count of episodes, and of their nondefault steps
    bounds: Ints


@njit(cache=True)
def _draw_integer(rng: Words, count: int) -> int:
    """A rng integer in range(count), from a linear congruential generator."""
    rng[0] = rng[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(rng[0] >> np.uint64(33)) * count >> 31)


@njit(cache=True)
def _copy_rule(rules: Ints, rule: int, into: Ints, row: int) -> None:
    for column in range(WIDTH):
        into[row, column] = rules[rule, column]


@njit(cache=True)
def _append_rule(rules: Ints, template: int, source: int, target: int) -> int:
    row = int(rules[-1, RULES])
    _copy_rule(rules, template, rules, row)
    rules[row, SOURCE], rules[row, TARGET] = source, target
    rules[-1, RULES] += 1
    return row


@njit(cache=True)
def _rename_state(rules: Ints, column: int, old: int, new: int) -> None:
    for rule in range(rules[-1, RULES]):
        if rules[rule, column] == old:
            rules[rule, column] = new


@njit(cache=True)
def _draw_true_literal(planes: Words, step: int, rng: Words) -> int:
    """A proposition of the step's label as a literal, or `NONE` for the empty label."""
    first = _draw_integer(rng, len(planes))
    for offset in range(len(planes)):
        name = (first + offset) % len(planes)
        if planes[name, step >> 6] >> np.uint64(step & 63) & np.uint64(1):
            return 2 * name
    return NONE


@njit(cache=True)
def _draw_guard(rules: Ints, rule: int, planes: Words, rng: Words) -> None:
    """Mostly one name; sometimes its negation, `true`, or the guard of another rule."""
    kind, other = _draw_integer(rng, 16), _draw_integer(rng, int(rules[-1, RULES]))
    for column in range(LITERALS, WIDTH):
        rules[rule, column] = rules[other, column] if kind < 3 else NONE
    if kind > 3:
        rules[rule, LITERALS] = 2 * _draw_integer(rng, len(planes)) + (kind == 4)


@njit(cache=True)
def _append_random_rule(rules: Ints, source: int, target: int, planes: Words, rng: Words) -> int:
    rule = _append_rule(rules, int(rules[-1, RULES]), source, target)
    rules[rule, LEVEL], rules[rule, ENDS] = NONE, 0
    for column in range(LITERALS, WIDTH):
        rules[rule, column] = NONE
    _draw_guard(rules, rule, planes, rng)
    return rule


@njit(cache=True)
def _copy_output(rules: Ints, rule: int, steps: Ints, step: int, rng: Words) -> None:
    rules[rule, LEVEL] = steps[step, FIRST_LEVEL + _draw_integer(rng, 2)]
    rules[rule, ENDS] = steps[step, TERMINATIONS] == 2


@njit(cache=True)
def _change_literal(rules: Ints, rule: int, planes: Words, rng: Words) -> None:
    """Add a literal to the guard, drop one, or replace one."""
    count, kind = 0, _draw_integer(rng, 4)
    while rules[rule, LITERALS + count] != NONE:
        count += 1
    column = LITERALS + (count if kind < 2 and count < MAX_LITERALS else _draw_integer(rng, count))
    if kind == 2 and count:
        rules[rule, column] = rules[rule, LITERALS + count - 1]
        rules[rule, LITERALS + count - 1] = NONE
    else:
        rules[rule, column] = _draw_integer(rng, 2 * len(planes))


@njit(cache=True)
def _clone_state(rules: Ints, state: int, copy: int) -> None:
    for rule in range(rules[-1, RULES]):
        if rules[rule, SOURCE] == state and rules[-1, RULES] < MAX_RULES - 4:
            _append_rule(rules, rule, copy, int(rules[rule, TARGET]))


@njit(cache=True)
def _draw_rule(rules: Ints, state: int, rng: Words) -> int:
    """A rng rule of the state; if it has none, any rule."""
    count = int(rules[-1, RULES])
    first = _draw_integer(rng, count)
    for offset in range(count):
        if rules[(first + offset) % count, SOURCE] == state:
            return (first + offset) % count
    return first


@njit(cache=True)
def _add_state(rules: Ints, rule: int, planes: Words, rng: Words) -> None:
    new, kind = int(rules[-1, STATES]), _draw_integer(rng, 8)
    state, source, target = (
        _draw_integer(rng, new),
        int(rules[rule, SOURCE]),
        int(rules[rule, TARGET]),
    )
    rules[-1, STATES] += 1
    if kind < 3:  # A new subgoal before a state.
        _rename_state(rules, SOURCE, state, new)
        _append_random_rule(rules, state, new, planes, rng)
    elif kind == 3:  # A new subgoal on an edge.
        rules[rule, TARGET] = new
        _append_random_rule(rules, new, state if target == ANY_STATE else target, planes, rng)
    elif kind == 4:  # An edge into a new sink.
        if _draw_integer(rng, 2):
            rule = _append_random_rule(
                rules, state if _draw_integer(rng, 2) else ANY_STATE, new, planes, rng
            )
        rules[rule, TARGET] = new
    elif kind == 5:  # A copy of a state, for one incoming edge.
        _clone_state(rules, source if target == ANY_STATE else target, new)
        rules[rule, TARGET] = new
    else:  # Two subgoals in the opposite order too.
        second = _draw_rule(rules, target, rng)
        _append_rule(rules, second, source, new)
        _append_rule(rules, rule, new, int(rules[second, TARGET]))


@njit(cache=True)
def _remove_state(rules: Ints, rule: int, rng: Words) -> None:
    """Merge the two ends of a rule, or two rng states, keeping the rules of one or of both."""
    states = int(rules[-1, STATES])
    first, second = int(rules[rule, SOURCE]), int(rules[rule, TARGET])
    if first == ANY_STATE or second == ANY_STATE or not _draw_integer(rng, 3):
        first, second = _draw_integer(rng, states), _draw_integer(rng, states)
    else:
        rules[rule, SOURCE] = states
    if _draw_integer(rng, 2):
        _rename_state(rules, SOURCE, first, states)
    _rename_state(rules, SOURCE, max(first, second), min(first, second))
    _rename_state(rules, TARGET, max(first, second), min(first, second))


@njit(cache=True)
def _add_rule(rules: Ints, planes: Words, steps: Ints, nondefault: Ints, rng: Words) -> None:
    states = int(rules[-1, STATES])
    source = _draw_integer(rng, states + 1) - 1
    rule = _append_random_rule(rules, source, _draw_integer(rng, states + 1) - 1, planes, rng)
    if rule == 0 or not _draw_integer(rng, 3):
        step = int(nondefault[_draw_integer(rng, len(nondefault))])
        _copy_output(rules, rule, steps, step, rng)
        if _draw_integer(rng, 4):
            rules[rule, LITERALS] = _draw_true_literal(planes, step, rng)
            rules[rule, LITERALS + 1] = NONE
        if _draw_integer(rng, 2):
            rules[rule, TARGET] = ANY_STATE
    if _draw_integer(rng, 2):
        _swap_rules(rules, rule, _draw_rule(rules, source, rng), np.int64(SOURCE))


@njit(cache=True)
def _swap_rules(rules: Ints, first: int, second: int, from_column: int | np.int64) -> None:
    for column in range(from_column, WIDTH):
        rules[first, column], rules[second, column] = rules[second, column], rules[first, column]


@njit(cache=True)
def _mutate_rules(rules: Ints, planes: Words, steps: Ints, nondefault: Ints, rng: Words) -> None:
    """Make one rng change. `nondefault` lists the steps whose output is not the default."""
    count, states = int(rules[-1, RULES]), int(rules[-1, STATES])
    rule, kind = _draw_integer(rng, count), _draw_integer(rng, 32)
    has_capacity = count < MAX_RULES - 4 and states < MAX_STATES - 1
    if has_capacity and (kind < 5 or count == 0):
        _add_rule(rules, planes, steps, nondefault, rng)
    elif has_capacity and kind < 12:
        _add_state(rules, rule, planes, rng)
    elif kind < 15:
        _remove_state(rules, rule, rng)
    elif kind < 17:
        rules[rule, SOURCE] = MAX_STATES
    elif kind < 20:
        rules[rule, TARGET] = _draw_integer(rng, states + 1) - 1
    elif kind < 23:
        _draw_guard(rules, rule, planes, rng)
    elif kind < 28:
        _change_literal(rules, rule, planes, rng)
    elif kind == 28:
        _copy_output(rules, rule, steps, int(nondefault[_draw_integer(rng, len(nondefault))]), rng)
        if _draw_integer(rng, 2):
            rules[rule, LEVEL], rules[rule, ENDS] = NONE, 0
    elif kind == 29:
        rules[rule, SOURCE] = _draw_integer(rng, states) if _draw_integer(rng, 2) else ANY_STATE
    else:  # Swap the guards of two rules in a row, or the order of two rules of one state.
        column = TARGET if kind == 30 else SOURCE
        other = _draw_rule(rules, int(rules[rule, column]), rng)
        _swap_rules(rules, rule, other, LITERALS * column)


@njit(cache=True)
def _canonicalize_rules(rules: Ints, into: Ints, starts: Ints, indices: Ints) -> None:
    """Copy the reachable rules, state by state in breadth-first order and then those for all.

    The rules of state s start at `starts[s]`, and those for all at `starts[number of states]`.
    """
    order = indices[MAX_STATES + 1 :]
    for state in range(rules[-1, STATES] + 1):
        indices[state] = NONE
    indices[0] = order[0] = 0
    found, state, count = 1, 0, 0
    for rule in range(rules[-1, RULES]):
        target = rules[rule, TARGET]
        if rules[rule, SOURCE] == ANY_STATE and target > 0 and indices[target] == NONE:
            indices[target], order[found] = found, target
            found += 1
    while state <= found:
        source, starts[state] = order[state] if state < found else ANY_STATE, count
        for rule in range(rules[-1, RULES]):
            if rules[rule, SOURCE] == source:
                target = int(rules[rule, TARGET])
                if target == source or rules[rule, ENDS]:
                    target = ANY_STATE
                if target != ANY_STATE and indices[target] == NONE:
                    indices[target], order[found] = found, target
                    found += 1
                _copy_rule(rules, rule, into, count)
                into[count, SOURCE] = ANY_STATE if source == ANY_STATE else state
                into[count, TARGET] = ANY_STATE if target == ANY_STATE else indices[target]
                count += 1
        state += 1
    into[-1, RULES], into[-1, STATES], starts[state] = count, found, count


@njit(cache=True, inline="always")
def _find_next_firing(
    rules: Ints, starts: Ints, planes: Words, state: int, step: int
) -> tuple[int, int]:
    """The first rule to fire from `step` to the end of its word of bits, and where; or `NONE`."""
    word, shared = step >> 6, starts[rules[-1, STATES]]
    open_bits, fired, offset = ~np.uint64(0) << np.uint64(step & 63), NONE, 64
    rule = starts[state]
    while True:
        if rule == starts[state + 1]:
            rule = shared
        if rule == rules[-1, RULES]:
            return fired, (word << 6) + offset
        bits, column = open_bits, LITERALS
        while rules[rule, column] != NONE:
            literal = rules[rule, column]
            bits &= planes[literal >> 1, word] ^ np.uint64(-(literal & 1))
            column += 1
        first = int(np.int64(trailing_zeros(bits)))  # type: ignore[call-arg]
        if first < offset:
            fired, offset = rule, first
        rule += 1


@njit(cache=True, inline="always")
def _replay_episode(
    rules: Ints, starts: Ints, planes: Words, steps: Ints, step: int, stop: int, counts: Ints
) -> None:
    """Count, for each rule with an output, its nondefault hits and its misses."""
    state = 0
    while step < stop:
        counts[-1, 0] += 1
        rule, step = _find_next_firing(rules, starts, planes, state, step)
        if rule == NONE or step >= stop:
            continue
        level, matches = rules[rule, LEVEL], True
        if level != NONE:
            matches = (
                steps[step, FIRST_LEVEL] <= level <= steps[step, LAST_LEVEL]
                and steps[step, TERMINATIONS] >> rules[rule, ENDS] & 1 == 1
            )
            counts[rule, _HITS] += matches and steps[step, NONDEFAULT]
            counts[rule, _MISSES] += not matches
        if matches and rules[rule, TARGET] != ANY_STATE:
            state = int(rules[rule, TARGET])
        step += 1


@njit(cache=True)
def _compute_error_cost(
    rules: Ints, counts: Ints, nondefault: int, unexplained_cost: float
) -> float:
    """Nats needed to correct the rules' outputs on the replayed steps; 0 if all are correct."""
    total = 0.0
    for rule in range(rules[-1, RULES]):
        hits, misses = counts[rule, _HITS], counts[rule, _MISSES]
        nondefault -= hits
        if misses:
            rate = misses / (hits + misses + 1.0)
            total -= misses * math.log(rate) + (hits + 1) * math.log(1.0 - rate)
    return total + nondefault * unexplained_cost


@njit(cache=True)
def _evaluate_rules(
    rules: Ints,
    starts: Ints,
    sample: EncodedSample,
    counts: Ints,
    baseline: Floats,
    costs: Floats,
    slack: float,
    parameters: AnnealingParameters,
) -> float:
    """The error cost, or infinity once it exceeds `baseline` by more than `slack` (racing)."""
    planes, steps, _, checkpoints, bounds = sample
    for rule in range(rules[-1, RULES]):
        counts[rule, _HITS] = counts[rule, _MISSES] = 0
    counts[-1, 0], margin = 0, parameters.rejection_margin
    unexplained_cost = 1.0 + math.log(len(steps) / checkpoints[-1, 1])
    for index in range(1, len(checkpoints)):
        for episode in range(checkpoints[index - 1, 0], checkpoints[index, 0]):
            start, stop = int(bounds[episode]), bounds[episode + 1]
            _replay_episode(rules, starts, planes, steps, start, stop, counts)
        cost = _compute_error_cost(rules, counts, int(checkpoints[index, 1]), unexplained_cost)
        costs[index], is_late = cost, index + parameters.final_checkpoints >= len(checkpoints)
        # A longer proposal that has changed no error so far is unlikely to be accepted.
        is_unchanged = slack < 0 and cost == baseline[index] > margin and is_late
        if is_unchanged or cost > min(baseline[index] + margin, baseline[-1]) + slack:
            return math.inf
    return float(costs[-1])


@njit(cache=True)
def _compute_length(rules: Ints, costs: AnnealingParameters) -> float:
    """The description length of the rules, in nats."""
    total = costs.state_cost * rules[-1, STATES]
    for rule in range(rules[-1, RULES]):
        column = LITERALS
        irregularities = int(ANY_STATE < rules[rule, TARGET] < rules[rule, SOURCE])
        while rules[rule, column] != NONE:
            irregularities += rules[rule, column] & 1
            column += 1
        irregularities += rules[rule, SOURCE] == ANY_STATE or column == LITERALS
        total += costs.rule_cost + costs.literal_cost * max(column - LITERALS, 1)
        total += costs.irregularity_cost * irregularities
    return float(total)


@njit(cache=True, inline="always")
def _estimate_operations(rules: Ints, lookups: int) -> int:
    """The work of one proposal, in units of about ten nanoseconds."""
    count, states = rules[-1, RULES], rules[-1, STATES]
    return int(100 + count * (5 + states // 8) + lookups * (1 + count // states))


@njit(cache=True)
def _copy_rules(rules: Ints, into: Ints) -> None:
    for rule in range(rules[-1, RULES]):
        _copy_rule(rules, rule, into, rule)
    into[-1, RULES], into[-1, STATES] = rules[-1, RULES], rules[-1, STATES]


@njit(cache=True)
def run_annealing(
    lists: Ints,
    scores: Floats,
    sample: EncodedSample,
    scratch: Ints,
    cost_buffers: Floats,
    rng: Words,
    length_weight: float,
    temperature_scale: float,
    work: int,
    parameters: AnnealingParameters,
) -> None:
    """One cooling schedule, minimizing the error cost plus the weighted length of the rules.

    `BEST` keeps the lowest such sum, and `BEST_EXACT` the shortest rules that make no error.
    """
    current, draft, proposal = lists[CURRENT], lists[_DRAFT], lists[_PROPOSAL]
    starts, indices, counts = scratch[0], scratch[1], scratch[2].reshape((-1, 2))
    baseline, costs, current_length, spent = cost_buffers[0], cost_buffers[1], 0.0, 0
    initial, final = parameters.initial_temperature, parameters.final_temperature
    for checkpoint in range(len(baseline)):
        baseline[checkpoint] = math.inf
    while spent < work:
        _copy_rules(current, draft)
        for _ in range(min(spent, 1 + _draw_integer(rng, 4) // 3)):
            _mutate_rules(draft, sample.planes, sample.steps, sample.nondefault, rng)
        _canonicalize_rules(draft, proposal, starts, indices)
        length = _compute_length(proposal, parameters)
        temperature = temperature_scale * initial * (final / initial) ** (spent / work)
        threshold = -temperature * math.log((1 + _draw_integer(rng, 1 << 30)) / (1 << 30))
        slack = threshold + length_weight * (current_length - length)
        error_cost = _evaluate_rules(
            proposal, starts, sample, counts, baseline, costs, slack, parameters
        )
        spent += _estimate_operations(proposal, counts[-1, 0])
        if error_cost == math.inf:
            continue
        _copy_rules(proposal, current)
        baseline, costs, current_length = costs, baseline, length
        if error_cost + length_weight * length < scores[BEST]:
            scores[BEST] = error_cost + length_weight * length
            _copy_rules(current, lists[BEST])
        if error_cost == 0 and length < scores[BEST_EXACT]:
            scores[BEST_EXACT] = length
            _copy_rules(current, lists[BEST_EXACT])
