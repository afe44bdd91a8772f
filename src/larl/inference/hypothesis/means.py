"""Estimates the outputs of a machine whose transitions are fixed and whose rewards are noisy."""

from typing import NamedTuple

import numpy as np

from larl.automata import MachineTable, compute_machine_states
from larl.automata.tables import make_self_loops
from larl.inference.hypothesis.arrays import (
    Indices,
    Mask,
    TransitionTable,
    Values,
    round_differences,
)
from larl.inference.hypothesis.decomposition import RewardDecomposition
from larl.inference.hypothesis.output_models import APPROXIMATE_MODELS, OutputModel


class OutputEstimate(NamedTuple):
    """A table, its observed cells, and the change in each reward that is not significant."""

    table: MachineTable
    known: Mask
    tolerance: Values

    def agrees_with(self, other: MachineTable) -> bool:
        table = self.table
        if other.next.shape != table.next.shape:
            return False
        tolerance = np.where(table.reward == 0, 0, self.tolerance + 1e-9 * np.abs(other.reward))
        is_close = np.abs(other.reward - table.reward) <= tolerance
        is_equal = is_close & (other.next == table.next) & (other.ends == table.ends)
        return bool(is_equal[self.known].all())


def estimate_outputs(table: TransitionTable, decomposition: RewardDecomposition) -> OutputEstimate:
    """Exact targets as they are, noisy rewards by their means, noisy terminations by majority."""
    steps, targets = decomposition.steps, decomposition.targets
    states = compute_machine_states(table, targets)
    rewards, errors = np.zeros((2, *table.shape))
    known, terminations = np.zeros((2, *table.shape), np.bool_)
    known[states, steps.symbols] = True
    has_target = ~np.isnan(targets.rewards)
    rewards[states[has_target], steps.symbols[has_target]] = targets.rewards[has_target]
    terminations[states[targets.ends == 1], steps.symbols[targets.ends == 1]] = True
    for symbol, model in decomposition.reward_models.items():
        if model is OutputModel.TIME_SCALED:
            # The mean drifts as the policy improves, which is no reason for a new machine.
            rewards[:, symbol] = round_means(rewards[:, symbol])
            errors[:, symbol] = 0.03 * np.abs(rewards[:, symbol])
        elif model in APPROXIMATE_MODELS:
            rows, groups = np.unique(states[steps.get_indices(symbol)], return_inverse=True)
            estimate = _estimate_means(decomposition, symbol, groups, rewards[rows, symbol])
            rewards[rows, symbol], errors[rows, symbol] = estimate
    negligible = min(0.02 * np.abs(rewards).max(), 1.5 * decomposition.baseline.std)
    rewards[np.abs(rewards) < negligible] = 0.0
    is_loop = table == make_self_loops(*table.shape)
    for symbol, model in decomposition.termination_models.items():
        if model is OutputModel.STOCHASTIC and symbol:
            indices = steps.get_indices(symbol)
            votes = np.nan_to_num(2 * steps.terminations[indices] - 1)
            is_majority = np.bincount(states[indices], votes, len(table)) > 0
            terminations[:, symbol] = is_majority & is_loop[:, symbol]
    tolerance = steps.config.update_z * errors
    return OutputEstimate(MachineTable(table, rewards, terminations), known, tolerance)


def _estimate_means(
    decomposition: RewardDecomposition, symbol: int, groups: Indices, clusters: Values
) -> tuple[Values, Values]:
    """The machine's reward and its standard error, in each of the states that `groups` numbers."""
    steps, baseline = decomposition.steps, decomposition.baseline
    indices, distinct_z = steps.get_indices(symbol), steps.config.distinct_z
    rewards, counts = steps.rewards[indices], np.bincount(groups)
    means = np.bincount(groups, rewards) / counts
    residuals = rewards - means[groups]
    degrees_of_freedom = len(rewards) - len(counts)
    std = float(np.sqrt(residuals @ residuals / max(degrees_of_freedom, 1)))
    if degrees_of_freedom < 8:
        std = max(std, baseline.std)
    means, errors = _pool_means(means, counts, clusters, std, distinct_z)
    if not symbol:
        means -= means[0]
    elif baseline.adds_noise_to(rewards):
        means -= baseline.center
        errors = np.hypot(errors, baseline.std / np.sqrt(len(steps) / 2))
    elif decomposition.has_markovian_component:
        means -= baseline.find_offset(means)
    if baseline.std or rewards.min() < 0 < rewards.max():
        means[(np.abs(means) < distinct_z * errors) & (clusters == 0)] = 0.0
    if not steps.is_tabular and decomposition.reward_models[symbol] is OutputModel.CLUSTERED:
        means[clusters == 0] = 0.0
    if std < 1e-6 * np.abs(rewards).max():
        return round_differences(means), errors
    return round_means(means), np.maximum(errors, 0.01 * np.abs(means))


def round_means(means: Values) -> Values:
    return np.array([float(f"{mean:.3g}") for mean in means.flat]).reshape(means.shape)


def _pool_means(
    means: Values, counts: Indices, clusters: Values, std: float, distinct_z: float
) -> tuple[Values, Values]:
    """One mean and standard error for states of a cluster that do not differ significantly."""
    order = np.lexsort((means, clusters))
    errors = std * np.sqrt(1 / counts[order[1:]] + 1 / counts[order[:-1]])
    is_distinct = (np.diff(means[order]) > distinct_z * errors) | (np.diff(clusters[order]) != 0)
    pools = np.empty(len(means), np.int64)
    pools[order] = np.append(0, np.cumsum(is_distinct))
    sizes = np.bincount(pools, counts)
    return (np.bincount(pools, counts * means) / sizes)[pools], (std / np.sqrt(sizes))[pools]
