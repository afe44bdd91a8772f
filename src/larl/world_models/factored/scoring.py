"""A target's observed effects, and their description length given a set of parents.

An effect adds a constant to the current value or sets a constant. Its code is `2 * constant` in the
first case and `2 * constant + 1` in the second. Each step of a feature fits one of each.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.world_models.factored.config import StructureConfig
from larl.world_models.factored.variables import (
    ACTION,
    Columns,
    Kind,
    Parents,
    RowSelection,
    Variable,
    hash_contexts,
)
from larl.world_models.rules import IntArray


class Score(NamedTuple):
    code_length: float
    is_deterministic: bool
    repeat_share: float
    """Of the steps, those whose context occurred before."""


class TargetSamples:
    """`effects[i, row]` indexes `codes`; effect 0 adds a constant and effect 1 sets one."""

    def __init__(self, target: Variable, columns: Columns, config: StructureConfig) -> None:
        self.target, self.columns, self._config = target, columns, config
        constants = 2 * columns[target] + 1
        is_feature = target.kind == Kind.NEXT
        changes = 2 * columns[Variable(Kind.CHANGE, target.key)] if is_feature else constants
        self.codes, self.effects = np.unique([changes, constants], return_inverse=True)
        self.row_count = len(constants)
        self._concentrations = np.array(config.concentrations)
        self._scores: dict[frozenset[Variable], Score] = {}

    def score_parents(self, parents: Parents) -> Score:
        if (score := self._scores.get(frozenset(parents))) is None:
            keys = hash_contexts(self.columns, parents, self.row_count)
            groups = self.columns[ACTION] * (ACTION in parents)
            shared_counts = np.zeros((groups.max() + 1, len(self.codes)))
            lengths = np.zeros(len(self._concentrations))
            is_deterministic, repeat_count = _add_code_lengths(
                keys, np.argsort(keys, kind="stable"), self.effects, groups, self._concentrations,
                shared_counts, np.zeros(len(shared_counts)), np.zeros(len(self.codes)), lengths,
            )  # fmt: skip
            score = Score(lengths.min(), is_deterministic, repeat_count / self.row_count)
            self._scores[frozenset(parents)] = score
        return score

    def select_ambiguous_rows(self, parents: Parents) -> TargetSamples:
        """The rows of the contexts that have several effects."""
        keys = hash_contexts(self.columns, parents, self.row_count)
        _, examples, contexts = np.unique(keys, True, True)
        effects = self.assign_effects(contexts)
        mask = np.isin(contexts, contexts[effects != effects[examples][contexts]])
        return TargetSamples(self.target, RowSelection(self.columns, mask), self._config)

    def assign_effects(self, contexts: IntArray) -> IntArray:
        """Of each row's two effects, the more frequent one in its context, or else overall."""
        keys = contexts * len(self.codes) + self.effects
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        votes = counts[inverse] * (2 * self.row_count + 1)
        votes += np.bincount(self.effects.ravel())[self.effects]
        return np.asarray(np.where(votes[0] >= votes[1], *self.effects))


@njit(cache=True)
def _add_code_lengths(
    keys: IntArray,
    order: IntArray,
    effects: IntArray,
    groups: IntArray,
    concentrations: NDArray[np.float64],
    shared_counts: NDArray[np.float64],
    shared_totals: NDArray[np.float64],
    counts: NDArray[np.float64],
    lengths: NDArray[np.float64],
) -> tuple[bool, int]:
    """The prequential code of a hierarchical Dirichlet model, for each concentration.

    Contexts with the same action share a base distribution. A row's count is divided between its
    two effects in proportion to their probabilities. Returns whether one effect fits all rows of
    each context, and the number of rows that repeat a context.
    """
    first, repeat_count = 0, 0
    is_deterministic = has_one_change = has_one_value = True
    typical, uniform = concentrations[len(concentrations) // 2], 1 / len(counts)
    for index in range(len(order)):
        row = order[index]
        if keys[row] != keys[order[first]]:
            for earlier in range(first, index):
                counts[effects[0, order[earlier]]] = counts[effects[1, order[earlier]]] = 0
            first, has_one_change, has_one_value = index, True, True
        change, value, group = effects[0, row], effects[1, row], groups[row]
        has_one_change &= change == effects[0, order[first]]
        has_one_value &= value == effects[1, order[first]]
        is_deterministic &= has_one_change or has_one_value
        repeat_count += index > first

        scale, has_two = 1 / (shared_totals[group] + 1), change != value
        change_prior = has_two * scale * (shared_counts[group, change] + uniform)
        prior = change_prior + scale * (shared_counts[group, value] + uniform)
        change_count = has_two * counts[change]
        count = change_count + counts[value]
        for candidate in range(len(concentrations)):
            weight = concentrations[candidate]
            lengths[candidate] -= math.log((count + weight * prior) / (index - first + weight))

        total = count + typical * prior
        change_share = (change_count + typical * change_prior) / total
        counts[change] += change_share
        counts[value] += 1 - change_share
        shared_counts[group, change] += typical * change_prior / total
        shared_counts[group, value] += typical * (prior - change_prior) / total
        shared_totals[group] += typical * prior / total
    return is_deterministic, repeat_count
