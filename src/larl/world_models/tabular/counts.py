"""The tabular model's arrays, and the kernels that count transitions and apply priors.

A slot is an action in a state and a context. Its outcomes form a linked list. Outcome 0 is never
used, so that 0 terminates a list and zeroed memory is an empty model.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.world_models.product import Records

SLOT = np.dtype(
    [
        ("weight", np.float64),  # the sum over its outcomes
        ("first", np.int32),
        ("visits", np.int32),
        ("known", np.bool_),  # not on the exploration frontier
        ("blocked", np.bool_),  # the action's usual effect does not hold here
    ],
    align=True,
)
OUTCOME = np.dtype(
    [
        ("weight", np.float64),  # the count plus the prior
        # Moments of the Markovian reward, where the machine's reward is zero and where it is not.
        ("reward_sum", np.float64, 2),
        ("reward_squares", np.float64, 2),
        ("reward_count", np.int32, 2),
        ("reward_source", np.int32),  # itself or, for a prior, an outcome with the same next state
        ("termination", np.float64),  # the probability that the environment terminates
        ("termination_trials", np.int32),  # transitions on which the machine did not terminate
        ("count", np.int32),
        ("inverse_count", np.int32),  # reverse transitions under the inverse action
        ("state", np.int32),
        ("event", np.int32),
        ("link", np.int32),
    ],
    align=True,
)
# What holds for a state-action pair in every context.
PAIR = np.dtype(
    [
        ("predicted", np.int32),  # the next state under the action's effect, or a sentinel below
        ("context_mask", np.int32),
        ("inverse", np.int32),  # the inverse action, or -1
    ],
    align=True,
)
NO_EFFECT, UNSEEN, OUTSIDE = -1, -2, -3

STEP = np.dtype(
    [
        ("reward", np.float64),
        *((name, np.int32) for name in ("state", "action", "next_state", "event", "outcome")),
        ("product_state", np.int32),  # after the step
        ("terminated", np.bool_),
        ("is_first", np.bool_),
    ],
    align=True,
)
HEADER = np.dtype(
    [
        ("last_outcome", np.int64),
        ("reopened_count", np.int64),  # known slots that became unknown again
        ("is_stochastic", np.int64),
        ("known_visit_count", np.int64),
        ("prior_weight", np.float64),
    ]
)


@njit(cache=True)
def count_steps(
    slots: Records,
    pairs: Records,
    outcomes: Records,
    arrivals: NDArray[np.int32],
    headers: Records,
    edges: Records,
    steps: Records,
    begin: int,
    end: int,
    reserve: int,
) -> int:
    """Count `steps[begin:end]`, and write each one's outcome and product state into it.

    Returns the first step not counted: it stops early if fewer than `reserve` outcomes are free.
    """
    header = headers[0]
    for index in range(begin, end):
        if header.last_outcome + reserve >= len(outcomes):
            return index
        step = steps[index]
        edge = edges[0 if step.is_first else steps[index - 1].product_state, step.event]
        pair = pairs[step.state, step.action]
        slot = slots[step.state, edge.context & pair.context_mask, step.action]
        step.product_state = edge.next
        step.outcome = _find_outcome(slot, outcomes, header, step.next_state, step.event)
        outcome = outcomes[step.outcome]
        outcome.count += 1
        outcome.reward_source = step.outcome
        _count_outputs(outcome, step, edge)
        outcome.weight += 1
        slot.weight += 1
        slot.visits += 1
        if step.next_state != step.state:
            arrivals[step.next_state] = step.outcome
            if pair.inverse >= 0:
                inverse_slot = slots[step.next_state, 0, pair.inverse]
                event = outcomes[arrivals[step.state]].event
                reverse = _find_outcome(inverse_slot, outcomes, header, step.state, event)
                outcomes[reverse].inverse_count += 1
        if outcome.count <= header.known_visit_count or slot.blocked:
            for state in (step.state, step.next_state):
                for action in range(pairs.shape[1] + 1):
                    neighbor = pairs[state, action].predicted if action < pairs.shape[1] else state
                    if neighbor >= 0:
                        _apply_priors(slots, pairs, outcomes, arrivals, header, neighbor)
    return end


@njit(inline="always")
def _count_outputs(outcome: Any, step: Any, edge: Any) -> None:
    """A reward of NaN marks another task's step, whose termination the first new step replaces."""
    if np.isnan(step.reward):
        outcome.termination = step.terminated
        return
    is_rewarded, residual = int(edge.reward != 0), step.reward - edge.reward
    outcome.reward_count[is_rewarded] += 1
    outcome.reward_sum[is_rewarded] += residual
    outcome.reward_squares[is_rewarded] += residual**2
    if not edge.terminates:
        outcome.termination_trials += 1
        outcome.termination *= 1 - 1 / outcome.termination_trials
        outcome.termination += step.terminated / outcome.termination_trials


