"""A sample and its advice, with the consistency check that every candidate must pass."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from larl.automata import Dfa, DfaTable, MachineTable, Nfa, RewardMachine, Sample, first_mismatches
from larl.automata.tables import make_self_loops
from larl.inference import compatibility
from larl.inference.candidate import Candidate
from larl.inference.compatibility import Monitor, NfaTable
from larl.inference.config import DEFAULT_CONFIG, InferenceConfig
from larl.inference.contradictions import select_consistent_episodes
from larl.inference.fitting import Fit, find_visited_cells, fit_outputs, generalize_costs
from larl.inference.outputs import compute_intervals, compute_reward_levels, find_default_level
from larl.inference.propositions import PropositionIndex
from larl.inference.subsampling import EpisodeMask, Lengths, take_prefixes


class Problem:
    """Raises `Contradiction` if no machine is consistent. `advice` must not be refuted."""

    def __init__(
        self,
        sample: Sample,
        advice: Sequence[Dfa] = (),
        tolerance: float = 0.0,
        max_outliers: int = 0,
        within: Nfa | None = None,
        config: InferenceConfig = DEFAULT_CONFIG,
    ) -> None:
        self.sample = _normalize_sample(sample, within)
        self.alphabet = self.sample.alphabet
        self.lengths = np.diff(self.sample.bounds)
        self.advice = tuple(advice)
        self.tolerance, self.max_outliers = tolerance, max_outliers
        self.within, self.config = within, config
        self.consistent = select_consistent_episodes(self.sample, tolerance, max_outliers)
        self.advice_tables = [self.tabulate_dfa(dfa) for dfa in advice]

    @cached_property
    def symbols(self) -> NDArray[np.intp]:
        """The symbols that occur in the sample or in `within`."""
        occurs = np.zeros(len(self.alphabet), np.bool_)
        occurs[self.sample.symbols] = True
        if self.within is not None:
            occurs[self._attainable.edges[:, 1]] = True
        return np.flatnonzero(occurs)

    @cached_property
    def propositions(self) -> PropositionIndex:
        return PropositionIndex(self.alphabet)

    @cached_property
    def has_large_alphabet(self) -> bool:
        """Whether the labels are so many that a small table can overfit by listing them."""
        max_labels = max(self.config.max_small_alphabet, 2 * len(self.propositions.names))
        return len(self.alphabet) > max_labels

    @cached_property
    def levels(self) -> NDArray[np.float64]:
        return compute_reward_levels(self.sample.rewards, self.tolerance)

    @cached_property
    def default_level(self) -> int:
        """The index in `levels` of the most frequent reward."""
        rewards = self.sample.rewards[: self.config.max_statistics_steps]
        return find_default_level(rewards, self.tolerance, self.levels)

    @property
    def is_dense(self) -> bool:
        return len(self.sample.symbols) <= self.config.max_dense_length * len(self.lengths)

    @property
    def has_many_short_episodes(self) -> bool:
        return self.is_dense and len(self.lengths) >= self.config.min_dense_episodes

    @cached_property
    def has_terminations(self) -> bool:
        return bool(self.sample.ends.max(initial=0))

    @cached_property
    def rewarded_steps(self) -> NDArray[np.intp]:
        """The steps whose reward is positive by more than the tolerance."""
        steps = np.flatnonzero(self.sample.rewards > self.tolerance)
        return steps[compute_intervals(self.sample.rewards[steps], self.tolerance)[0] > 0]

    @cached_property
    def partitions(self) -> list[EpisodeMask]:
        """Disjoint episode sets. If there are `max_outliers` + 1, one of them has no outlier."""
        count = max(min(self.max_outliers + 1, len(self.lengths)), 1)
        residues = np.arange(len(self.lengths)) % count
        used = range(min(count, self.config.proof.max_partitions))
        return [self.consistent & (residues == residue) for residue in used]

    @cached_property
    def monitors(self) -> list[Monitor]:
        return [compatibility.build_monitor(dfa, self._attainable) for dfa in self.advice_tables]

    @cached_property
    def _attainable(self) -> NfaTable:
        if self.within is None:
            return NfaTable.make_universal(self.symbols)
        return NfaTable.from_nfa(self.within, self.alphabet)

    def tabulate_machine(self, machine: RewardMachine) -> MachineTable:
        if not self.has_large_alphabet:
            return machine.table(self.alphabet)
        labels, symbols = self.propositions.project_alphabet(machine.names)
        return MachineTable._make(array.take(symbols, axis=1) for array in machine.table(labels))

    def tabulate_dfa(self, dfa: Dfa) -> DfaTable:
        next_state = self.tabulate_machine(RewardMachine(dfa.initial, dfa.edges, dfa.states)).next
        return DfaTable(next_state, np.array([state in dfa.accepting for state in dfa.states]))

    def find_nondefault_steps(self, sample: Sample) -> NDArray[np.bool_]:
        """The steps of a subsample that terminate, or whose reward is not the default level."""
        low, high = compute_intervals(self.levels[None, self.default_level], self.tolerance)
        is_nondefault: NDArray[np.bool_] = (sample.rewards < low) | (sample.rewards > high)
        is_nondefault |= sample.ends == 1
        return is_nondefault

    def is_extension_of(self, earlier: Problem) -> bool:
        """Whether every solution of this problem also solves `earlier`."""
        old, new = earlier.sample, self.sample
        steps, episodes = len(old.symbols), len(old.bounds)
        return (
            (self.advice, self.has_terminations) == (earlier.advice, earlier.has_terminations)
            and self.alphabet[: len(earlier.alphabet)] == earlier.alphabet
            and np.array_equal(new.bounds[:episodes], old.bounds)
            and np.array_equal(new.symbols[:steps], old.symbols)
            and np.array_equal(new.ends[:steps], old.ends)
            and np.array_equal(new.rewards[:steps], old.rewards, equal_nan=True)
        )

    def copy_sample(self) -> None:
        """Stop sharing the arrays of the sample, which the caller may modify in place."""
        self.sample = deepcopy(self.sample, {id(self.alphabet): self.alphabet})

    def replace_sample(self, sample: Sample) -> Problem:
        settings = self.advice, self.tolerance, self.max_outliers, self.within, self.config
        return Problem(sample, *settings)

    def exclude_episodes(self, episodes: tuple[int, ...]) -> Sample:
        if not episodes:
            return self.sample
        lengths: Lengths = self.lengths.copy()
        lengths[list(episodes)] = 0
        return take_prefixes(self.sample, lengths)

    def find_mismatches(self, table: MachineTable) -> NDArray[np.int64]:
        """The offset of each episode's first mispredicted step, or -1."""
        return first_mismatches(table, self.sample, self.tolerance)

    def find_outliers(self, table: MachineTable) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.find_mismatches(table) >= 0).tolist())

    def is_compatible(self, table: MachineTable) -> bool:
        return all(compatibility.is_compatible(table, monitor) for monitor in self.monitors)

    def check_table(
        self, table: MachineTable, machine: RewardMachine | None = None
    ) -> Candidate | None:
        """The unmodified table as a candidate, if it is consistent with the sample and advice."""
        outliers = self.find_outliers(table)
        if len(outliers) > self.max_outliers or not self.is_compatible(table):
            return None
        visited = find_visited_cells(table.next, self.exclude_episodes(outliers))
        return Candidate(table, outliers, visited, machine=machine)

    def fit_outputs(self, next_state: NDArray[np.int32], outliers: tuple[int, ...]) -> Fit | None:
        return fit_outputs(next_state, self.exclude_episodes(outliers), self.tolerance)

    def check_transitions(
        self, next_state: NDArray[np.int32], outliers: tuple[int, ...] = ()
    ) -> Candidate | None:
        """The transitions as a candidate, if some outputs make them consistent."""
        fit = self.fit_outputs(next_state, outliers)
        if fit is None:
            return None
        table, known = generalize_costs(fit)
        if not self.is_compatible(table):
            return None
        known |= table.next != make_self_loops(*known.shape)
        return Candidate(table, outliers, fit.visited, known)

    def compose_with_advice(self, table: MachineTable) -> MachineTable:
        """The product of the table with each DFA of the advice that it violates."""
        for advice, monitor in zip(self.advice_tables, self.monitors, strict=True):
            if not compatibility.is_compatible(table, monitor):
                table = compatibility.build_product(table, advice)
        return table

    def compute_advice_bound(self) -> int:
        """A lower bound on the states of a compatible machine that outputs a positive reward."""
        if self.within is not None or not self.advice:
            return 1
        if len(np.unique(self.sample.find_episodes(self.rewarded_steps))) <= self.max_outliers:
            return 1
        return max(compatibility.find_acceptance_depth(t, self.symbols) for t in self.advice_tables)


def _normalize_sample(sample: Sample, within: Nfa | None) -> Sample:
    """Add the labels of `within`, and mark each step that has a successor as not terminal."""
    alphabet = list(sample.alphabet)
    if within is not None:
        alphabet = list(dict.fromkeys([*alphabet, *(label for _, label, _ in within.edges)]))
    sample = sample.slice_episodes(0)
    last = sample.bounds[1:][np.diff(sample.bounds) > 0] - 1
    ends = np.zeros_like(sample.ends)
    ends[last] = sample.ends[last]
    return replace(sample, alphabet=alphabet, ends=ends)
