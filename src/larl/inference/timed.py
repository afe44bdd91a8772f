"""Inference under a timeout: a search that holds episodes out, then if needed one on them all."""

import time
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from larl.automata import RewardMachine, Sample, first_mismatches
from larl.inference.bounds import SearchBounds
from larl.inference.budgets import TimeBudget
from larl.inference.candidate import Candidate
from larl.inference.problem import Problem
from larl.inference.projection import project_problem
from larl.inference.result import Inference
from larl.inference.scheduler import SearchScheduler
from larl.inference.subsampling import take_prefixes


@dataclass
class TimedInference:
    """Solves one problem. The first search leaves `_starts` or a `_guide` for the second."""

    method: str
    timeout: float
    rng: np.random.Generator
    _starts: list[RewardMachine] = field(default_factory=list)
    _guide: Candidate | None = None

    def solve_problem(self, problem: Problem) -> Inference:
        config, bounds = problem.config.budget, SearchBounds(problem)
        deadline = time.perf_counter() + self.timeout * (1 - config.reserved_fraction)
        budget = TimeBudget(config, self.timeout, deadline)
        episode_count, accuracy = len(problem.lengths), None
        count = int(config.held_out_fraction * episode_count)
        if count >= config.min_held_out_episodes:
            held_out = tuple(self.rng.choice(episode_count, count, replace=False).tolist())
            accuracy, result = self._validate_search(bounds, held_out, budget)
            if result:
                return replace(result, held_out_accuracy=accuracy, held_out_count=count)
        holder, timed_out = self._run_searches(bounds, budget)
        if holder.best is None:
            holder.submit_fallback()
        machine, outliers = holder.build_result()
        timed_out &= len(machine) > bounds.lower_bound
        count *= accuracy is not None
        return Inference(machine, bounds.lower_bound, (), outliers, timed_out, accuracy, count)

    def _validate_search(
        self, bounds: SearchBounds, held_out: tuple[int, ...], final_budget: TimeBudget
    ) -> tuple[float | None, Inference | None]:
        """The accuracy of a search without `held_out`, and its result if that needs no revision.

        What it has found is passed on to `bounds` and `final_budget`.
        """
        problem, config, now = bounds.problem, bounds.problem.config.budget, time.perf_counter()
        reduced = SearchBounds(problem.replace_sample(problem.exclude_episodes(held_out)))
        budget = replace(
            final_budget,
            deadline=min(now + config.validation_fraction * self.timeout, final_budget.deadline),
            proof_deadline=now + config.validation_proof_fraction * self.timeout,
        )
        if problem.is_dense and not problem.has_large_alphabet:
            test = take_prefixes(problem.sample, problem.lengths, np.array(held_out))
            budget.is_validated = partial(_is_validated, problem, test)
        holder, timed_out = self._run_searches(reduced, budget)
        # A terminating edge is one more way to follow the advice, so it can lower the bound.
        if reduced.problem.has_terminations == problem.has_terminations:
            bounds.raise_lower_bound(reduced.lower_bound)
        if (best := holder.best) is None:
            return None, None
        machine = holder.build_result()[0]
        table = problem.tabulate_machine(machine)
        outliers = problem.find_outliers(table)
        accuracy = 1 - len(set(held_out).intersection(outliers)) / len(held_out)
        is_final = not timed_out and bounds.lower_bound >= reduced.lower_bound
        if is_final and len(outliers) <= problem.max_outliers and problem.is_compatible(table):
            return accuracy, Inference(machine, bounds.lower_bound, (), outliers)
        if best.machine:
            self._starts.append(machine)
        elif not bounds.submit_table(table) and not problem.has_large_alphabet:
            self._guide = best
        if budget.is_validated(best):
            final_budget.is_validated = lambda _: True
            if is_final and not reduced.is_solved:
                final_budget.target_length = config.max_repair_growth * best.description_length
        return accuracy, None

    def _run_searches(self, bounds: SearchBounds, budget: TimeBudget) -> tuple[SearchBounds, bool]:
        """The bounds that hold the best machine, and whether the search timed out.

        With a large alphabet, half of the time may go to a projection of the problem.
        """
        problem = bounds.problem
        may_project = problem.has_large_alphabet and self.method == "auto"
        budget = replace(budget, tabular_fraction=0.5 if may_project else 1.0)
        scheduler = SearchScheduler(bounds, self.rng, starts=self._starts, guide=self._guide)
        scheduler.run_searches(budget, self.method)
        if problem.has_large_alphabet and budget.timed_out and not bounds.symbolic:
            projected = SearchBounds(project_problem(problem, scheduler.annealing.count_mentions()))
            budget = replace(budget, tabular_fraction=1.0)
            SearchScheduler(projected, self.rng).run_searches(budget, self.method)
            best, projected_best = bounds.best, projected.best
            if not best or (projected_best and projected_best.literal_count < best.literal_count):
                bounds = projected
        return bounds, budget.timed_out


def _is_validated(problem: Problem, test: Sample, candidate: Candidate) -> bool:
    """Whether it mispredicts far fewer episodes than a machine with only the default output."""
    nondefault_steps = np.flatnonzero(problem.find_nondefault_steps(test))
    baseline_count = len(np.unique(test.find_episodes(nondefault_steps)))
    error_count = int((first_mismatches(candidate.table, test, problem.tolerance) >= 0).sum())
    config = problem.config.budget
    has_enough_episodes = baseline_count >= config.min_validation_episodes
    return has_enough_episodes and error_count <= config.max_relative_error * baseline_count
