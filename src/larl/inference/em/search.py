"""EM with random restarts. Results are made deterministic, reduced, and refined by annealing."""

from collections.abc import Sequence
from functools import cached_property
from itertools import cycle, permutations

import numpy as np

from larl.automata import ZERO_MACHINE, MachineTable, RewardMachine, Sample, compute_machine_states
from larl.automata.tables import restrict_transitions
from larl.inference.annealing.search import AnnealingSearch
from larl.inference.bounds import SearchBounds
from larl.inference.em.machine import Events, ProbabilisticMachine
from larl.inference.fitting import Fit, find_visited_cells
from larl.inference.problem import Problem
from larl.inference.subsampling import limit_steps, take_prefixes


class EmSearch:
    """The first restarts are initialized near `starts`."""

    def __init__(
        self,
        bounds: SearchBounds,
        starts: Sequence[RewardMachine],
        rng: np.random.Generator,
        annealing: AnnealingSearch,
    ) -> None:
        self._bounds, self._problem = bounds, bounds.problem
        self._rng, self._annealing, self._config = rng, annealing, bounds.problem.config.em
        self._starts = [start for start in starts if len(start) <= self._config.warm_start_size]
        self._sizes = cycle(self._config.restart_sizes)
        self._machine: ProbabilisticMachine | None = None
        self._evaluations_left, self._min_error_count = 0, np.inf

    def is_applicable(self) -> bool:
        problem, symbolic, config = self._problem, self._bounds.symbolic, self._config
        return (
            max(len(problem.alphabet), len(problem.levels)) <= config.max_symbols
            and not problem.has_large_alphabet
            and (symbolic is None or len(symbolic) > config.max_plausible_states)
            and len(self._events.symbols) > 0
        )

    def run_slice(self, work_budget: int) -> None:
        table = self._fit_machine(work_budget * self._config.events_per_work)
        visited = find_visited_cells(table.next, self._sample)
        table, visited = _remove_unvisited_states(Fit(table, visited))
        self._annealing.add_start(RewardMachine.from_table(table, self._problem.alphabet, visited))
        self._annealing.run_slice(1 + work_budget // 5)

    @cached_property
    def _sample(self) -> Sample:
        problem, config = self._problem, self._config
        lengths = np.minimum(problem.lengths * problem.consistent, config.max_episode_steps)
        lengths = limit_steps(lengths, self._rng.permutation(len(lengths)), config.max_steps)
        return take_prefixes(problem.sample, lengths)

    @cached_property
    def _events(self) -> Events:
        return Events.from_sample(self._sample, self._problem)

    def _fit_machine(self, event_budget: int) -> MachineTable:
        """The table with the fewest errors in this slice, which is submitted if it has none."""
        problem, config = self._problem, self._config
        episodes, events = len(self._events.bounds) - 1, len(self._events.symbols)
        batch_size = max(config.min_batch_episodes, config.min_batch_events * episodes // events)
        cost = batch_size * events // episodes + config.events_per_label_update * len(
            problem.alphabet
        )
        shape, weights = (
            (config.batches_per_evaluation, batch_size),
            self._events.compute_episode_weights(),
        )
        results = []
        for _ in range(1 + event_budget // (cost * config.batches_per_evaluation)):
            machine = self._machine = self._machine or self._restart_machine()
            machine.fit_batches(self._rng.choice(episodes, shape, p=weights))
            table = machine.to_table(problem.levels)
            error_count = self._count_errors(table)
            results.append((error_count, table))
            self._evaluations_left -= 1
            if error_count < self._min_error_count:
                self._min_error_count = error_count
                self._evaluations_left = max(self._evaluations_left, config.max_stalled_evaluations)
            fit = None if error_count else problem.fit_outputs(table.next, ())
            if fit or not self._evaluations_left:
                self._machine = None
            if fit:
                table = merge_redundant_states(fit, problem).table
                self._bounds.submit_table(table)
                return table
        return min(reversed(results), key=lambda result: result[0])[1]

    def _restart_machine(self) -> ProbabilisticMachine:
        config = self._config
        state_count = config.warm_start_size if self._starts else next(self._sizes)
        start = self._problem.tabulate_machine(
            self._starts.pop(0) if self._starts else ZERO_MACHINE
        )
        self._evaluations_left, self._min_error_count = 2 * config.max_stalled_evaluations, np.inf
        return ProbabilisticMachine(self._events, state_count, start.next, self._rng, config)

    def _count_errors(self, table: MachineTable) -> int:
        """The steps whose output is not the mode of their cell."""
        events, sample = self._events, self._sample
        states = compute_machine_states(table.next, sample)[sample.symbols >= events.skips_empty]
        width = events.outputs.max() + 2
        cells = (events.symbols * len(table.next) + states) * width + events.outputs + 1
        counts = np.bincount(cells, minlength=table.next.size * width).reshape(-1, width)[:, 1:]
        return int(counts.sum() - counts.max(axis=1, initial=0).sum())


def merge_redundant_states(fit: Fit, problem: Problem) -> Fit:
    """Merge pairs of states for as long as the result is consistent."""
    (next_state, _, _), visited = fit = _remove_unvisited_states(fit)
    for kept, dropped in permutations(range(len(visited)), 2):
        merged, (first, last) = next_state.copy(), sorted((kept, dropped))
        merged[first] = np.where(visited[kept], next_state[kept], next_state[dropped])
        merged[merged == last] = first
        if smaller := problem.fit_outputs(merged, ()):
            return merge_redundant_states(smaller, problem)
    return fit


def _remove_unvisited_states(fit: Fit) -> Fit:
    """An unvisited cell of a remaining state becomes a self-loop."""
    (next_state, reward, ends), visited = fit
    used = np.count_nonzero(visited, axis=1) > 0
    table = MachineTable(restrict_transitions(next_state, used, visited), reward[used], ends[used])
    return Fit(table, visited[used])
