"""A probabilistic machine, and the episodes that it is fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata import UNKNOWN, MachineTable, Sample
from larl.inference.config import EmConfig
from larl.inference.em.kernels import Estimate, Ints, run_em_steps
from larl.inference.outputs import find_level_ranges
from larl.inference.problem import Problem
from larl.tiered_jit import call_search_kernel


class Events(NamedTuple):
    """A sample without its empty labels, unless their outputs vary.

    An output is twice the index of a reward level, plus one if the episode terminates.
    """

    symbols: Ints
    outputs: Ints
    bounds: Ints
    skips_empty: bool

    @classmethod
    def from_sample(cls, sample: Sample, problem: Problem) -> Events:
        first, last = find_level_ranges(sample.rewards, problem.tolerance, problem.levels)
        outputs = 2 * np.clip(problem.default_level, first, last) + (sample.ends == 1)
        outputs[np.isnan(sample.rewards)] = UNKNOWN
        skips_empty = len(np.setdiff1d(outputs[sample.symbols == 0], [UNKNOWN])) <= 1
        kept = np.flatnonzero(sample.symbols >= skips_empty)
        bounds = np.unique(np.searchsorted(kept, sample.bounds))
        return cls(sample.symbols[kept].astype(np.int64), outputs[kept], bounds, skips_empty)

    def compute_episode_weights(self) -> NDArray[np.float64]:
        """Sampling probabilities that give half of each batch to episodes with a rare output."""
        mode = np.bincount(self.outputs + 1).argmax() - 1
        is_rare = (self.outputs != mode) & (self.outputs != UNKNOWN)
        strata = np.logical_or.reduceat(is_rare, self.bounds[:-1]).astype(np.intp)
        weights = 1 / np.bincount(strata)[strata]
        return np.asarray(weights / weights.sum())


class ProbabilisticMachine:
    """It is initialized near the transitions of `start`, and elsewhere near self-loops."""

    def __init__(
        self,
        events: Events,
        state_count: int,
        start: NDArray[np.int32],
        rng: np.random.Generator,
        config: EmConfig,
    ) -> None:
        # The pseudocount perturbs every transition, which keeps EM from memorizing the episodes.
        pseudocount = config.parameters.pseudocount / float(np.diff(events.bounds).mean())
        self._events, self._parameters = events, config.parameters._replace(pseudocount=pseudocount)
        symbol_count, output_count = start.shape[1], events.outputs.max() + 1
        targets = np.tile(np.arange(state_count), (symbol_count, 1))
        targets[:, : len(start)] = start.T
        logits = config.initial_logit * (targets[..., None] == np.arange(state_count))
        logits += rng.normal(0, config.logit_deviation, logits.shape)
        counts = np.full((symbol_count, 1, output_count), config.unseen_output_count)
        known = events.outputs != UNKNOWN
        np.add.at(counts, (events.symbols[known], 0, events.outputs[known]), 1)
        noise = rng.lognormal(0, config.logit_deviation, (symbol_count, state_count, output_count))
        self._transitions = _make_estimate(np.exp(logits))
        self._outputs = _make_estimate(counts * noise)
        self._beliefs = np.empty((np.diff(events.bounds).max() + 1, state_count), np.float32)

    def fit_batches(self, batches: Ints) -> None:
        """Each row of `batches` holds the episode indices of one update."""
        scratch = np.empty((2, self._beliefs.shape[1]), np.float32)
        arguments = *self._events[:3], batches, self._beliefs, scratch, self._parameters
        call_search_kernel(run_em_steps, self._transitions, self._outputs, *arguments)

    def to_table(self, levels: NDArray[np.float64]) -> MachineTable:
        """The most probable target and output of each cell."""
        next_state = self._transitions.probabilities.argmax(axis=2).T.astype(np.int32)
        level, ends = np.divmod(self._outputs.probabilities.argmax(axis=2).T, 2)
        if self._events.skips_empty:
            next_state[:, 0] = np.arange(len(next_state))
        return MachineTable(next_state, levels[level], ends == 1)


def _make_estimate(weights: NDArray[np.floating]) -> Estimate:
    """The weights count as a tenth of one observation."""
    probabilities = (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)
    return Estimate(probabilities / 10, probabilities, np.zeros_like(probabilities))
