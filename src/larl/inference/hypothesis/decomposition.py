"""Selects an output model for each label by minimum description length.

The selection keeps no state, so later steps can reverse it.
"""

import math
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from larl.automata import UNKNOWN, Sample
from larl.inference.hypothesis.arrays import Indices, Values, is_constant, round_differences
from larl.inference.hypothesis.baseline import BaselineReward
from larl.inference.hypothesis.coding import compute_code_lengths, select_table_entries
from larl.inference.hypothesis.output_models import (
    APPROXIMATE_MODELS,
    Candidate,
    CandidateGenerator,
    OutputModel,
)
from larl.inference.hypothesis.steps import StepTable

type ModelsBySymbol = dict[int, OutputModel]


class HistoryScope(Enum):
    """How the length of a function of history is estimated before a machine is known."""

    LABELS = auto()  # Optimistic: a table over the sequences of all labels.
    EVENTS = auto()  # A table over the sequences of nonempty labels.
    FALLBACK = auto()  # Pessimistic, after failed searches: that table costs double.


class RewardDecomposition:
    """`targets` is the non-Markovian component of the outputs, as far as it is certain.

    `reward_models` and `termination_models` omit the labels whose model is exact.
    """

    def __init__(self, steps: StepTable, scope: HistoryScope) -> None:
        self.steps, self.scope = steps, scope
        self.reward_models: ModelsBySymbol = {}
        self.termination_models: ModelsBySymbol = {}
        self._selections: set[tuple[OutputModel, bool]] = set()  # With whether scopes disagree.
        generator = CandidateGenerator(steps)
        terminations = self._decompose_terminations(generator)
        rewards = self._decompose_rewards(generator)
        is_unknown = steps.at_time_limit | steps.is_censored
        rewards[is_unknown] = terminations[is_unknown] = np.nan
        flags = np.where(np.isnan(terminations), UNKNOWN, terminations).astype(np.int8)
        self.targets = Sample(steps.alphabet, steps.symbols, rewards, flags, steps.sample.bounds)

    @property
    def models(self) -> tuple[ModelsBySymbol, ModelsBySymbol]:
        return self.reward_models, self.termination_models

    @property
    def approximate_symbols(self) -> list[int]:
        return self.find_symbols(*APPROXIMATE_MODELS)

    @property
    def is_trivial(self) -> bool:
        """Whether the targets are the observed outputs."""
        depends_on_time = self.steps.has_time_dependent_costs or self.steps.at_time_limit.any()
        return not (any(self.models) or depends_on_time)

    @property
    def has_markovian_component(self) -> bool:
        is_noisy = self.baseline.std or self.reward_models.get(0) is OutputModel.STOCHASTIC
        return bool(is_noisy or self.find_symbols(OutputModel.MARKOVIAN, OutputModel.ADDITIVE))

    @property
    def has_continuous_noise(self) -> bool:
        """Whether the rewards of some approximate label take too many values to list."""
        rewards = (self.steps.rewards[self.steps.get_indices(s)] for s in self.approximate_symbols)
        return any(len(np.unique(values)) > 20 for values in rewards)

    @property
    def is_ambiguous(self) -> bool:
        """Whether `HistoryScope.LABELS` would select another model that is worth a search.

        Once one label is Markovian in both scopes, nothing is gained by making another exact.
        """
        disputed = {model for model, scopes_disagree in self._selections if scopes_disagree}
        if (OutputModel.MARKOVIAN, False) in self._selections:
            disputed.discard(OutputModel.MARKOVIAN)
        return bool(disputed)

    def find_symbols(self, *models: OutputModel) -> list[int]:
        """The labels whose rewards or terminations have one of these models."""
        pairs = [*by_symbol.items() for by_symbol in self.models]
        return sorted({symbol for symbol, model in pairs if model in models})

    def _decompose_terminations(self, generator: CandidateGenerator) -> Values:
        targets, models = self.steps.terminations.copy(), self.termination_models
        for symbol in self.steps.find_varying_symbols(targets):
            candidates = generator.propose_terminations(symbol, models.get(0, OutputModel.EXACT))
            self._select_model(symbol, candidates, targets, models)
        return targets

    def _decompose_rewards(self, generator: CandidateGenerator) -> Values:
        steps, models = self.steps, self.reward_models
        targets, varying = steps.rewards.copy(), steps.find_varying_symbols(steps.rewards)
        if 0 in varying:
            self._select_model(0, generator.propose_unlabeled_rewards(), targets, models)
        unlabeled = models.get(0, OutputModel.EXACT)
        self.baseline = BaselineReward.from_steps(steps, unlabeled is OutputModel.STOCHASTIC)
        present = np.flatnonzero(np.bincount(steps.symbols[steps.is_used])).tolist()
        for symbol in present if self.baseline.std else sorted({*varying, *generator.time_scaled}):
            if symbol or 0 not in varying:
                candidates = generator.propose_rewards(symbol, self.baseline, unlabeled)
                self._select_model(symbol, candidates, targets, models)
        if self.has_markovian_component and not self.baseline.std:
            for symbol in present:
                if models.get(symbol) in (OutputModel.MARKOVIAN, OutputModel.ADDITIVE):
                    continue
                indices = steps.get_indices(symbol)
                if offset := self.baseline.find_offset(targets[indices]):
                    targets[indices] = round_differences(targets[indices] - offset)
        return targets

    def _select_model(
        self, symbol: int, candidates: Iterable[Candidate], targets: Values, models: ModelsBySymbol
    ) -> None:
        """Write the shortest candidate into `targets` and `models`."""
        indices, candidates = self.steps.get_indices(symbol), list(candidates)
        best = self._find_shortest(candidates, indices, self.scope, models)
        targets[indices] = best.targets
        if best.model is not OutputModel.EXACT:
            optimistic = self._find_shortest(candidates, indices, HistoryScope.LABELS, models)
            self._selections.add((best.model, optimistic is not best))
            models[symbol] = best.model

    def _find_shortest(
        self,
        candidates: list[Candidate],
        indices: Indices,
        scope: HistoryScope,
        models: ModelsBySymbol,
    ) -> Candidate:
        best, shortest = candidates[-1], math.inf
        for candidate in candidates:
            is_allowed = scope is HistoryScope.LABELS or not candidate.is_tentative
            length = candidate.length if is_allowed else math.inf
            if length < shortest and not is_constant(candidate.targets):
                length += self._compute_history_length(candidate.targets, indices, scope, models)
            if length < shortest:
                best, shortest = candidate, length
        return best

    def _compute_history_length(
        self, targets: Values, indices: Indices, scope: HistoryScope, models: ModelsBySymbol
    ) -> float:
        """The nats of `targets` as a function of history; infinite if they are not one."""
        steps, is_optimistic = self.steps, scope is HistoryScope.LABELS
        histories = steps.label_histories if is_optimistic else steps.event_histories
        if (entries := select_table_entries(targets, histories[indices])) is None:
            return math.inf
        # An observation that encodes progress must not make the machine look longer.
        by_transition = select_table_entries(targets, steps.transitions[indices])
        if by_transition is not None:
            entries = min(entries, by_transition, key=len)
        # Rewards are coded given the termination flag, which the machine predicts anyway.
        is_terminal = (steps.terminations[indices[entries]] == 1) & (models is self.reward_models)
        parts = [
            compute_code_lengths(targets[entries[mask]]) for mask in (is_terminal, ~is_terminal)
        ]
        length = steps.config.output_nats * (sum(part.distinct_count for part in parts) - 1)
        if not is_optimistic and parts[0].distinct_count > 1 and parts[1].distinct_count:
            length += steps.config.terminal_output_nats
        weight = 2 if scope is HistoryScope.FALLBACK else 1
        return length + weight * sum(part.partition for part in parts)
