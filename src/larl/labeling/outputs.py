"""The code for the outputs (reward and termination), and a decision tree that predicts them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from larl.data.dataset import TransitionDataset
from larl.labeling.candidates import Candidates, unpack_bitset
from larl.labeling.config import LabelSearchConfig
from larl.labeling.kernels import Floats, Ints, pack_partition

type Path = tuple[tuple[int, bool], ...]
"""The predicates from the root to a leaf, each with its truth value."""


class OutputCode:
    """A Dirichlet-multinomial code for one class per step. `is_goal` has an entry per class."""

    def __init__(self, classes: Ints, is_goal: NDArray[np.bool_], concentration: float) -> None:
        self.classes, self.is_goal, self.class_count = classes, is_goal, len(is_goal)
        self.class_bits, self.total_bits = (
            np.append(0, np.log2(weight * concentration + np.arange(len(classes))).cumsum())
            for weight in (1, self.class_count)
        )

    @classmethod
    def from_dataset(cls, dataset: TransitionDataset, config: LabelSearchConfig) -> Self:
        """A goal has a positive reward above the mode. The code favors deterministic outputs."""
        levels = _find_reward_levels(dataset.reward.array, config)
        keys, classes = np.unique(2 * levels + dataset.terminated.array, return_inverse=True)
        is_positive = np.bincount(classes, dataset.reward.array) > 0
        is_goal = is_positive & (keys // 2 > np.bincount(levels).argmax())
        return cls(classes, is_goal, concentration=1 / max(dataset.steps, 100))

    @property
    def is_event(self) -> NDArray[np.bool_]:
        """By step, whether its class is not the most frequent one."""
        return np.asarray(self.classes != np.bincount(self.classes).argmax())

    def compute_bits(self, counts: Ints) -> Floats:
        """The code length of counts whose last axis is the class and last but one the context."""
        bits: Floats = self.total_bits[counts.sum(axis=-1)] - self.class_bits[counts].sum(axis=-1)
        return np.asarray(bits.sum(axis=-1))

    def count_classes(self, contexts: Ints) -> Ints:
        size = (contexts.max(initial=0) + 1) * self.class_count
        counts = np.bincount(contexts * self.class_count + self.classes, minlength=size)
        return counts.reshape(-1, self.class_count)


def _find_reward_levels(rewards: Floats, config: LabelSearchConfig) -> Ints:
    """An index for each step, which increases with the reward. Equal rewards have equal ones."""
    values, ranks, counts = np.unique(rewards.round(9), return_inverse=True, return_counts=True)
    max_count = config.max_reward_classes
    if len(values) <= max_count and np.count_nonzero(counts == 1) <= config.max_unique_rewards:
        return ranks
    if 2 * counts.max() > len(rewards):  # The others are noisy, or decay with time.
        return np.asarray(np.sign(ranks - counts.argmax()) + 1)
    gaps = np.diff(values)  # Wide gaps separate the levels under the noise.
    return np.append(0, (gaps > gaps.sum() / max_count).cumsum())[ranks]


@dataclass(frozen=True)
class OutputTree:
    """Leaf 0 holds the steps on which every predicate tested is false."""

    paths: tuple[Path, ...] = ((),)

    @property
    def predicates(self) -> list[int]:
        return list(dict.fromkeys(index for path in self.paths for index, _ in path))

    def assign_leaves(self, candidates: Candidates, step_count: int) -> Ints:
        leaves = np.zeros(step_count, np.int64)
        for leaf, path in enumerate(self.paths[1:], 1):
            rows = [candidates.bitsets[i] if holds else ~candidates.bitsets[i] for i, holds in path]
            leaves[unpack_bitset(np.bitwise_and.reduce(rows), step_count)] = leaf
        return leaves


def fit_output_tree(
    candidates: Candidates,
    is_allowed: NDArray[np.bool_],
    states: Ints,
    code: OutputCode,
    config: LabelSearchConfig,
) -> OutputTree:
    """Split leaves greedily while that shortens the code of the outputs given `states`."""
    state_count, indices = int(states.max()) + 1, np.flatnonzero(is_allowed)
    cells = pack_partition(states * code.class_count + code.classes, state_count * code.class_count)
    bitsets, costs = candidates.bitsets[indices], candidates.costs[indices]
    paths: list[Path] = [()]
    leaf_cells, leaf = [cells], 0
    while leaf < len(paths) < config.max_tree_leaves and len(indices):
        cells = leaf_cells[leaf]
        totals = np.bitwise_count(cells).sum(axis=1, dtype=np.int64).reshape(state_count, -1)
        if np.count_nonzero(totals.any(axis=0)) < 2:
            leaf += 1
            continue
        inside: Ints = np.zeros((len(indices), len(cells)), np.int64)
        for cell, bitset in enumerate(cells):
            words = np.flatnonzero(bitset)
            inside[:, cell] = np.bitwise_count(bitsets[:, words] & bitset[words]).sum(axis=1)
        inside = inside.reshape(len(indices), *totals.shape)
        bits = costs + code.compute_bits(inside) + code.compute_bits(totals - inside)
        # The true branch is the smaller one, so that leaf 0 has the uneventful steps.
        bits[2 * inside.sum(axis=(1, 2)) > totals.sum()] = math.inf
        best = int(bits.argmin())
        if bits[best] >= code.compute_bits(totals):
            leaf += 1
            continue
        paths.append((*paths[leaf], (int(indices[best]), True)))
        paths[leaf] += ((int(indices[best]), False),)
        leaf_cells.append(cells & bitsets[best])
        leaf_cells[leaf] = cells & ~bitsets[best]
    return OutputTree(tuple(paths))
