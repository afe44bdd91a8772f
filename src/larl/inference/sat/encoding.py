"""The formula for one number of states, to which prefixes of episodes are added one at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata import UNKNOWN, MachineTable
from larl.inference.compatibility import Monitor
from larl.inference.outputs import find_level_ranges
from larl.inference.problem import Problem
from larl.inference.sat import clauses
from larl.inference.sat.clauses import States, Transitions
from larl.inference.sat.solver import Solver

# A symbol, the first and last reward level of its interval, and the termination flag.
type Step = tuple[int, int, int, int]


class Run(NamedTuple):
    """Where some equal steps lead from each state, and the states from which their outputs fit."""

    transitions: Transitions
    fits: States


class Encoding:
    def __init__(self, problem: Problem, size: int) -> None:
        self.size = size
        self.solver = Solver()
        self._levels = problem.levels
        self._width = len(problem.alphabet)
        symbols = problem.symbols.tolist()
        self._transitions = {symbol: self._new_transitions() for symbol in symbols}
        self._ends = {symbol: self._new_states() for symbol in symbols}
        self._unrewarded = {symbol: self._new_states() for symbol in symbols}
        self._rewards: dict[int, dict[int, States]] = {symbol: {} for symbol in symbols}
        self._runs: dict[tuple[Step, int], Run] = {}
        self._children: dict[tuple[int, Step, int], States] = {}
        self._dropped: dict[int, list[int]] = {}
        self._drop_count = self.solver.new_variables(problem.max_outliers + 1)
        self._root = self._new_states()
        self.solver.add_clauses(clauses.encode_initial_state(self._root))
        self._constrain_shape(problem.has_terminations)
        for monitor in problem.monitors:
            self._encode_monitor(monitor)

    @property
    def empty_label_loops(self) -> list[int]:
        """Assumptions that make the empty label a self-loop in every state."""
        return [row[state] for state, row in enumerate(self._transitions.get(0, ()))]

    def add_prefix(self, problem: Problem, episode: int, length: int) -> None:
        """Formulas 4 and 5. A run of equal steps counts as one, and shared prefixes once."""
        unless = self._get_outlier_literal(episode) if problem.max_outliers else []
        current = self._root
        for step, count in _run_length_encode(problem, episode, length):
            run, key = self._get_run(step, count), (current[0], step, count)
            if key not in self._children or unless:
                self.solver.add_clauses(clauses.encode_implication(current, run.fits, unless))
            if key not in self._children:
                successor = self._children[key] = self._new_states()
                self.solver.add_clauses(
                    clauses.encode_transition(current, run.transitions, successor)
                )
                self.solver.add_clauses(clauses.encode_exactly_one(successor))
            current = self._children[key]

    def decode_table(self) -> MachineTable:
        """The machine in the solver's model."""
        model = self.solver.get_model()
        table = MachineTable.make_zero(self.size, self._width)
        self_loops = table.next.copy()
        symbols = list(self._transitions)
        table.next[:, symbols] = model[list(self._transitions.values())].argmax(axis=2).T
        table.ends[:, symbols] = model[list(self._ends.values())].T
        table.next[table.ends] = self_loops[table.ends]
        for symbol, rewards in self._rewards.items():
            for level, chosen in rewards.items():
                table.reward[model[chosen], symbol] = self._levels[level]
        return table

    def _new_states(self) -> States:
        return self.solver.new_variables(self.size)

    def _new_transitions(self) -> Transitions:
        transitions = [self._new_states() for _ in range(self.size)]
        for row in transitions:
            self.solver.add_clauses(clauses.encode_exactly_one(row))
        return transitions

    def _constrain_shape(self, has_terminations: bool) -> None:
        labels = list(self._transitions.values())
        self.solver.add_clauses(
            clauses.encode_bfs_order(labels, self.size, self.solver.new_variables)
        )
        never_ends = [-ended for ends in self._ends.values() for ended in ends]
        if not has_terminations:
            self.solver.add_clauses([literal] for literal in never_ends)
        loops = [row[state] for transitions in labels for state, row in enumerate(transitions)]
        self.solver.set_phases(loops + never_ends)

    def _encode_monitor(self, monitor: Monitor) -> None:
        """Formulas 6-8, or 9-11 when the monitor includes the attainable sequences."""
        reached = [self._new_states() for _ in monitor.starts[1:]]
        self.solver.add_clauses([reached[start][0]] for start in monitor.initial.tolist())
        for source, symbol, target, accepting in monitor.edges.tolist():
            current, transitions, ends = (
                reached[source],
                self._transitions[symbol],
                self._ends[symbol],
            )
            self.solver.add_clauses(
                clauses.encode_nonterminal_transition(current, transitions, ends, reached[target])
            )
            if not accepting:
                self.solver.add_clauses(
                    clauses.encode_implication(current, self._unrewarded[symbol])
                )

    def _get_reward_variables(self, symbol: int, level: int) -> States:
        """The variables o, made on first use."""
        rewards = self._rewards[symbol]
        if level not in rewards:
            chosen = self._new_states()
            alternatives = [
                *rewards.values(),
                *[self._unrewarded[symbol]] * int(self._levels[level] > 0),
            ]
            for alternative in alternatives:
                self.solver.add_clauses(clauses.encode_exclusion(chosen, alternative))
            rewards[level] = chosen
        return rewards[level]

    def _get_run(self, step: Step, count: int) -> Run:
        if (step, count) not in self._runs:
            self._runs[step, count] = (
                self._encode_step(step) if count == 1 else self._compose_run(step, count)
            )
        return self._runs[step, count]

    def _encode_step(self, step: Step) -> Run:
        symbol, first, last, termination = step
        fits = self._new_states()
        if last - first + 1 < len(self._levels):
            options = [
                self._get_reward_variables(symbol, level) for level in range(first, last + 1)
            ]
            self.solver.add_clauses(zip([-fit for fit in fits], *options, strict=True))
        if termination != UNKNOWN:
            rule = clauses.encode_implication if termination else clauses.encode_exclusion
            self.solver.add_clauses(rule(fits, self._ends[symbol]))
        return Run(self._transitions[symbol], fits)

    def _compose_run(self, step: Step, count: int) -> Run:
        """A long run as two shorter ones, the first a power of two so that halves are shared."""
        half = 1 << (count - 1).bit_length() - 1
        first, second = self._get_run(step, half), self._get_run(step, count - half)
        run = Run(self._new_transitions(), self._new_states())
        self.solver.add_clauses(clauses.encode_implication(run.fits, first.fits))
        for middle, end, fits in zip(first.transitions, run.transitions, run.fits, strict=True):
            self.solver.add_clauses(clauses.encode_transition(middle, second.transitions, end))
            self.solver.add_clauses(clauses.encode_implication(middle, second.fits, [-fits]))
        return run

    def _get_outlier_literal(self, episode: int) -> list[int]:
        """The variable that marks an outlier; at most `max_outliers` are true."""
        if episode not in self._dropped:
            self._dropped[episode] = [dropped] = self.solver.new_variables(1)
            before = self._drop_count
            self._drop_count = self.solver.new_variables(len(before))
            self.solver.add_clauses(clauses.encode_counter(dropped, before, self._drop_count))
            self.solver.add_clauses([[-self._drop_count[-1]]])
        return self._dropped[episode]


def _run_length_encode(problem: Problem, episode: int, length: int) -> list[tuple[Step, int]]:
    sample = problem.sample
    span = slice(sample.bounds[episode], sample.bounds[episode] + length)
    first, last = find_level_ranges(sample.rewards[span], problem.tolerance, problem.levels)
    steps: NDArray[np.int64] = np.column_stack(
        [sample.symbols[span], first, last, sample.ends[span]]
    )
    starts = np.flatnonzero(np.diff(steps, axis=0, prepend=-2).any(axis=1))
    counts = np.diff(starts, append=length).tolist()
    return list(zip(map(tuple, steps[starts].tolist()), counts, strict=True))