@njit(cache=True)
def _find_outcome(slot: Any, outcomes: Records, header: Any, state: int, event: int) -> int:
    """The index of the slot's outcome with this `state` and `event`, appended if it is new."""
    index: int = slot.first
    while index and (outcomes[index].state != state or outcomes[index].event != event):
        index = outcomes[index].link
    if not index:
        header.last_outcome += 1
        index = header.last_outcome
        outcome = outcomes[index]
        outcome.state, outcome.event, outcome.link = state, event, slot.first
        slot.first = index
    return index


@njit(cache=True)
def _apply_priors(
    slots: Records,
    pairs: Records,
    outcomes: Records,
    arrivals: NDArray[np.int32],
    header: Any,
    state: int,
) -> None:
    """Predict each action's usual effect in `state`, unless the counts contradict it."""
    for action in range(pairs.shape[1]):
        pair = pairs[state, action]
        if pair.inverse >= 0:
            mode = _find_mode(slots[state, 0, action], outcomes)
            agrees = mode >= 0 and _find_mode(slots[mode, 0, pair.inverse], outcomes) == state
            pair.predicted = mode if agrees and mode != state else UNSEEN
    for action in range(pairs.shape[1]):
        predicted = pairs[state, action].predicted
        if pairs[state, action].context_mask or predicted == NO_EFFECT:
            for context in range(slots.shape[1]):
                slots[state, context, action].known = slots[state, context, action].visits > 0
            continue
        slot = slots[state, 0, action]
        likeliest, hits, misses = _remove_prior(slot, outcomes, pairs, state, action)
        slot.blocked = misses > hits
        has_wall = predicted == OUTSIDE
        if predicted >= 0 and hits == 0:
            for back in range(pairs.shape[1]):  # A wall blocks both directions.
                if pairs[predicted, back].predicted == state:
                    has_wall |= slots[predicted, 0, back].blocked
        has_prior = not (has_wall or slot.blocked) and predicted >= 0 and arrivals[predicted] > 0
        # In a stochastic environment, one miss may be a slip into a wall at the side.
        known = has_wall or has_prior or misses > hits + header.is_stochastic
        known |= slot.visits >= header.known_visit_count
        header.reopened_count += slot.known and not known
        slot.known = known
        if has_prior:
            if hits == 0:
                arrival = outcomes[arrivals[predicted]]
                likeliest = _find_outcome(slot, outcomes, header, predicted, arrival.event)
                outcomes[likeliest].reward_source = arrivals[predicted]
                outcomes[likeliest].termination = arrival.termination
            outcomes[likeliest].weight += header.prior_weight
            slot.weight += header.prior_weight


@njit(cache=True)
def _find_mode(slot: Any, outcomes: Records) -> int:
    """The next state with the unique highest count, inverse counts included; else -1."""
    mode, max_votes = -1, 0
    index = slot.first
    while index:
        outcome = outcomes[index]
        votes = outcome.count + outcome.inverse_count
        if votes > max_votes:
            mode, max_votes = outcome.state, votes
        elif votes == max_votes and outcome.state != mode:
            mode = -1
        index = outcome.link
    return mode


@njit(cache=True)
def _remove_prior(
    slot: Any, outcomes: Records, pairs: Records, state: int, action: int
) -> tuple[int, int, int]:
    """Returns the commonest outcome that matches the prediction, and the hit and miss counts.

    A transition to another action's predicted state is a slip, and counts as neither.
    """
    pair = pairs[state, action]
    likeliest = hits = misses = 0
    slot.weight = slot.visits
    index = slot.first
    while index:
        outcome = outcomes[index]
        outcome.weight = outcome.count
        is_slip = pair.inverse >= 0 and outcome.state != state
        for other in range(pairs.shape[1]):
            is_slip |= pairs[state, other].predicted == outcome.state
        if outcome.state == pair.predicted:
            hits += outcome.count
            if outcome.count > outcomes[likeliest].count:
                likeliest = index
        elif not is_slip:
            misses += outcome.count
        index = outcome.link
    return likeliest, hits, misses


@njit(cache=True)
def write_table(
    slots: Records,
    pairs: Records,
    outcomes: Records,
    rewards: NDArray[np.float64],
    next_contexts: NDArray[np.int32],
    prior_confidence: float,
    entries: Records,
    offsets: NDArray[np.int32],
) -> None:
    """Fill a `TransitionTable` whose states are `context * len(pairs) + state`."""
    size = pair_index = 0
    for context in range(slots.shape[1]):
        for state in range(len(pairs)):
            for action in range(pairs.shape[1]):
                slot = slots[state, context & pairs[state, action].context_mask, action]
                index = slot.first
                while index:
                    outcome, entry = outcomes[index], entries[size]
                    if outcome.weight > 0:
                        confidence = 1.0 if outcome.count else prior_confidence
                        entry.probability = confidence * outcome.weight / slot.weight
                        entry.count = outcome.count
                        entry.reward[0], entry.reward[1] = rewards[index, 0], rewards[index, 1]
                        entry.termination, entry.symbol = outcome.termination, outcome.event
                        next_context = next_contexts[context, outcome.event]
                        entry.next_state = next_context * len(pairs) + outcome.state
                        size += 1
                    index = outcome.link
                pair_index += 1
                offsets[pair_index] = size
