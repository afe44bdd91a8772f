"""The models of one label's rewards or terminations, each with its description length."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from larl.inference.hypothesis.arrays import (
    DECIMALS,
    Indices,
    Keys,
    Values,
    count_distinct,
    number_keys,
    round_differences,
)
from larl.inference.hypothesis.baseline import BaselineReward
from larl.inference.hypothesis.coding import compute_code_lengths, compute_table_length
from larl.inference.hypothesis.steps import StepTable


class OutputModel(Enum):
    EXACT = auto()  # f(history)
    MARKOVIAN = auto()  # g(transition)
    ADDITIVE = auto()  # f(history) + g(transition)
    CLUSTERED = auto()  # f(history) selects a cluster of values
    TIME_SCALED = auto()  # f(history) * g(time step), with g decreasing
    STOCHASTIC = auto()  # a distribution that may depend on history


APPROXIMATE_MODELS = OutputModel.CLUSTERED, OutputModel.TIME_SCALED, OutputModel.STOCHASTIC


class Candidate(NamedTuple):
    """`targets` are f(history), or NaN where unknown. `length` codes all but that function.

    The targets of a tentative candidate may be wrong, so a machine for them must prove shorter.
    """

    model: OutputModel
    targets: Values
    length: float
    is_tentative: bool = False


class CandidateGenerator:
    """Yields the models that could have produced a label's outputs; on a tie the first wins."""

    def __init__(self, steps: StepTable) -> None:
        self._steps, self._config = steps, steps.config

    def propose_terminations(self, symbol: int, unlabeled: OutputModel) -> Iterator[Candidate]:
        """`unlabeled` is the model of the terminations on unlabeled steps."""
        steps, config = self._steps, self._config
        indices = steps.get_indices(symbol)
        values, transitions = steps.terminations[indices], steps.transitions[indices]
        is_random = (values == 1) & (steps.rewards[indices] <= 0)
        is_unpredictable = unlabeled is OutputModel.MARKOVIAN and not steps.is_tabular
        if (unlabeled is OutputModel.STOCHASTIC or is_unpredictable) and is_random.any():
            # Any step may terminate at random, so only a rewarded termination is a target.
            yield Candidate(OutputModel.STOCHASTIC, np.where(is_random, np.nan, values), 0.0)
        else:
            yield Candidate(OutputModel.EXACT, values, 0.0)
        length = compute_table_length(values, transitions, np.arange(2.0))
        length += config.markovian_nats if symbol else 0
        yield Candidate(OutputModel.MARKOVIAN, np.zeros(len(values)), length)
        can_continue = np.isin(transitions, transitions[values == 0])
        if values[can_continue].any() and not can_continue.all():
            length = compute_table_length(can_continue.astype(float), transitions, np.arange(2.0))
            targets = np.where(can_continue, values, np.nan)
            yield Candidate(OutputModel.ADDITIVE, targets, config.structured_nats + length)
        yield self._make_stochastic(values, compute_code_lengths(values).partition)

    def propose_unlabeled_rewards(self) -> Iterator[Candidate]:
        indices = self._steps.get_indices(0)
        values = self._steps.rewards[indices]
        lengths = compute_code_lengths(values)
        length = compute_table_length(values, self._steps.transitions[indices])
        yield Candidate(OutputModel.MARKOVIAN, np.zeros(len(values)), length)
        yield Candidate(OutputModel.EXACT, values, lengths.literals)
        yield self._make_stochastic(values, lengths.independent)

    def propose_rewards(
        self, symbol: int, baseline: BaselineReward, unlabeled: OutputModel
    ) -> Iterator[Candidate]:
        """`unlabeled` is the model of the rewards on unlabeled steps."""
        config, indices = self._config, self._steps.get_indices(symbol)
        values, transitions = self._steps.rewards[indices], self._steps.transitions[indices]
        known, is_markovian = baseline.support, unlabeled is not OutputModel.EXACT
        lengths, is_noisy = compute_code_lengths(values, known), baseline.adds_noise_to(values)
        if not is_noisy:
            yield Candidate(OutputModel.EXACT, values, lengths.literals)
        is_expected = is_markovian and baseline.is_within_range(values)
        if not is_noisy or (is_expected and unlabeled is OutputModel.MARKOVIAN):
            length = config.table_nats if is_expected else config.markovian_nats
            length += compute_table_length(values, transitions, known)
            yield Candidate(OutputModel.MARKOVIAN, np.zeros(len(values)), length)
        has_table = is_markovian and not baseline.std
        if has_table and (targets := _subtract_offsets(values, transitions, baseline)) is not None:
            length = config.table_nats + compute_code_lengths(targets, known).literals
            length += compute_table_length(values - targets, transitions, known)
            length += compute_code_lengths(values[np.isnan(targets)], known).independent
            yield Candidate(OutputModel.ADDITIVE, targets, length)
        if symbol in self.time_scaled:
            yield self.time_scaled[symbol]
        clusters = baseline.assign_clusters(values, is_markovian)
        # Rewards on both sides of the baseline are two clusters, or one that is wide.
        has_both_signs = not is_noisy and (clusters == 1).any() and (clusters == -1).any()
        for partition in (clusters, np.abs(clusters)) if has_both_signs else (clusters,):
            keys = 3 * transitions + partition.astype(np.int64) if has_table else None
            yield self._make_clustered(values, partition, baseline, keys, is_noisy)
        is_terminal = self._steps.terminations[indices] == 1
        parts = (compute_code_lengths(values[mask], known) for mask in (is_terminal, ~is_terminal))
        yield self._make_stochastic(values, sum(part.independent for part in parts))

    @cached_property
    def time_scaled(self) -> dict[int, Candidate]:
        """By label. Terminal rewards are pooled over labels if one function of time fits all."""
        steps = self._steps
        terminal = np.flatnonzero((steps.terminations == 1) & (steps.rewards > 0))
        terminal = terminal[~steps.at_time_limit[terminal]]
        symbols = steps.symbols[terminal]
        groups = [terminal[symbols == symbol] for symbol in np.unique(symbols)]
        candidates: dict[int, Candidate] = {}
        for group in [terminal] if _decreases_with_time(steps, terminal) else groups:
            if not _decreases_with_time(steps, group):
                continue
            distinct = np.unique(steps.rewards[group].round(DECIMALS))
            # The times give the order of the values, which saves log(n!).
            length = compute_code_lengths(distinct).independent - math.lgamma(len(distinct) + 1)
            length = (self._config.structured_nats + max(length, 0)) / len(group)
            for symbol in np.unique(steps.symbols[group]).tolist():
                indices = steps.get_indices(symbol)
                is_scaled, values = np.isin(indices, group), steps.rewards[indices]
                targets = np.where(is_scaled, steps.rewards[group].mean(), values)
                total = length * is_scaled.sum() + compute_code_lengths(values[~is_scaled]).literals
                candidates[symbol] = Candidate(OutputModel.TIME_SCALED, targets, total)
        return candidates

    def _make_clustered(
        self,
        values: Values,
        clusters: Values,
        baseline: BaselineReward,
        keys: Keys | None,
        is_noisy: bool,
    ) -> Candidate:
        """With `keys`, a table over them may determine the values instead of noise."""
        targets = np.where(clusters == 0, baseline.center, np.nan)
        length = self._config.structured_nats
        for cluster in np.unique(clusters[~np.isnan(clusters)]):
            members = values[clusters == cluster]
            length += compute_code_lengths(members, baseline.support).independent
            if cluster:
                targets[clusters == cluster] = members.mean()
        if keys is not None:
            table_length = compute_table_length(values, keys, baseline.support)
            length = min(length, self._config.table_nats + table_length)
        targets -= is_noisy * baseline.center
        is_tentative = bool(np.isnan(clusters).any())
        return Candidate(
            OutputModel.CLUSTERED, targets, 0 if is_tentative else length, is_tentative
        )

    def _make_stochastic(self, values: Values, length: float) -> Candidate:
        unknown = np.full(len(values), np.nan)
        return Candidate(OutputModel.STOCHASTIC, unknown, self._config.stochastic_nats + length)


def _subtract_offsets(values: Values, transitions: Keys, baseline: BaselineReward) -> Values | None:
    """Each reward less the offset of its transition; None if no offsets can be told apart.

    An offset is known once its transition has had as many distinct rewards as any other.
    """
    groups = number_keys(transitions)
    counts = count_distinct(values, groups)
    if counts.max() in (1, compute_code_lengths(values).distinct_count):
        return None
    minima = np.full(len(counts), np.inf)
    np.minimum.at(minima, groups, values)
    reference = values[groups == counts.argmax()]
    offsets = minima + baseline.find_offset(reference) - reference.min()
    return round_differences(values - np.where(counts == counts.max(), offsets, np.nan)[groups])


def _decreases_with_time(steps: StepTable, indices: Indices) -> bool:
    """Whether the reward is a strictly decreasing function of at least three time steps."""
    indices = indices[np.argsort(steps.times[indices], kind="stable")]
    is_later = np.sign(np.diff(steps.times[indices]))
    is_smaller = -np.sign(np.diff(steps.rewards[indices].round(DECIMALS)))
    return bool(is_later.sum() >= 2 and (is_later == is_smaller).all())
