"""Inference from a sample with noisy rewards or wrong episodes, by minimum description length."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from larl.automata import ZERO_MACHINE, Dfa, RewardMachine, Sample, compute_machine_states
from larl.inference.hypothesis.advice_machines import is_compatible
from larl.inference.hypothesis.coding import compute_code_lengths
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.decomposition import HistoryScope, RewardDecomposition
from larl.inference.hypothesis.means import round_means
from larl.inference.hypothesis.output_models import OutputModel
from larl.inference.hypothesis.scoring import DescriptionLengthScorer, compute_machine_length
from larl.inference.hypothesis.search import Hypothesis, HypothesisSearch
from larl.inference.hypothesis.steps import StepTable
from larl.inference.result import Contradiction, Inference

# Exact inference, given a sample, the maximum number of outliers and a fraction of the timeout.
type Solver = Callable[[Sample, int, float], Inference]


def infer_with_noise(
    sample: Sample,
    solve: Solver,
    advice: Sequence[Dfa] = (),
    is_expired: Callable[[], bool] = lambda: False,
) -> Inference:
    """The shortest of: an exact machine, one with outlier episodes, and one with mean rewards."""
    if not len(sample.symbols):
        return solve(sample, 0, 1.0)
    # A log has no states, so all steps share one transition and no output is Markovian.
    steps = StepTable(sample, np.zeros(len(sample.symbols), np.int64), HypothesisConfig())
    strict = RewardDecomposition(steps, HistoryScope.EVENTS)
    fallback = RewardDecomposition(steps, HistoryScope.FALLBACK)
    scorer = DescriptionLengthScorer(fallback, fallback.find_symbols(*OutputModel))
    best, shortest = None, math.inf
    if not strict.has_continuous_noise:
        best, shortest = _search_outlier_counts(steps, solve)
    decompositions = [strict] if strict.models == fallback.models else [strict, fallback]
    if strict.baseline.std and strict.is_ambiguous:
        decompositions.append(RewardDecomposition(steps, HistoryScope.LABELS))
    for decomposition in decompositions:
        if best is None or decomposition.approximate_symbols:
            learner = _SolverLearner(
                solve, (0.8 if strict.has_continuous_noise else 0.2) / len(decompositions)
            )
            result = _fit_means(decomposition, HypothesisSearch(learner, True, advice), is_expired)
            length = scorer.score_table(result.machine.table(sample.alphabet).next)
            length += steps.config.exactness_bonus_nats + steps.config.stochastic_nats
            if best is None or length < shortest:
                best, shortest = result, length
    assert best is not None
    return best


@dataclass
class _SolverLearner:
    solve: Solver
    time_fraction: float

    def learn_machine(self, sample: Sample, advice: Sequence[Dfa], **_: object) -> Inference:
        return self.solve(sample, 0, self.time_fraction)


def _search_outlier_counts(steps: StepTable, solve: Solver) -> tuple[Inference | None, float]:
    """Narrow the maximum number of outliers: too few make the machine long, too many underfit."""
    best, shortest = None, math.inf
    with suppress(Contradiction):
        best = solve(steps.sample, 0, 0.3)
        shortest = sum(_compute_lengths(best, steps))
    low, high = 0, len(steps.sample) // 4
    max_outliers = high
    for _ in range(5):
        if low >= high:
            break
        machine_length = math.inf
        with suppress(Contradiction):
            result = solve(steps.sample, max_outliers, 0.1)
            machine_length, outlier_length = _compute_lengths(result, steps)
            # As in training, an exact machine has a bonus, so that a rare reward is no outlier.
            outlier_length += steps.config.exactness_bonus_nats * bool(result.outliers)
            if machine_length + outlier_length < shortest:
                best, shortest = result, machine_length + outlier_length
        if machine_length > shortest or machine_length == math.inf:
            low, max_outliers = max_outliers, high
        else:
            high = len(result.outliers) - 1
            max_outliers = high - (high - low) // 3
    return best, shortest


def _compute_lengths(result: Inference, steps: StepTable) -> tuple[float, float]:
    """The nats of the machine with its outputs, and of the outliers with their first wrong step."""
    sample, table = steps.sample, result.machine.table(steps.alphabet)
    known = np.zeros(table.next.shape, np.bool_)
    known[compute_machine_states(table.next, sample), sample.symbols] = True
    edge_count = np.count_nonzero(known & (table.next != np.arange(len(known))[:, None]))
    length = float(compute_machine_length(len(known), edge_count, known.shape[1], steps.config))
    length += compute_code_lengths(table.reward[known]).partition
    is_outlier = np.isin(np.arange(len(sample)), result.outliers).astype(np.float64)
    outputs_per_episode = max(np.count_nonzero(~np.isnan(sample.rewards)) / len(sample), 1)
    outlier_length = compute_code_lengths(is_outlier).partition
    return length, outlier_length + len(result.outliers) * math.log(outputs_per_episode)


def _fit_means(
    decomposition: RewardDecomposition, search: HypothesisSearch, is_expired: Callable[[], bool]
) -> Inference:
    search.is_expired = is_expired
    start = Hypothesis(decomposition, ZERO_MACHINE, minimal=True)
    hypothesis = search.find_hypothesis(decomposition, start, False, None)
    machine = _add_baseline(hypothesis.machine, decomposition)
    alphabet = decomposition.steps.alphabet
    refuted = tuple(dfa for dfa in search.advice if not is_compatible(machine, [dfa], alphabet))
    return Inference(machine, len(machine) if hypothesis.minimal else 1, refuted)


def _add_baseline(machine: RewardMachine, decomposition: RewardDecomposition) -> RewardMachine:
    """Training leaves the mean of a noisy baseline to the world model; here the machine has it."""
    steps = decomposition.steps
    if not decomposition.baseline.std:
        return machine
    table = machine.table(steps.alphabet)
    cells = compute_machine_states(table.next, steps.sample), steps.symbols
    noisy = list(decomposition.reward_models)
    residuals = (steps.rewards - table.reward[cells])[np.isin(steps.symbols, noisy)]
    residuals = residuals[~np.isnan(residuals)]
    if residuals.sum() ** 2 <= steps.config.distinct_z**2 * len(residuals) * residuals.var():
        return machine
    table.reward[:, noisy] = round_means(table.reward[:, noisy] + residuals.mean())
    known = np.zeros(table.next.shape, np.bool_)
    known[cells] = True
    return RewardMachine.from_table(table, steps.alphabet, known)
