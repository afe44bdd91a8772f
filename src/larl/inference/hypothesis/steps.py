"""The steps of the finished episodes, and the keys under which two steps are equivalent."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from larl.automata import Sample
from larl.data.dataset import TransitionDataset
from larl.inference.hypothesis.arrays import (
    Indices,
    Keys,
    Mask,
    Values,
    is_different,
    round_differences,
)
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.terminal_values import find_coincident_terminations


class StepTable:
    """`sample` is as observed; `rewards` excludes any cost that is a function of the time step.

    `transitions` are equal for steps with the same state, action and next state. Without them,
    every step is a new transition. `reset_steps` only carry the label of an initial state. The
    outputs of a step that `is_censored` say nothing about the machine.
    """

    def __init__(
        self,
        sample: Sample,
        transitions: Keys | None,
        config: HypothesisConfig,
        reset_steps: Indices | None = None,
        is_censored: Mask | None = None,
    ) -> None:
        self.is_censored = (
            np.zeros(len(sample.symbols), bool) if is_censored is None else is_censored
        )
        self._time_origins = sample.bounds[:-1]
        if reset_steps is not None and len(reset_steps):
            sample = replace(sample, rewards=sample.rewards.copy())
            sample.rewards[reset_steps] = np.nan
            self._time_origins = self._time_origins + np.isin(self._time_origins, reset_steps)
        self.sample, self.config = sample, config
        self.alphabet, self.symbols, self.rewards = sample.alphabet, sample.symbols, sample.rewards
        self.terminations = sample.get_terminations()
        self.is_tabular = transitions is not None
        self.transitions: Keys = np.arange(len(self)) if transitions is None else transitions
        self._indices_by_symbol: dict[int, Indices] = {}
        costs = self._find_time_dependent_costs()
        self.has_time_dependent_costs = costs is not None
        if costs is not None:
            self.rewards = round_differences(self.rewards - costs)

    @classmethod
    def from_dataset(cls, dataset: TransitionDataset, config: HypothesisConfig) -> Self:
        """A snapshot: later steps and labels of `dataset` do not change it."""
        size, transitions = dataset.finished_steps, None
        if dataset.tabular:
            transitions = dataset.state.array[:size].astype(np.int64) * len(dataset.actions)
            transitions += dataset.action.array[:size]
            transitions *= len(dataset.observations)
            transitions += dataset.next_state.array[:size]
        sample = replace(dataset.to_sample(), alphabet=list(dataset.alphabet))
        reset_steps = dataset.reset_steps.array
        is_censored = find_coincident_terminations(dataset)
        return cls(sample, transitions, config, reset_steps[reset_steps < size], is_censored)

    def __len__(self) -> int:
        return len(self.symbols)

    def get_indices(self, symbol: int) -> Indices:
        """The steps with this label and a known reward, except those at the time limit."""
        if symbol not in self._indices_by_symbol:
            self._indices_by_symbol[symbol] = np.flatnonzero(
                (self.symbols == symbol) & self.is_used
            )
        return self._indices_by_symbol[symbol]

    def find_varying_symbols(self, outputs: Values) -> list[int]:
        """The labels with more than one output, not counting steps at the time limit."""
        is_counted = self.is_used & ~np.isnan(outputs)
        symbols, outputs = self.symbols[is_counted], outputs[is_counted]
        example = np.zeros(len(self.alphabet))
        example[symbols] = outputs
        return np.flatnonzero(
            np.bincount(symbols[is_different(outputs, example[symbols])])
        ).tolist()

    @cached_property
    def is_used(self) -> Mask:
        return ~(self.at_time_limit | self.is_censored | np.isnan(self.rewards))

    @cached_property
    def starts_episode(self) -> Mask:
        return np.bincount(self.sample.bounds, minlength=len(self) + 1)[:-1] > 0

    @cached_property
    def times(self) -> Indices:
        """Each step's index within its episode; -1 for a reset step."""
        starts: Indices = self._repeat_per_step(self._time_origins)
        return np.arange(len(self)) - starts

    @cached_property
    def label_histories(self) -> Keys:
        """Equal for steps that follow the same labels."""
        return self._sum_prefixes(_hash_pairs(self.times, self.symbols))

    @cached_property
    def event_histories(self) -> Keys:
        """Equal for steps that follow the same nonempty labels."""
        is_event = (self.symbols != 0).astype(np.uint64)
        hashes = _hash_pairs(self._sum_prefixes(is_event), self.symbols)
        return self._sum_prefixes(hashes * is_event)

    @cached_property
    def at_time_limit(self) -> Mask:
        """The steps at which the environment reports its time limit as a termination."""
        mask = np.zeros(len(self), np.bool_)
        lengths = self.sample.bounds[1:] - self._time_origins
        if lengths.max(initial=0) <= self.config.max_counted_horizon:
            return mask
        last = self.sample.bounds[1:][lengths == lengths.max()] - 1
        last = last[self.terminations[last] == 1]
        if len(last) >= 2 and (not self.symbols[last].all() or np.ptp(self.symbols[last])):
            # A transition that always terminates is a hole or a goal, at any time step.
            nonterminal = np.isin(self.transitions[last], self.transitions[self.terminations == 0])
            mask[last] = nonterminal.sum() >= 2 or not self.is_tabular
        return mask

    def _find_time_dependent_costs(self) -> Values | None:
        """The reward of an unlabeled step at each step's time, if time alone determines it."""
        unlabeled = np.flatnonzero((self.symbols == 0) & ~np.isnan(self.rewards))
        rewards = self.rewards[unlabeled]
        if len(self.sample) < 2 or not len(rewards) or not np.ptp(rewards):
            return None
        times = self.times[unlabeled]
        costs = np.full(times.max() + 1, np.nan)
        costs[times] = rewards
        if is_different(rewards, costs[times]).any():
            return None
        if len(np.unique(costs[np.bincount(times) > 1])) <= self.config.max_counted_horizon:
            return None
        observed = np.flatnonzero(~np.isnan(costs))
        slope = np.diff(costs[observed[-2:]]) / np.diff(observed[-2:])
        extrapolated = slope * np.maximum(self.times - observed[-1], 0)
        return np.asarray(np.interp(self.times, observed, costs[observed]) + extrapolated)

    def _sum_prefixes(self, terms: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """For each step, the sum over the earlier steps of its episode, modulo 2**64."""
        sums = np.cumulative_sum(terms, include_initial=True)
        return np.asarray(sums[:-1] - self._repeat_per_step(sums[self.sample.bounds[:-1]]))

    def _repeat_per_step(self, per_episode: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(per_episode, np.diff(self.sample.bounds))


def _hash_pairs(indices: Keys, symbols: Keys) -> NDArray[np.uint64]:
    """The finalizer of SplitMix64."""
    bits: NDArray[np.uint64] = indices.astype(np.uint64) << np.uint64(32)
    bits += symbols.astype(np.uint64) + np.uint64(1)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits
