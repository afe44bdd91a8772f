"""Weighted round-robin scheduling of the searches, under an injected budget."""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from larl.automata import RewardMachine
from larl.inference.annealing.search import AnnealingSearch
from larl.inference.bounds import MachineSearch, SearchBounds
from larl.inference.candidate import Candidate
from larl.inference.em.search import EmSearch
from larl.inference.merging.search import BeamMerging, MergingProver
from larl.inference.sat.search import SatSearch
from larl.inference.subsequence.chains import ChainLearner
from larl.inference.subsequence.search import SubsequenceSearch
from larl.tiered_jit import CompilationPendingError

type Slices = Iterator[tuple[MachineSearch, int]]


class Progress(NamedTuple):
    proof_ratio: float  # the estimated work of a minimality proof, over its work so far
    is_merging_leading: bool
    is_improving: bool  # whether a wider beam is likely to find a shorter machine


class Budget(Protocol):
    def is_exhausted(self, bounds: SearchBounds, progress: Progress) -> bool:
        """Whether the scheduler should stop."""

    def allocate_work(self, requested: int) -> int:
        """Record one slice, and return the work that it may use: from 1 to `requested`."""


class SearchScheduler:
    """The subsequence search repairs the `hints`, and merging the `guide`.

    Local search begins at the `starts`.
    """

    def __init__(
        self,
        bounds: SearchBounds,
        rng: np.random.Generator,
        hints: Sequence[RewardMachine] = (),
        starts: Sequence[RewardMachine] = (),
        guide: Candidate | None = None,
    ) -> None:
        self._bounds, self._rng, self._hints, self._guide = bounds, rng, hints, guide
        self._problem = problem = bounds.problem
        advised = [RewardMachine.from_dfa(d, ends=problem.has_terminations) for d in problem.advice]
        self._starts = [*starts, *reversed(hints), *advised]
        self._prover, self._sat = MergingProver(bounds), SatSearch(bounds)
        self._is_dense = problem.is_dense and bool(problem.config.schedule.dense_beam)
        self._slice_count = 0
        self._beam = BeamMerging(bounds)
        self.annealing = AnnealingSearch(bounds, self._starts[:2], rng)

    def run_searches(self, budget: Budget, method: str = "auto") -> None:
        if self._bounds.is_solved:
            return
        slices = self._schedule_sat() if method == "paper" else self._schedule_portfolio()
        for search, requested in slices:
            if requested and search.is_applicable():
                self._slice_count += 1
                try:
                    search.run_slice(budget.allocate_work(requested))
                except CompilationPendingError:
                    time.sleep(self._problem.config.budget.compilation_poll_seconds)
            if budget.is_exhausted(self._bounds, self._estimate_progress(method)):
                return

    def _schedule_sat(self) -> Slices:
        """The paper's method. Merging supplies a result in case the solver times out."""
        while True:
            yield self._sat, 20
            yield self._beam, 2 * (self._sat.size > 3 and self._bounds.smallest is None)

    def _schedule_portfolio(self) -> Slices:
        bounds, problem, weights = self._bounds, self._problem, self._problem.config.schedule
        repair = BeamMerging(bounds, self._guide)
        while self._guide and weights.dense_beam and repair.is_applicable():
            yield repair, weights.dense_beam
        if problem.has_many_short_episodes:
            yield self._prover, weights.initial_merging
        shared = bounds, self._hints, self.annealing
        yield SubsequenceSearch(ChainLearner.find_conjunction, *shared), weights.conjunction
        if not problem.max_outliers:
            yield SubsequenceSearch(ChainLearner.find_disjunction, *shared), weights.disjunction
        for machine in self._starts:
            bounds.submit_machine(machine)
        yield self._prover, 6 * weights.merging
        em = EmSearch(bounds, self._starts[:1], self._rng, self.annealing)
        for round_index in itertools.count():
            slice_count, scale = self._slice_count, min(2**round_index, weights.max_scale)
            yield from self._schedule_merging(scale)
            # On dense samples the other searches get little while merging makes progress. EM needs
            # little data per transition, which helps where a few states have many symbols.
            has_few_states = bounds.lower_bound < len(problem.symbols)
            is_em_suited = has_few_states and not self._beam.is_improving
            em_scale = scale if is_em_suited or not self._is_dense else 1
            if self._is_dense and (self._prover.is_leading or self._beam.is_improving):
                scale, sat_work = 1, 0
            else:
                sat_leads = bounds.smallest and not self._prover.is_leading
                sat_work = weights.leading_sat if sat_leads else weights.sat
            # Merging ignores the advice, so once it has finished only SAT can raise the bound.
            yield self._sat, scale * max(sat_work, 4 * (not self._prover.is_applicable()))
            yield self.annealing, scale * weights.annealing
            if round_index >= weights.em_first_round:
                yield em, em_scale * weights.em
                if self._slice_count == slice_count:
                    return  # The configuration has disabled every search that could continue.

    def _schedule_merging(self, scale: int) -> Slices:
        """The beam has priority while it improves, or if the machine is too large to prove."""
        config, leads = self._problem.config, self._prover.is_leading
        weights = config.schedule
        is_provable = self._bounds.lower_bound <= config.budget.max_proved_states
        is_proving = leads and not (self._is_dense and (self._beam.is_improving or not is_provable))
        beam_work = weights.dense_beam if self._is_dense else weights.beam
        prover_work = weights.leading_merging if leads else weights.merging
        yield self._beam, beam_work * (max(scale // 4, 1) if is_proving else scale)
        if not is_proving:
            prover_work = min(prover_work, max(prover_work // 4, weights.merging))
        yield self._prover, scale * prover_work

    def _estimate_progress(self, method: str) -> Progress:
        bounds, size = self._bounds, len(self._bounds.smallest or ())
        leads = method == "auto" and self._prover.is_leading
        sat_ratio = self._sat.effort.estimate_ratio(size - bounds.lower_bound)
        is_tabular = method == "auto" and bounds.best is not None and bounds.best.machine is None
        is_improving = is_tabular and self._is_dense and self._beam.is_improving
        return Progress(
            self._prover.estimate_ratio(size) if leads else sat_ratio, leads, is_improving
        )
