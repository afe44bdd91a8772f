"""Annealing runs on a subsample, which grows by the counterexamples to their results."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from larl.automata import ZERO_MACHINE, RewardMachine
from larl.inference.annealing import kernels
from larl.inference.annealing.codec import RuleCodec
from larl.inference.annealing.kernels import BEST, BEST_EXACT, CURRENT, EncodedSample, Floats, Ints
from larl.inference.bounds import SearchBounds
from larl.inference.subsampling import Lengths, add_counterexamples, limit_steps, take_prefixes
from larl.tiered_jit import call_search_kernel


class AnnealingSearch:
    """Runs begin at the `starts`, then at the last run's result, with periodic restarts."""

    _sample: EncodedSample
    _last_rules: Ints

    def __init__(
        self, bounds: SearchBounds, starts: Sequence[RewardMachine], rng: np.random.Generator
    ) -> None:
        self._bounds, self._problem, self._rng = bounds, bounds.problem, rng
        self._config = bounds.problem.config.annealing
        self._starts = list(starts)
        self._run_count, self._is_initialized = 0, False
        self._best_machine = ZERO_MACHINE
        self._best_score = self._best_exact_length = math.inf

    def is_applicable(self) -> bool:
        return True

    def add_start(self, machine: RewardMachine) -> None:
        """Begin the next run at `machine`."""
        self._starts.insert(0, machine)

    def count_mentions(self) -> Counter[str]:
        """How often each proposition occurs in the best machine so far, consistent or not."""
        return Counter(
            name for edge in self._best_machine.edges for name in edge.when.list_propositions()
        )

    def run_slice(self, work_budget: int) -> None:
        """One run, from the initial temperature to the final one."""
        config, run_index = self._config, self._run_count
        if not self._is_initialized:
            self._select_initial_prefixes()
        if not len(self._sample.nondefault):
            self._submit_machine(self._codec.decode_machine(self._empty_rules))
            return
        if self._starts:
            start, regime = self._codec.encode_machine(self._starts[0]), config.warm_start_regime
        else:
            start = self._last_rules if run_index % config.runs_per_restart else self._empty_rules
            regime = config.regimes[run_index % len(config.regimes)]
        if self._bounds.symbolic:
            work_budget = min(work_budget, config.max_refinement_work)
        lists, scores = self._run_kernel(start, *regime, work_budget * config.operations_per_work)
        # The kernel may have raised `CompilationPendingError`, so the state is updated only now.
        self._run_count, self._last_rules = run_index + 1, lists[CURRENT]
        del self._starts[:1]
        self._update_best(lists[BEST])
        if scores[BEST_EXACT] < self._best_exact_length:
            self._best_exact_length = scores[BEST_EXACT]
            self._submit_machine(self._codec.decode_machine(lists[BEST_EXACT]))
        elif self._run_count % config.runs_per_doubling == 0 and not self._bounds.symbolic:
            # A partly correct rule may need more episodes to reduce the description length.
            lengths = self._draw_prefixes(min(2 * len(self._sample.steps), config.max_steps))
            self._select_prefixes(np.maximum(self._lengths, lengths))

    @cached_property
    def _codec(self) -> RuleCodec:
        return RuleCodec(self._problem)

    def _run_kernel(
        self, start: Ints, length_weight: float, temperature_scale: float, operations: int
    ) -> tuple[Ints, Floats]:
        lists = np.empty((kernels.LIST_COUNT, *start.shape), np.int32)
        lists[CURRENT] = start
        scores = np.full(kernels.LIST_COUNT, np.inf)
        scratch = np.empty((3, 2 * kernels.MAX_RULES + 2), np.int32)
        cost_buffers = np.empty((2, len(self._sample.checkpoints)))
        rng_state = self._rng.integers(1 << 63, size=1, dtype=np.uint64)
        settings = length_weight, temperature_scale, operations, self._config.parameters
        call_search_kernel(
            kernels.run_annealing,
            lists,
            scores,
            self._sample,
            scratch,
            cost_buffers,
            rng_state,
            *settings,
        )
        return lists, scores

    def _update_best(self, rules: Ints) -> None:
        """Keep the rules of the lowest description length. Their errors may be the outliers."""
        score = self._run_kernel(rules, 1.0, 0.0, 1)[1][BEST]
        if score < self._best_score:
            self._best_machine, self._best_score = self._codec.decode_machine(rules), score
            if self._problem.max_outliers:
                self._submit_machine(self._best_machine)

    def _select_initial_prefixes(self) -> None:
        config = self._config
        self._is_initialized = True
        self._last_rules = self._empty_rules = self._codec.encode_machine(ZERO_MACHINE)
        self._order = self._rng.permutation(len(self._problem.lengths))
        self._select_prefixes(self._draw_prefixes(config.initial_steps))
        if len(self._sample.nondefault) > config.initial_nondefault_steps:
            step_count = int(self._sample.nondefault[config.initial_nondefault_steps])
            self._select_prefixes(self._draw_prefixes(max(step_count, config.min_steps)))

    def _draw_prefixes(self, step_count: int) -> Lengths:
        return limit_steps(self._problem.lengths, self._order, step_count)

    def _select_prefixes(self, lengths: Lengths) -> None:
        """Replace the subsample, which invalidates the scores so far."""
        self._lengths = lengths
        subsample = take_prefixes(self._problem.sample, lengths, self._order)
        self._sample = self._codec.encode_sample(subsample)
        self._best_score = self._best_exact_length = math.inf

    def _submit_machine(self, machine: RewardMachine) -> None:
        """Submit the machine, and add to the subsample any new counterexamples to it."""
        problem = self._problem
        self._bounds.submit_machine(machine)
        mismatches = problem.find_mismatches(problem.tabulate_machine(machine))
        if (mismatches >= 0).sum() > problem.max_outliers and (mismatches >= self._lengths).any():
            max_steps = len(self._sample.steps) // 4 + 1
            self._select_prefixes(add_counterexamples(self._lengths, mismatches, max_steps))
            self.add_start(machine)
