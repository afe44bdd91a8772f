"""Shares slip probabilities among states: the trembling-hand model, as an empirical Bayes prior.

An action has its own usual outcome or, by a confusion matrix common to all states, another
action's. Without this, a planner prefers the risky pairs whose slips happen to be unobserved.
"""

import math
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.world_models.product import Records
from larl.world_models.tabular.model import TabularWorldModel
from larl.world_models.transition_table import TransitionTable

type Floats = NDArray[np.float64]


def pool_slips(model: TabularWorldModel, prior_confidence: float = 1.0) -> TransitionTable:
    """The model's table, with each pair moved toward the prior as far as its counts agree."""
    table, config = model.to_table(prior_confidence), model.config
    entries, action_count, sizes = table.entries, table.action_count, np.diff(table.offsets)
    if table.is_deterministic or action_count > config.max_pooled_actions:
        return table
    pair_range = np.arange(len(sizes))
    pairs, order = pair_range.repeat(sizes), np.argsort(entries["probability"], kind="stable")
    own_usual = np.full(len(sizes), -1)  # the entry of each pair's likeliest outcome
    own_usual[pairs[order]] = order
    usual = own_usual.reshape(-1, action_count).repeat(action_count, axis=0)  # by pair and action
    outcomes = entries["next_state"].astype(np.int64) * len(table.alphabet) + entries["symbol"]
    matches = (outcomes[usual[pairs]] == outcomes[:, None]) & (usual[pairs] >= 0)
    is_blocked = entries["next_state"][own_usual] == pair_range // action_count

    # A few outcomes that are another action's usual one may all be slips of a blocked action.
    predicted = np.resize(model.pairs["predicted"][: model.state_count], len(sizes))[pairs]
    is_predicted = entries["next_state"] % model.state_count == predicted
    supports = entries["count"] + config.prior_weight * is_predicted
    is_suspect = (matches[own_usual] & (supports[usual] > supports[own_usual, None])).any(axis=1)
    margins = 2 * supports[own_usual] - table.sum_by_pair(supports)
    is_suspect &= ~is_blocked & (margins < config.known_visit_count)
    entries["probability"] *= 1 - config.blocked_value_loss * is_suspect[pairs]

    # A blocked action may slip differently, so it has its own row of the confusion matrix.
    rows = 2 * (pair_range % action_count) + is_blocked
    confusion, odds = 1 + action_count * np.eye(action_count).repeat(2, axis=0), np.ones(len(sizes))
    _fit_confusion(
        entries["count"].copy(), table.offsets, rows, matches, usual >= 0, confusion, odds,
        config.dirichlet_concentration, config.known_visit_count, config.em_iterations,
    )  # fmt: skip
    priors = (confusion / confusion.sum(axis=1, keepdims=True))[rows] * (usual >= 0)
    priors[priors < config.min_slip_probability] = 0
    priors /= priors.sum(axis=1, keepdims=True).clip(1e-300)
    strengths = odds.clip(max=config.max_pooled_count) * priors.any(axis=1) * (sizes > 0)
    merged = np.empty(len(entries) + np.count_nonzero(priors), entries.dtype)
    offsets = np.zeros_like(table.offsets)
    _add_priors(entries, table.offsets, usual, priors, strengths, merged, offsets)
    return replace(table, entries=merged[: offsets[-1]], offsets=offsets)


@njit(cache=True)
def _fit_confusion(
    counts: Floats,
    offsets: NDArray[np.int32],
    rows: NDArray[np.int64],
    matches: NDArray[np.bool_],
    is_known: NDArray[np.bool_],
    confusion: Floats,
    odds: Floats,
    concentration: float,
    min_visits: int,
    iteration_count: int,
) -> None:
    """EM for `confusion`, and for the `odds` that each pair follows it and not its own law."""
    action_count, prior_odds = confusion.shape[1], 1.0
    own_evidence, visits = np.zeros(len(rows)), np.zeros(len(rows))
    for pair in range(len(rows)):
        for index in range(offsets[pair], offsets[pair + 1]):
            visits[pair] += counts[index]
            own_evidence[pair] += math.lgamma(counts[index] + concentration)
            own_evidence[pair] -= math.lgamma(concentration)
        own_evidence[pair] += math.lgamma(action_count * concentration)
        own_evidence[pair] -= math.lgamma(visits[pair] + action_count * concentration)
    for iteration in range(iteration_count):
        previous, member_count, other_count = confusion.copy(), 1.0, 1.0
        confusion.fill(1e-3)
        for pair in range(len(rows)):
            row, total, log_odds = rows[pair], 1e-300, -own_evidence[pair]
            # The first iterations use all pairs, since the initial matrix fits none.
            membership = odds[pair] / (1 + odds[pair]) if iteration > 2 else 0.5
            weight = 1.0 * (visits[pair] >= min_visits)
            member_count += weight * membership
            other_count += weight * (1 - membership)
            for action in range(action_count):
                total += previous[row, action] * is_known[pair, action]
            for index in range(offsets[pair], offsets[pair + 1]):
                likelihood = 1e-9 * total
                for action in range(action_count):
                    likelihood += previous[row, action] * matches[index, action]
                log_odds += counts[index] * math.log(likelihood / total)
                for action in range(action_count):
                    share = previous[row, action] * matches[index, action] / likelihood
                    confusion[row, action] += weight * membership * counts[index] * share
            odds[pair] = prior_odds * math.exp(min(log_odds, 30.0))
        prior_odds = member_count / other_count
        for row in range(len(confusion)):  # A row with no data has no slip.
            confusion[row, row // 2] += 1


@njit(cache=True)
def _add_priors(
    entries: Records,
    offsets: NDArray[np.int32],
    usual: NDArray[np.int64],
    priors: Floats,
    strengths: Floats,
    merged: Records,
    merged_offsets: NDArray[np.int32],
) -> None:
    """An outcome that a pair has not had takes its reward from the action that usually has it."""
    size = 0
    for pair in range(len(strengths)):
        first, visits, mass = size, 1e-9, 0.0
        for index in range(offsets[pair], offsets[pair + 1]):
            visits, mass = visits + entries[index].count, mass + entries[index].probability
        weight = strengths[pair] / (strengths[pair] + visits)
        for index in range(offsets[pair], offsets[pair + 1]):
            merged[size] = entries[index]
            merged[size].probability *= 1 - weight
            size += 1
        for action in range(priors.shape[1]):
            if weight * priors[pair, action] > 0:
                source, index = entries[usual[pair, action]], first
                while index < size and (
                    merged[index].next_state != source.next_state
                    or merged[index].symbol != source.symbol
                ):
                    index += 1
                if index == size:
                    merged[size] = source
                    merged[size].probability = merged[size].count = 0
                    size += 1
                merged[index].probability += weight * mass * priors[pair, action]
                merged[index].count += strengths[pair] * priors[pair, action]
        merged_offsets[pair + 1] = size
