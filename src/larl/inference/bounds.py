"""The state that the searches share: the best machines so far, and a proved lower bound."""

import sys
from typing import Protocol

import numpy as np

from larl.automata import MachineTable, RewardMachine
from larl.automata.tables import make_self_loops
from larl.inference.candidate import Candidate
from larl.inference.fallback import build_fallback_machine
from larl.inference.generalization import generalize_candidate, synthesize_guards
from larl.inference.problem import Problem


class MachineSearch(Protocol):
    """A resumable search that submits its candidates and proofs to a `SearchBounds`."""

    def is_applicable(self) -> bool:
        """Whether another slice could improve the bounds."""

    def run_slice(self, work_budget: int) -> None:
        """Continue for about `work_budget` milliseconds' worth of counted operations."""


class SearchBounds:
    """`smallest` has the fewest states; `symbolic` is the shortest candidate that has guards."""

    def __init__(self, problem: Problem, max_states: int = sys.maxsize) -> None:
        self.problem = problem
        self.max_states = max_states
        self.smallest: Candidate | None = None
        self.symbolic: Candidate | None = None
        self._shortest: Candidate | None = None
        self.lower_bound = problem.compute_advice_bound()
        one_state = make_self_loops(1, len(problem.alphabet))
        if problem.fit_outputs(one_state, ()) is not None:
            self.submit_candidate(problem.check_transitions(one_state))
        elif not problem.max_outliers:
            self.raise_lower_bound(2)

    @property
    def best(self) -> Candidate | None:
        """A machine that is proved minimal, or else the one with the shortest description."""
        smallest, symbolic = self.smallest, self.symbolic
        if not self.problem.has_large_alphabet:
            return smallest if self.is_minimal else self._shortest
        if smallest and symbolic and smallest.machine is None:
            # A table may have few states only because it lists the labels.
            literal_count = self.problem.config.literals_per_label * smallest.literal_count
            return smallest if literal_count < symbolic.literal_count else symbolic
        return smallest

    @property
    def max_useful_states(self) -> int:
        """The largest size that would improve the upper bound."""
        return self.max_states if self.smallest is None else len(self.smallest) - 1

    @property
    def is_minimal(self) -> bool:
        return self.smallest is not None and len(self.smallest) <= self.lower_bound

    @property
    def is_solved(self) -> bool:
        """Whether neither a proof nor shorter guards remain to be searched for."""
        return self.is_minimal and not self.problem.has_large_alphabet

    def raise_lower_bound(self, state_count: int) -> None:
        """Record a proof that every consistent machine has at least `state_count` states."""
        self.lower_bound = max(self.lower_bound, state_count)

    def submit_candidate(self, candidate: Candidate | None) -> bool:
        """False if `candidate` is None or has more than `max_states` states."""
        if candidate is None or len(candidate) > self.max_states:
            return False
        if self.smallest is None or self._shortest is None:
            self.smallest = self._shortest = candidate
        else:
            self.smallest = min(self.smallest, candidate, key=self._rank_by_size)
            self._shortest = min(self._shortest, candidate, key=self._rank_by_length)
        if candidate.machine is not None:
            self.symbolic = min(self.symbolic or candidate, candidate, key=_rank_by_literals)
        return True

    def _rank_by_size(self, candidate: Candidate) -> tuple[float, ...]:
        return len(candidate), len(candidate.outliers), *self._rank_by_length(candidate)

    def _rank_by_length(self, candidate: Candidate) -> tuple[float, ...]:
        length = 0.0 if self.problem.has_large_alphabet else candidate.description_length
        length += self.problem.config.outlier_cost * len(candidate.outliers)
        return round(length, 6), candidate.literal_count, candidate.machine is None

    def submit_machine(self, machine: RewardMachine) -> bool:
        """Submit the machine with its guards or, if that is inconsistent, its transitions."""
        table = self.problem.tabulate_machine(machine)
        candidate = self.problem.check_table(table, machine)
        return self.submit_candidate(candidate) or self.submit_table(table)

    def submit_table(self, table: MachineTable) -> bool:
        """Submit the transitions with fitted outputs, composed with any advice they violate."""
        problem = self.problem
        mispredicted = problem.find_outliers(table) if problem.max_outliers else ()
        outliers = mispredicted if len(mispredicted) <= problem.max_outliers else ()
        fit = problem.fit_outputs(table.next, outliers)
        return fit is not None and (
            self._submit_outputs(table, outliers)
            or self._submit_outputs(problem.compose_with_advice(fit.table), outliers)
        )

    def _submit_outputs(self, table: MachineTable, outliers: tuple[int, ...]) -> bool:
        refitted = self.problem.check_transitions(table.next, outliers)
        return self.submit_candidate(refitted or self.problem.check_table(table))

    def submit_fallback(self) -> None:
        """Submit a machine that is consistent by construction, however large."""
        problem = self.problem
        outliers = tuple(np.flatnonzero(~problem.consistent).tolist())
        sample = problem.exclude_episodes(outliers)
        next_state = build_fallback_machine(sample, problem.find_nondefault_steps(sample))
        fit = problem.fit_outputs(next_state, outliers)
        assert fit is not None
        self.submit_table(fit.table)

    def build_result(self, prefer_short: bool = False) -> tuple[RewardMachine, tuple[int, ...]]:
        """The best machine and its outliers. `prefer_short` counts literals as well as states."""
        problem, best = self.problem, self.best
        assert best is not None
        best = generalize_candidate(problem, best)
        if prefer_short and not problem.has_large_alphabet:
            best = min(self.symbolic or best, best, key=_rank_by_literals)
        machine = best.machine or synthesize_guards(problem, best)
        may_shrink = self.lower_bound < len(machine) <= problem.config.max_minimized_states
        if may_shrink and not (best.machine or problem.has_large_alphabet):
            machine = machine.minimized()
        return machine, best.outliers and problem.find_outliers(problem.tabulate_machine(machine))


def _rank_by_literals(candidate: Candidate) -> tuple[int, int]:
    return len(candidate.outliers), len(candidate) + candidate.literal_count
