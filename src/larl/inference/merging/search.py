"""Searches that merge the nodes of the prefix tree: exactly, or by evidence."""

import math
from collections.abc import Generator, Iterator

import numpy as np
from numpy.typing import NDArray

from larl.automata import Sample
from larl.inference.bounds import SearchBounds
from larl.inference.candidate import Candidate
from larl.inference.contradictions import find_contradiction
from larl.inference.fitting import fit_outputs
from larl.inference.merging import kernels
from larl.inference.merging.beam import run_beam_search
from larl.inference.merging.tree import EvidenceTree, PrefixTree
from larl.inference.proof_effort import ProofEffort
from larl.inference.subsampling import (
    EpisodeMask,
    add_counterexamples,
    remove_empty_labels,
    select_shortest,
    take_prefixes,
)
from larl.tiered_jit import CompilationPendingError, get_slowdown


class _Subsample:
    """The shortest of `episodes`, and the counterexamples to the machines found for them."""

    def __init__(self, bounds: SearchBounds, episodes: EpisodeMask, max_steps: int) -> None:
        self._bounds, self._problem = bounds, bounds.problem
        self._full_lengths = bounds.problem.lengths * episodes
        self._lengths = select_shortest(self._full_lengths, max_steps)
        self._outliers = tuple(np.flatnonzero(~episodes).tolist())

    def get_sample(self) -> Sample:
        return take_prefixes(self._problem.sample, self._lengths)

    def submit_transitions(self, next_state: NDArray[np.int32]) -> Candidate | None:
        """The machine, without regard to advice. If it has counterexamples, add some instead."""
        problem = self._problem
        candidate = None if self._outliers else problem.check_transitions(next_state)
        if self._bounds.submit_candidate(candidate):
            return candidate
        fit = problem.fit_outputs(next_state, self._outliers)
        fit = fit or fit_outputs(next_state, self.get_sample(), problem.tolerance)
        assert fit is not None
        mismatches = np.where(self._full_lengths > 0, problem.find_mismatches(fit.table), -1)
        self._bounds.submit_table(fit.table)
        if (mismatches < 0).all():
            return Candidate(fit.table, self._outliers, fit.visited)
        self._lengths = add_counterexamples(self._lengths, mismatches, int(self._lengths.sum()))
        return None


class _IterativeDeepening:
    """Raises `size` until a machine of that size fits the episodes. It ignores the advice."""

    def __init__(self, bounds: SearchBounds, episodes: EpisodeMask) -> None:
        self._bounds, problem, config = bounds, bounds.problem, bounds.problem.config.proof
        steps = config.dense_initial_steps if problem.is_dense else config.sparse_initial_steps
        self._subsample = _Subsample(bounds, episodes, steps)
        self._tree: PrefixTree | None = None
        self._is_done = False
        self.size, self.effort = 1, ProofEffort(config.merging_noise)

    def is_applicable(self) -> bool:
        return not self._is_done and self.size <= self._bounds.max_useful_states

    def run_operations(self, operations: int) -> None:
        while operations > 0 and self.is_applicable():
            problem = self._bounds.problem
            tree = self._tree = self._tree or PrefixTree(self._subsample.get_sample(), problem)
            if tree.counters[kernels.DEPTH] == 0:
                # A frame for each cell that the machine could have, and a spare row.
                cells = min(self.size * len(problem.alphabet), len(tree.records))
                self._frames = np.empty((cells + 2, kernels.SCORES + self.size + 1), np.int32)
            before = tree.work
            stop = before + math.ceil(operations / get_slowdown(kernels.search_exactly))
            status = tree.call_kernel(kernels.search_exactly, self._frames, self.size, stop)
            cost = (tree.work - before) * get_slowdown(kernels.search_exactly)
            self.effort.add_work(cost)
            operations -= cost
            if status == kernels.TRAIL_FULL:
                tree.grow_trail()
            elif status == kernels.FOUND:
                self._is_done = (
                    self._subsample.submit_transitions(tree.get_transitions()) is not None
                )
                self._tree = None
            elif status == kernels.EXHAUSTED:
                self.size += 1
                self.effort.begin_size()


