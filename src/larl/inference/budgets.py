"""When the scheduler stops: by time in `infer`, and by work in training, so that a seed repeats."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from larl.automata import compute_machine_states
from larl.inference.bounds import SearchBounds
from larl.inference.candidate import Candidate
from larl.inference.config import BudgetConfig
from larl.inference.problem import Problem
from larl.inference.scheduler import Progress
from larl.inference.subsampling import limit_steps, take_prefixes


@dataclass
class WorkBudget:
    """Stops early at a short symbolic machine, but only after `proof_work` if it is unproved."""

    config: BudgetConfig
    proof_work: int
    previous_size: int
    spent: int = 0
    has_chains: bool = False

    def allocate_work(self, requested: int) -> int:
        self.spent += requested
        return requested

    def is_exhausted(self, bounds: SearchBounds, progress: Progress) -> bool:
        best, config = bounds.best, self.config
        if bounds.lower_bound > bounds.max_states:
            return True
        # The first slice searches for conjunctions of chains, which need no refinement.
        self.has_chains |= self.spent == 1 and bool(bounds.symbolic or len(best or ()) > 1)
        if self.spent < self.proof_work and not bounds.is_minimal:
            return False
        # A minimal machine with more literals than a chain may still overfit a small sample.
        if self.has_chains or (best and bounds.is_solved and best.literal_count <= len(best) + 1):
            return True
        # One counterexample seldom needs more states, and the next may never come to remove them.
        has_grown = len(best or ()) > max(self.previous_size, bounds.lower_bound)
        is_plausible = bounds.symbolic and not (has_grown and bounds.problem.advice)
        return self.spent >= (config.min_work if is_plausible else config.max_work)


@dataclass
class TimeBudget:
    """Stops at a proof, by early stopping, or when `time.perf_counter` reaches `deadline`.

    Early stopping scales with `timeout`. A search that only the exact prover continues ends at
    `proof_deadline`. Without a symbolic candidate, only `tabular_fraction` of the time is used.
    `is_validated` tests a candidate on held-out episodes, and a description of `target_length` nats
    or fewer ends the search.
    """

    config: BudgetConfig
    timeout: float
    deadline: float
    proof_deadline: float = math.inf
    tabular_fraction: float = 1.0
    is_validated: Callable[[Candidate], bool] = lambda _: False
    target_length: float = 0.0

    def __post_init__(self) -> None:
        self.timed_out = self._is_validated = False
        self._start, self._slice_count = time.perf_counter(), 0
        self._duration = self.deadline - self._start
        self._best: Candidate | None = None
        self._found_at = self._compression = self._next_check = 0.0

    def allocate_work(self, requested: int) -> int:
        self._slice_count += 1
        if self._slice_count <= self.config.min_slices:
            return requested
        elapsed = time.perf_counter() - self._start
        stop = (
            min(self._duration, self._next_check) if elapsed < self._next_check else self._duration
        )
        return math.ceil(min(requested, max(1000 * (stop - elapsed), 1)))

    def is_exhausted(self, bounds: SearchBounds, progress: Progress) -> bool:
        elapsed, config = time.perf_counter() - self._start, self.config
        if bounds.is_solved:
            return True
        if bounds.best and bounds.best is not self._best:
            self._best, self._found_at = bounds.best, elapsed
            self._compression = max(_compute_compression_ratio(bounds.problem, bounds.best), 1.0)
            self._is_validated = not bounds.best.machine and self.is_validated(bounds.best)
            if self.target_length and bounds.best.description_length <= self.target_length:
                return True
        if (
            self._best
            and (self._is_validated or self._slice_count >= config.min_slices_to_stop)
            and not progress.is_improving
        ):
            if self._should_stop_early(bounds, elapsed, progress.proof_ratio):
                return True
            self.timed_out = (
                progress.is_merging_leading and time.perf_counter() >= self.proof_deadline
            )
        if bounds.symbolic:
            self.timed_out |= elapsed >= self._duration
        elif self._slice_count >= config.min_slices:
            self.timed_out |= elapsed >= self._duration * self.tabular_fraction
        return self.timed_out

    def _should_stop_early(self, bounds: SearchBounds, elapsed: float, proof_ratio: float) -> bool:
        """Whether the best machine has not changed for long enough, and its proof is infeasible.

        The wait is shorter the better it compresses the sample and the nearer the bounds are.
        """
        config, size = self.config, len(self._best or ())
        scale = min(self.timeout, config.max_time_scale)
        gap = 1.0 if bounds.is_minimal else 1 - bounds.lower_bound / size
        wait = gap * (self._compression / config.overfit_compression) ** -5
        wait = max(self._found_at / 2, scale * max(wait, config.min_wait_fraction))
        wait *= not self._is_validated
        self._next_check = self._found_at + wait
        proof_value = 6 / self._compression * min(config.max_proved_states / size, 1) ** 4
        is_feasible = elapsed * proof_ratio <= scale * max(proof_value, config.min_proof_fraction)
        return elapsed >= self._next_check and (bounds.is_minimal or not is_feasible)


def _compute_compression_ratio(problem: Problem, candidate: Candidate) -> float:
    """The information in the state-dependent outputs, over the machine's description length."""
    order = np.arange(len(problem.lengths))
    lengths = limit_steps(problem.lengths, order, problem.config.max_statistics_steps)
    sample, table = take_prefixes(problem.sample, lengths), candidate.table
    outputs = table.reward + 1j * table.ends
    varies = (outputs != outputs[0]).any(axis=0)
    steps = (varies | (problem.has_large_alphabet and len(candidate) == 1))[sample.symbols]
    cells = compute_machine_states(table.next, sample)[steps], sample.symbols[steps]
    counts = np.unique(outputs[cells], return_counts=True)[1]
    information = float(counts @ np.log(counts.sum() / counts))
    if not information:
        return math.inf if len(candidate) == 1 else 1.0
    if not problem.has_large_alphabet:
        return information / max(candidate.description_length, 1.0)
    literal_cost = math.log(len(candidate) * len(problem.propositions.names) + 2) / 2
    return information / max(candidate.literal_count, 1) / literal_cost
