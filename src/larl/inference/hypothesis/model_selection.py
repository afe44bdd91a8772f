"""Selects among hypotheses, so that neither noise nor a step count is learned as memory."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from larl.automata import Sample
from larl.inference.hypothesis.advice_machines import has_consistent_states
from larl.inference.hypothesis.decomposition import HistoryScope, RewardDecomposition
from larl.inference.hypothesis.output_models import OutputModel
from larl.inference.hypothesis.scoring import DescriptionLengthScorer
from larl.inference.hypothesis.search import Hypothesis, HypothesisSearch
from larl.inference.result import TooManyStates


@dataclass
class Backoff:
    """Exponential backoff for a search that keeps failing.

    A retry is due once the steps have grown or, since rare rewards hold most of the evidence, the
    rewarded steps have.
    """

    initial_growth: float
    failure_count: int = 0
    next_step: float = 0
    next_reward_count: float = 0

    def record_failure(self, targets: Sample) -> None:
        growth = 1 + min(self.initial_growth * 2**self.failure_count, 1.0)
        self.next_step = growth * len(targets.symbols)
        self.next_reward_count = growth * max(_count_rewards(targets), 1)
        self.failure_count += 1

    def is_due(self, targets: Sample) -> bool:
        is_longer = len(targets.symbols) >= self.next_step
        return is_longer or _count_rewards(targets) >= self.next_reward_count


def _count_rewards(targets: Sample) -> int:
    return int(np.count_nonzero(targets.rewards > 0))


class ModelSelector:
    def __init__(self, search: HypothesisSearch) -> None:
        self._search = search
        self._backoffs = {scope: Backoff(0.25) for scope in HistoryScope}
        self._backoffs[HistoryScope.EVENTS] = Backoff(0.005)
        self._failed_models: dict[HistoryScope, object] = {}

    def select_hypothesis(
        self, decomposition: RewardDecomposition, previous: Hypothesis, may_keep: bool
    ) -> Hypothesis:
        """The best hypothesis, given the decomposition under `HistoryScope.EVENTS`."""
        steps, optimistic = decomposition.steps, None
        if decomposition.is_ambiguous:
            optimistic = RewardDecomposition(steps, HistoryScope.LABELS)
            if has_consistent_states(previous.machine, optimistic.targets):
                return self._search.find_hypothesis(optimistic, previous, may_keep, None)
        best = self._try_search(decomposition, previous, may_keep)
        failure_count = self._backoffs[HistoryScope.EVENTS].failure_count
        if best is None and failure_count > steps.config.max_consecutive_failures:
            fallback = RewardDecomposition(steps, HistoryScope.FALLBACK)
            if fallback.models != decomposition.models:
                best = self._try_search(fallback, previous, may_keep)
        if best is None:
            best = replace(previous, decomposition=decomposition, minimal=False, is_stale=True)
        if optimistic is None or not self._backoffs[HistoryScope.LABELS].is_due(optimistic.targets):
            return best
        return self._compare_with_optimistic(best, optimistic, previous)

    def _try_search(
        self, decomposition: RewardDecomposition, previous: Hypothesis, may_keep: bool
    ) -> Hypothesis | None:
        """None if no machine is found within the state limit, or the retry is not yet due."""
        scope, targets = decomposition.scope, decomposition.targets
        backoff = self._backoffs[scope]
        if decomposition.models == self._failed_models.get(scope) and not backoff.is_due(targets):
            return None
        max_states = self._compute_max_states(decomposition, previous)
        try:
            hypothesis = self._search.find_hypothesis(decomposition, previous, may_keep, max_states)
        except TooManyStates:
            backoff.record_failure(targets)
            self._failed_models[scope] = decomposition.models
            return None
        backoff.failure_count = backoff.next_step = 0
        return hypothesis

    def _compare_with_optimistic(
        self, best: Hypothesis, optimistic: RewardDecomposition, previous: Hypothesis
    ) -> Hypothesis:
        """A hypothesis for `optimistic` if it is about as short as `best`, and otherwise `best`."""
        steps = optimistic.steps
        symbols = best.decomposition.find_symbols(*OutputModel)
        scorer = DescriptionLengthScorer(best.decomposition, symbols)
        max_length = scorer.score_table(best.machine.table(steps.alphabet).next)
        bonus = steps.config.exactness_bonus_nats
        max_states = min(
            (max_length + bonus) / steps.config.typical_state_nats,
            self._compute_max_states(optimistic, previous),
        )
        # Under noise on every step no hypothesis is exact.
        max_length += 0 if optimistic.baseline.std else bonus
        with suppress(TooManyStates):
            exact = self._search.find_hypothesis(optimistic, previous, False, math.ceil(max_states))
            if scorer.score_table(exact.machine.table(steps.alphabet).next) <= max_length:
                return exact
        self._backoffs[HistoryScope.LABELS].record_failure(optimistic.targets)
        return best

    def _compute_max_states(self, decomposition: RewardDecomposition, previous: Hypothesis) -> int:
        steps, advice = decomposition.steps, (*self._search.advice, *self._search.refuted)
        growth = int(steps.config.max_states_growth * math.sqrt(len(steps)))
        advised = [2 * len(dfa) for dfa in advice]
        return max(steps.config.base_max_states + growth, len(previous.machine), *advised)