class MergingProver:
    """Exact merging on each partition of the episodes, one of which has no outlier."""

    def __init__(self, bounds: SearchBounds) -> None:
        self._bounds, self._problem = bounds, bounds.problem
        self._searches = [_IterativeDeepening(bounds, part) for part in self._problem.partitions]

    @property
    def is_leading(self) -> bool:
        """Whether merging is likely to complete a proof sooner than SAT."""
        problem, search = self._problem, self._searches[0]
        is_suited = not (problem.max_outliers or problem.has_large_alphabet)
        config = problem.config.proof
        is_tractable = search.effort.growth < config.max_leading_growth
        is_beyond_sat = problem.has_many_short_episodes and search.size > config.max_sat_states
        return is_suited and (is_tractable or is_beyond_sat) and search.is_applicable()

    def estimate_ratio(self, upper_bound: int) -> float:
        return self._searches[0].effort.estimate_ratio(upper_bound - self._searches[0].size)

    def is_applicable(self) -> bool:
        return any(search.is_applicable() for search in self._searches)

    def run_slice(self, work_budget: int) -> None:
        operations = work_budget * self._problem.config.proof.merging_operations_per_work
        for search in self._searches:
            search.run_operations(1 + operations // len(self._searches))
        if len(self._searches) > self._problem.max_outliers:
            self._bounds.raise_lower_bound(min(search.size for search in self._searches))


class BeamMerging:
    """Beam searches of increasing width, for each kind of evidence that remains competitive.

    With a `guide` it makes passes of one width, and favors the merges of that machine.
    """

    def __init__(self, bounds: SearchBounds, guide: Candidate | None = None) -> None:
        self._bounds, self._problem, self._guide = bounds, bounds.problem, guide
        self._config = bounds.problem.config.beam
        self._levels = self._run_passes()
        self._is_done = self._problem.has_large_alphabet
        self._work, self._stall_work = 0.0, math.inf

    @property
    def is_improving(self) -> bool:
        """Whether the greedy passes are unfinished, or a wider beam has recently done better."""
        return not self._is_done and self._work < self._stall_work

    def is_applicable(self) -> bool:
        return not self._is_done

    def run_slice(self, work_budget: int) -> None:
        start, was_improving = self._work, self.is_improving
        try:
            for operations in self._levels:
                self._work += operations / self._problem.config.proof.merging_operations_per_work
                is_spent = (self._work - start) * get_slowdown(kernels.expand_beam) >= work_budget
                if is_spent or self._bounds.is_solved or was_improving > self.is_improving:
                    return
        except CompilationPendingError:
            self._levels, self._is_done = self._run_passes(), self._guide is not None
            raise
        self._is_done = True

    def _run_passes(self) -> Iterator[int]:
        problem, config = self._problem, self._config
        steps = config.dense_initial_steps if problem.is_dense else config.sparse_initial_steps
        subsample = _Subsample(self._bounds, problem.consistent, steps)
        sample = subsample.get_sample()
        on_empty = problem.find_nondefault_steps(sample)[sample.symbols == 0]
        variants = [(None, True), (config.input_concentration, True)]
        if len(on_empty):
            variants = [*variants * (not on_empty.any()), (None, False)]
        min_length, plain_operations = math.inf, 0.0
        for index, (width, has_lookahead) in enumerate(self._list_passes()):
            lengths, start = {}, self._work
            variants = variants if width <= config.max_comparison_width else variants[:1]
            # Where no edge is ever decisive, lookahead would multiply the work for nothing.
            limit = has_lookahead * config.max_lookahead_ratio * plain_operations
            for variant in variants:
                lengths[variant] = yield from self._run_pass(subsample, width, limit, *variant)
            if not has_lookahead:
                work = (self._work - start) / len(variants)
                plain_operations = work * problem.config.proof.merging_operations_per_work
            length = min(lengths.values())
            variants = [v for v in variants if lengths[v] <= config.max_length_ratio * length]
            if length < min_length - 1 or not index:
                self._stall_work = self._work + max(self._work, config.min_stall_work)
            min_length = min(length, min_length)

    def _list_passes(self) -> Iterator[tuple[int, bool]]:
        """Widths, and whether to look ahead, which suits a narrow beam on many short episodes."""
        for width in [self._config.guided_width] if self._guide else self._config.widths:
            yield width, False
            if self._problem.is_dense and not self._guide:
                yield math.isqrt(width), True

    def _run_pass(
        self,
        subsample: _Subsample,
        width: int,
        lookahead_operations: float,
        concentration: float | None,
        skips_empty: bool,
    ) -> Generator[int, None, float]:
        """Returns the description length of the machine found, or infinity."""
        bounds, problem = self._bounds, self._problem
        while True:
            sample = subsample.get_sample()
            if skips_empty and not sample.symbols.all():
                sample = remove_empty_labels(sample)
                if find_contradiction(sample, problem.tolerance):
                    return math.inf
            max_states = min(bounds.max_states, 2 * len(bounds.best or sample.symbols) + 2)
            tree = EvidenceTree(sample, problem, concentration)
            if self._guide:
                tree.set_guide(self._guide)
            limits = width, max_states, lookahead_operations
            next_state = yield from run_beam_search(tree, *limits, self._config)
            if next_state is None:
                return math.inf
            if candidate := subsample.submit_transitions(next_state):
                return candidate.description_length
