"""The description length, in nats, of noisy outputs given a machine's states.

Outputs are binned, so no distribution is assumed. A state is worth adding only if it shortens the
code of the outputs by more than its own length.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from larl.automata import Sample, compute_machine_states
from larl.automata.tables import restrict_transitions
from larl.inference.hypothesis.arrays import (
    DECIMALS,
    Indices,
    Keys,
    Mask,
    TransitionTable,
    Values,
    estimate_robust_std,
    find_mode,
    is_different,
)
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.decomposition import RewardDecomposition
from larl.inference.hypothesis.output_models import OutputModel
from larl.inference.hypothesis.scoring_kernels import compute_multinomial_length, score_outputs
from larl.tiered_jit import call_kernel

MAX_POINT_MASSES = 6
MAX_CONTEXTS = 32


class DescriptionLengthScorer:
    """Scores the outputs of `symbols` on the steps in `mask`; a table must fit their targets."""

    def __init__(
        self, decomposition: RewardDecomposition, symbols: Sequence[int], mask: Mask | None = None
    ) -> None:
        steps, targets = decomposition.steps, decomposition.targets
        self.config = steps.config
        mask = np.ones(len(steps), np.bool_) if mask is None else mask
        rows = np.full((len(steps), 4), -1, np.int32)
        rows[:, 0], rows[:, 1] = steps.starts_episode, steps.symbols
        labels, stateless_lengths, self._context_count = [], [], 0
        for symbol in symbols:
            indices = steps.get_indices(symbol)[mask[steps.get_indices(symbol)]]
            if len(indices):
                outcomes = _bin_outcomes(decomposition, symbol, indices)
                contexts, rows[indices, 3], stateless_length = _assign_contexts(
                    decomposition, symbol, indices, outcomes
                )
                first_context = self._context_count
                rows[indices, 2] = first_context + contexts
                self._context_count += int(contexts.max()) + 1
                labels.append((first_context, self._context_count, int(outcomes.max()) + 1))
                stateless_lengths.append(stateless_length)
        self._rows = rows[mask]
        self._targets = np.stack([targets.rewards, targets.get_terminations()], axis=1)[mask]
        self._labels = np.array(labels, np.int32).reshape(-1, 3)
        self._stateless_lengths = np.array(stateless_lengths, np.float64)
        bounds = np.append(np.flatnonzero(self._rows[:, 0]), len(self._rows))
        self.sample = Sample(
            steps.alphabet, steps.symbols[mask], targets.rewards[mask], targets.ends[mask], bounds
        )

    @classmethod
    def from_subsample(cls, decomposition: RewardDecomposition, symbols: Sequence[int]) -> Self:
        """A scorer for search: each run of unlabeled steps is one step, on fewer episodes."""
        steps = decomposition.steps
        mask = (steps.symbols != 0) | (np.roll(steps.symbols, 1) != 0) | steps.starts_episode
        is_nonmodal = is_different(steps.rewards, find_mode(steps.rewards[steps.is_used]))
        if is_nonmodal.mean() < 0.05:
            mask |= is_nonmodal
        fraction = steps.config.max_search_steps / np.count_nonzero(mask)
        is_chosen = np.random.default_rng(0).random(len(steps.sample)) < fraction
        is_chosen[0] = True
        return cls(
            decomposition, symbols, mask & np.repeat(is_chosen, np.diff(steps.sample.bounds))
        )

    def score_tables(self, tables: TransitionTable, table_weight: float = 1.0) -> Values:
        """For each table of a stack, the length of the outputs plus its own; inf on a mismatch."""
        _, state_count, symbol_count = tables.shape
        scores = np.zeros((len(tables), 3))
        shape = self._context_count + 1, state_count, self._labels[:, 2].max(initial=1)
        counts, cells = np.empty(shape, np.int32), np.empty((state_count, symbol_count, 3))
        arrays = self._rows, self._targets, self._labels, self._stateless_lengths
        size = len(tables) * len(self._rows)
        call_kernel(score_outputs, tables, *arrays, counts, cells, scores, size=size)
        output_lengths, used_states, edge_counts = scores.T
        table_lengths = compute_machine_length(used_states, edge_counts, symbol_count, self.config)
        return np.asarray(output_lengths + table_weight * table_lengths)

    def score_table(self, table: TransitionTable, table_weight: float = 1.0) -> float:
        tables = np.ascontiguousarray(table[None], np.int32)
        return float(self.score_tables(tables, table_weight)[0])


def compute_machine_length(
    state_count: ArrayLike, edge_count: ArrayLike, symbol_count: int, config: HypothesisConfig
) -> Values:
    """The nats that list each edge that changes state, by source, label and target.

    The order of the edges and the numbering of the states carry no information.
    """
    state_count, edge_count = np.maximum(state_count, 1), np.asarray(edge_count)
    log_factorials = np.log(
        np.arange(max(edge_count.max(), state_count.max()) + 1).clip(1)
    ).cumsum()
    symmetry = log_factorials[edge_count.astype(int)] + log_factorials[state_count.astype(int) - 1]
    edge_nats = np.log(state_count**2 * symbol_count) + config.edge_nats
    return np.asarray(edge_count * edge_nats + state_count * config.state_nats - symmetry)


def trim_table(table: TransitionTable, sample: Sample) -> TransitionTable:
    """Remove the states and transitions that no later step of `sample` depends on."""
    states = compute_machine_states(table, sample)
    has_successor = np.ones(len(states), np.bool_)
    has_successor[sample.bounds[1:] - 1] = False
    cells = np.zeros(table.shape, np.bool_)
    cells[states[has_successor], sample.symbols[has_successor]] = True
    return restrict_transitions(table, np.bincount(states, minlength=len(table)) > 0, cells)


def _bin_outcomes(decomposition: RewardDecomposition, symbol: int, indices: Indices) -> Indices:
    """Each step's reward and termination as one small integer."""
    steps = decomposition.steps
    is_time_scaled = decomposition.reward_models.get(symbol) is OutputModel.TIME_SCALED
    rewards = (decomposition.targets if is_time_scaled else steps).rewards[indices].round(DECIMALS)
    distinct, inverse, counts = np.unique(rewards, return_inverse=True, return_counts=True)
    is_point_mass = np.zeros(len(distinct), np.bool_)
    is_point_mass[np.argsort(-counts, kind="stable")[:MAX_POINT_MASSES]] = True
    if len(distinct) > MAX_POINT_MASSES:
        is_point_mass &= counts >= 3
    quantiles = np.array([-3.0, -1.0, 0.0, 1.0, 2.5, 4.0])
    bins = len(quantiles) + np.cumsum(is_point_mass)
    if not is_point_mass.all():
        continuous = rewards[~is_point_mass[inverse]]
        edges = np.median(continuous) + estimate_robust_std(continuous) * quantiles
        bins[~is_point_mass] = np.searchsorted(edges, distinct[~is_point_mass])
    outcomes = 2 * bins[inverse] + (steps.terminations[indices] == 1)
    return np.asarray((np.cumsum(np.bincount(outcomes) > 0) - 1)[outcomes])


def _assign_contexts(
    decomposition: RewardDecomposition, symbol: int, indices: Indices, outcomes: Indices
) -> tuple[Indices, Indices, float]:
    """Each step's context, its outcome (-1 if not scored), and the length that ignores states.

    With a Markovian component the context is the transition, so states that only track the
    observation gain nothing.
    """
    outcome_count, shared_context = int(outcomes.max()) + 1, np.zeros(len(indices), np.int64)

    def compute_length(groups: Keys, values: Indices) -> float:
        size = (groups.max(initial=0) + 1) * outcome_count
        counts = np.bincount(groups * outcome_count + values, minlength=size).astype(np.int32)
        return call_kernel(
            compute_multinomial_length, counts.reshape(-1, outcome_count), outcome_count
        )

    if symbol and not decomposition.has_markovian_component:
        return shared_context, outcomes, compute_length(shared_context, outcomes)
    _, first_visits, transitions, visit_counts = np.unique(
        decomposition.steps.transitions[indices], True, True, True
    )
    by_transition = compute_length(transitions, outcomes)
    if symbol:
        ranks = np.argsort(np.argsort(-visit_counts, kind="stable"))
        contexts = np.where(visit_counts > 1, np.minimum(ranks + 1, MAX_CONTEXTS), 0)[transitions]
        return contexts, outcomes, min(by_transition, compute_length(shared_context, outcomes))
    # An unlabeled step is presumed Markovian, so only a repeated transition supports a state.
    repeated = outcomes.copy()
    repeated[first_visits] = -1
    pooled = compute_length(shared_context[repeated >= 0], repeated[repeated >= 0])
    by_transition -= len(first_visits) * np.log(outcome_count)
    return shared_context, repeated, min(by_transition, pooled)
