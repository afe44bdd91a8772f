"""Finds a machine for one decomposition: from advice, by exact inference, or by hill climbing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from larl.automata import ZERO_MACHINE, Dfa, RewardMachine, Sample
from larl.inference.hypothesis.advice_machines import (
    fit_advice_machines,
    has_consistent_states,
    is_compatible,
    is_consistent,
    make_advice_tables,
)
from larl.inference.hypothesis.decomposition import RewardDecomposition
from larl.inference.hypothesis.hill_climbing import run_hill_climbing
from larl.inference.hypothesis.means import estimate_outputs
from larl.inference.hypothesis.scoring import DescriptionLengthScorer, trim_table
from larl.inference.result import Inference


class MachineLearner(Protocol):
    def learn_machine(
        self,
        sample: Sample,
        advice: Sequence[Dfa],
        *,
        hints: Sequence[RewardMachine],
        max_states: int | None,
    ) -> Inference: ...


@dataclass(frozen=True)
class Hypothesis:
    """`minimal`: no smaller machine fits. `is_stale`: the machine mispredicts some targets."""

    decomposition: RewardDecomposition
    machine: RewardMachine
    minimal: bool
    is_stale: bool = False


@dataclass
class HypothesisSearch:
    """With `try_advice`, machines built from the advice are tried before any search."""

    learner: MachineLearner
    try_advice: bool
    advice: Sequence[Dfa] = ()
    refuted: Sequence[Dfa] = ()
    is_expired: Callable[[], bool] = lambda: False

    def find_hypothesis(
        self,
        decomposition: RewardDecomposition,
        previous: Hypothesis,
        may_keep: bool,
        max_states: int | None,
    ) -> Hypothesis:
        """With `may_keep`, the previous machine stays if it still fits. Raises `TooManyStates`."""
        may_keep = may_keep and decomposition.models == previous.decomposition.models
        machine, targets = previous.machine, decomposition.targets
        if decomposition.approximate_symbols:
            scorer = DescriptionLengthScorer(decomposition, decomposition.approximate_symbols)
            starts = [(machine, previous.minimal)]
            if not may_keep or scorer.score_table(machine.table(targets.alphabet).next) == math.inf:
                starts.append(self._fit_exactly(targets, machine, max_states))
            return self._fit_approximately(decomposition, scorer, starts)
        if may_keep and is_consistent(machine, targets):
            minimal = previous.minimal or len(machine) <= _compute_lower_bound(targets)
            return Hypothesis(decomposition, machine, minimal)
        return Hypothesis(decomposition, *self._fit_exactly(targets, machine, max_states))

    def _fit_exactly(
        self, targets: Sample, previous: RewardMachine, max_states: int | None
    ) -> tuple[RewardMachine, bool]:
        """A machine that is consistent with `targets`, and whether it is proved minimal."""
        if not ((abs(targets.rewards) > 0).any() or (targets.ends == 1).any()):
            return ZERO_MACHINE, True
        hints = [previous]
        if self.try_advice:
            for machine in (*fit_advice_machines(dfa, targets) for dfa in self.advice):
                if is_consistent(machine, targets) and is_compatible(
                    machine, self.advice, targets.alphabet
                ):
                    machine = machine.minimized()
                    return machine, len(machine) <= _compute_lower_bound(targets)
            for dfa in (*self.advice, *self.refuted):
                machines = fit_advice_machines(dfa, targets)
                hints.append(next(machines, None) or RewardMachine.from_dfa(dfa))
        result = self.learner.learn_machine(
            targets, self.advice, hints=hints, max_states=max_states
        )
        return result.machine, result.minimal

    def _fit_approximately(
        self,
        decomposition: RewardDecomposition,
        scorer: DescriptionLengthScorer,
        starts: Sequence[tuple[RewardMachine, bool]],
    ) -> Hypothesis:
        """`starts` holds the previous machine first, and last one that fits the exact outputs.

        Each is paired with whether it is minimal.
        """
        targets, symbols = decomposition.targets, decomposition.approximate_symbols
        alphabet, config = targets.alphabet, decomposition.steps.config
        (machine, _), (exact, is_minimal) = starts[0], starts[-1]
        weighted = [(start.table(alphabet).next, 1.0) for start, _ in starts]
        if self.try_advice:
            # The states that advice names have been described already, so they cost less.
            for advice, weight in ((self.refuted, 1.0), (self.advice, config.advice_weight)):
                tables = [*make_advice_tables(dfa, alphabet) for dfa in advice]
                weighted += [(table, weight) for table in tables]
        weighted = [(trim_table(table, targets), weight) for table, weight in weighted]
        lengths = [scorer.score_table(*pair) for pair in weighted]
        best, _ = weighted[lengths.index(min(lengths))]
        search_scorer = DescriptionLengthScorer.from_subsample(decomposition, symbols)
        improved = trim_table(run_hill_climbing(best, search_scorer, self.is_expired), targets)
        if scorer.score_table(improved) < min(lengths):
            best = improved
        estimate = estimate_outputs(best, decomposition)
        if not estimate.agrees_with(machine.table(alphabet)):
            machine = RewardMachine.from_table(estimate.table, alphabet, estimate.known)
        return Hypothesis(decomposition, machine, len(machine) == (len(exact) if is_minimal else 1))


def _compute_lower_bound(targets: Sample) -> int:
    """2 if some label has two outputs. It saves a search for a proof when advice fits."""
    return 1 if has_consistent_states(ZERO_MACHINE, targets) else 2
