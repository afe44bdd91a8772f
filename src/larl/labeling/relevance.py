"""Feature selection among propositions: which ones depend on anything, by G-tests.

Propositions that hold at random make almost every step's label distinct. That slows every learner,
so the others are learned on first.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.data.dataset import TransitionDataset

type Indices = NDArray[np.integer]


@dataclass(frozen=True)
class RelevanceConfig:
    min_random_names: int = 12
    """With fewer, labels are not projected."""
    first_alphabet_size: int = 32
    review_growth: float = 1.25
    max_steps: int = 5_000
    """The tests use this many of the latest steps."""


@dataclass
class PropositionSelector:
    """Projects the dataset's labels onto the relevant names, while those explain the rewards."""

    dataset: TransitionDataset
    config: RelevanceConfig = field(default_factory=RelevanceConfig)

    def __post_init__(self) -> None:
        self.max_alphabet_size: float = self.config.first_alphabet_size
        self._next_step = 0.0
        self._is_abandoned = False

    @property
    def names(self) -> frozenset[str] | None:
        return self.dataset.projection.names if self.dataset.projection else None

    def is_review_due(self, is_stopping: bool) -> bool:
        dataset = self.dataset
        is_late = dataset.projection and (is_stopping or dataset.steps >= self._next_step)
        return is_late or len(dataset.alphabet) >= self.max_alphabet_size

    def revise_names(self, required: frozenset[str], is_explained: bool) -> frozenset[str] | None:
        """The names to project onto, or None for all. `is_explained` judges the current ones."""
        if self._is_abandoned:
            return None
        names = _select_propositions(self.dataset, self.names or frozenset(), self.config)
        names = None if names is None else names | required
        self._is_abandoned = names is not None and names == self.names and not is_explained
        return None if self._is_abandoned else names

    def schedule_review(self) -> None:
        dataset, config = self.dataset, self.config
        self._next_step = config.review_growth * dataset.steps
        size = max(config.first_alphabet_size, 2 * len(dataset.alphabet))
        self.max_alphabet_size = math.inf if self._is_abandoned else size


def _select_propositions(
    dataset: TransitionDataset, kept: frozenset[str], config: RelevanceConfig
) -> frozenset[str] | None:
    """The names that depend on the state, the transition, the previous step or the reward.

    Those in `kept` need half the evidence. None if few names have been seen to hold at random.
    """
    window = slice(-config.max_steps, None)
    alphabet, symbols = dataset.observed.alphabet, dataset.observed.symbol.array[window].tolist()
    names, steps, holders = _list_occurrences([alphabet[symbol] for symbol in symbols])
    if len(names) < config.min_random_names:
        return None
    states, actions, next_states, rewards = (
        column.array[window]
        for column in (dataset.state, dataset.action, dataset.next_state, dataset.reward)
    )
    counts = np.bincount(holders)
    base_rates = counts / len(states)
    pairs = states.astype(np.int64) * len(dataset.actions) + actions
    transitions = pairs * len(dataset.observations) + next_states
    by_transition = _count_repeats(transitions, steps, holders)
    by_state = _count_repeats(next_states, steps, holders)
    codes = holders * (len(states) + 1) + steps
    is_extreme = rewards > np.quantile(rewards, 0.9)
    tests = (
        by_transition,
        by_state,
        (np.bincount(holders, np.isin(codes + 1, codes)), counts),
        (np.bincount(holders, is_extreme[steps]), np.full(len(names), is_extreme.sum())),
    )
    evidence = np.max([_compute_log_ratios(x, n, base_rates) for x, n in tests], axis=0)
    threshold = np.log(len(names))
    is_relevant = evidence > threshold * np.array([0.5 if x in kept else 1 for x in names])
    is_random = ~is_relevant & (by_transition[0] < by_transition[1])
    if is_random.sum() < config.min_random_names:
        return None
    # Once few names remain that have held on every visit to their states, those are kept too.
    is_unrefuted = ~is_relevant & (by_state[0] == by_state[1])
    is_relevant |= is_unrefuted & (is_unrefuted.sum() < config.min_random_names / 2)
    return frozenset(itertools.compress(names, is_relevant)) | kept.difference(names)


def _list_occurrences(labels: Sequence[Label]) -> tuple[list[str], Indices, Indices]:
    """The names, and the step and the name's index for each time that one holds."""
    names = sorted(frozenset[str]().union(*labels))
    indices = {name: index for index, name in enumerate(names)}
    holders = np.fromiter(map(indices.__getitem__, itertools.chain(*labels)), np.int64)
    return names, np.repeat(np.arange(len(labels)), list(map(len, labels))), holders


def _count_repeats(keys: Indices, steps: Indices, holders: Indices) -> tuple[Indices, Indices]:
    """By name, over the keys on which it has held once: further holds, and further visits."""
    _, groups, visit_counts = np.unique(keys, return_inverse=True, return_counts=True)
    names, held_groups = np.divmod(np.unique(holders * len(keys) + groups[steps]), len(keys))
    trials = np.bincount(names, visit_counts[held_groups] - 1).astype(np.int64)
    return np.bincount(holders) - np.bincount(names), trials


def _compute_log_ratios(
    hits: NDArray[np.number], trials: Indices, base_rates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The log-likelihood ratio of each observed rate to its base rate; 0 unless it is higher."""
    base_rates = base_rates.clip(max=1 - 1e-9)
    rates = np.clip(hits / np.maximum(trials, 1), base_rates, 1 - 1e-9)
    misses = trials - hits
    return np.asarray(
        hits * np.log(rates / base_rates) + misses * np.log((1 - rates) / (1 - base_rates))
    )
