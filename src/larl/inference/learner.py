"""Inference inside training: called on each counterexample, and budgeted by work, not by time."""

import sys
from collections.abc import Sequence

import numpy as np

from larl.arguments import require_choice
from larl.automata import Dfa, RewardMachine, Sample
from larl.inference.bounds import SearchBounds
from larl.inference.budgets import WorkBudget
from larl.inference.compatibility import partition_advice
from larl.inference.config import TRAINING_CONFIG, InferenceConfig
from larl.inference.problem import Problem
from larl.inference.result import Inference, TooManyStates
from larl.inference.sat.search import SatSearch
from larl.inference.scheduler import SearchScheduler

METHODS = ("auto", "paper")


class Learner:
    """Finds a machine for a sample that grows from call to call.

    With "auto" that is at first the machine with the shortest description. With "paper" it is a
    minimal one, by SAT, unless the solver exceeds its budget. The work allowed for a proof grows
    without limit, so with endless counterexamples all but finitely many machines are minimal.
    """

    def __init__(
        self, method: str = "auto", seed: int = 0, config: InferenceConfig = TRAINING_CONFIG
    ) -> None:
        self._method = require_choice("inference method", method, METHODS)
        self._rng, self._config = np.random.default_rng(seed), config
        self._call_count = 0
        self._previous: RewardMachine | None = None
        self._sat: SatSearch | None = None

    def learn_machine(
        self,
        sample: Sample,
        advice: Sequence[Dfa] = (),
        hints: Sequence[RewardMachine] = (),
        max_states: int | None = None,
    ) -> Inference:
        """A machine consistent with the sample and with the advice that it does not refute.

        Machines near `hints` are preferred. Raises `Contradiction` if no machine is consistent,
        and `TooManyStates` if none is found within `max_states`.
        """
        kept, refuted = partition_advice(sample, advice)
        bounds = SearchBounds(Problem(sample, kept, config=self._config), max_states or sys.maxsize)
        self._call_count += 1
        excess_calls = max(self._call_count - self._config.budget.calls_before_minimizing, 0)
        if self._method == "paper":
            self._run_sat(bounds)
        if self._method == "auto" or bounds.smallest is None:
            hints = [hint for hint in hints if hint != self._previous and self._method == "auto"]
            starts = [self._previous] if self._previous else []
            proof_work = excess_calls and 4 + excess_calls**2 // 50
            budget = WorkBudget(self._config.budget, proof_work, len(self._previous or ()))
            SearchScheduler(bounds, self._rng, hints, starts).run_searches(budget)
        if bounds.smallest is None and not max_states:
            bounds.submit_fallback()
        if bounds.smallest is None:
            raise TooManyStates(
                f"No consistent machine was found with max_states={max_states} or fewer states."
            )
        self._previous = bounds.build_result(self._method == "auto" and not excess_calls)[0]
        return Inference(self._previous, bounds.lower_bound, refuted)

    def _run_sat(self, bounds: SearchBounds) -> None:
        """The paper's loop over sizes. The solver is reused while the sample only grows."""
        sat, self._sat = self._sat, None  # An interrupted solver must not be used again.
        if sat is not None and bounds.problem.is_extension_of(sat.bounds.problem):
            sat.extend_problem(bounds)
        else:
            sat = SatSearch(bounds)
        sat.run_slice(self._config.budget.paper_work + self._call_count**2)
        bounds.problem.copy_sample()
        self._sat = sat
