"""Scopes: the small sets of variables whose joint values, or contexts, exploration covers.

A scope has either next values alone, or the action with current values.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from larl.world_models.factored.features import Feature, StateSpace
from larl.world_models.factored.model import FactoredWorldModel
from larl.world_models.factored.tabulation import Projection
from larl.world_models.factored.variables import (
    ACTION,
    Columns,
    Kind,
    Parents,
    StepColumns,
    Variable,
    hash_contexts,
)
from larl.world_models.rules import IntArray


def list_target_scopes(model: FactoredWorldModel) -> list[Parents]:
    scopes = (_to_scope(conditional.parents) for conditional in model.conditionals.values())
    return list(dict.fromkeys(filter(None, scopes)))


def list_control_scopes(model: FactoredWorldModel, feature_count: int) -> list[Parents]:
    """The action with each `feature_count` controllable features: a label may depend on those."""
    indices = (index for index in model.controllable if index in model.projection.indices)
    features = (Variable(Kind.CURRENT, index) for index in indices)
    return [(ACTION, *subset) for subset in itertools.combinations(features, feature_count)]


def list_small_scopes(model: FactoredWorldModel, max_features: int) -> list[Parents]:
    """Those of the targets with at most `max_features`, and each controllable feature's."""
    scopes = list_target_scopes(model)
    small = (scope for scope in scopes if sum(x.is_feature for x in scope) <= max_features)
    return list(dict.fromkeys([*small, *list_control_scopes(model, 1)]))


def find_novel_steps(columns: StepColumns, scopes: Iterable[Parents]) -> NDArray[np.bool_]:
    """By step, whether a context occurs with its features' next values for the first time."""
    is_novel = np.zeros(len(columns.steps), np.bool_)
    for scope in scopes:
        results = (x._replace(kind=Kind.NEXT) for x in scope if x.kind == Kind.CURRENT)
        keys = hash_contexts(columns, (*scope, *results), len(is_novel))
        is_novel[np.unique(keys, return_index=True)[1]] = True
    return is_novel


def _to_scope(parents: Parents) -> Parents:
    parents = tuple(parent for parent in parents if parent.kind != Kind.PROPOSITION)
    if all(parent.kind == Kind.NEXT for parent in parents):
        return parents
    indices = sorted({x.key for x in parents if x.kind in (Kind.CURRENT, Kind.NEXT)})
    flags = (parent for parent in parents if parent.kind == Kind.FLAG)
    return ACTION, *(Variable(Kind.CURRENT, index) for index in indices), *flags


@dataclass
class _ScopeCounts:
    pair_contexts: IntArray
    visits: IntArray
    step_count: int = 0


class VisitCounter:
    """Counts the visits to each context. `max_attempts` attempts at a visit count as one."""

    def __init__(self, model: FactoredWorldModel, max_attempts: int) -> None:
        self._max_attempts = max_attempts
        self._attempts: dict[tuple[Projection, Parents], IntArray] = {}
        self.set_model(model)

    def set_model(self, model: FactoredWorldModel) -> None:
        self.model, table = model, model.table
        self._counts: dict[Parents, _ScopeCounts] = {}
        self._states = model.projection.decode_states(np.arange(table.state_count))
        probabilities, sizes = table.entries["probability"], np.diff(table.offsets)
        maxima = np.maximum.reduceat(probabilities, table.offsets[:-1]).repeat(sizes)
        likeliest = np.flatnonzero(probabilities == maxima)
        firsts = np.searchsorted(likeliest, table.offsets[:-1])
        self._next_states = table.entries["next_state"][likeliest[firsts]]
        self._range, self._steps = range(model.step_count), model.columns

    def get_full_scope(self) -> Parents:
        return ACTION, *self._states

    def find_due_pairs(self, scopes: Iterable[Parents], visit_count: int) -> NDArray[np.bool_]:
        """The state-action pairs that would probably visit a context with too few visits."""
        is_due = np.zeros(len(self._next_states), np.bool_)
        for scope in scopes:
            counts = self._update_counts(scope)
            visits = (
                counts.visits + self._attempts[self.model.projection, scope] // self._max_attempts
            )
            is_due |= (visits < visit_count)[counts.pair_contexts]
        return is_due

    def record_attempt(self, scopes: Iterable[Parents], pair: int) -> None:
        for scope in scopes:
            context = self._counts[scope].pair_contexts[pair]
            self._attempts[self.model.projection, scope][context] += 1

    def _update_counts(self, scope: Parents) -> _ScopeCounts:
        model = self.model
        if scope not in self._counts:
            states, actions = np.divmod(np.arange(len(self._next_states)), model.table.action_count)
            columns = {ACTION: actions}
            for variable in set(scope) - {ACTION}:
                if variable.kind == Kind.NEXT:
                    columns[variable] = self._states[variable._replace(kind=Kind.CURRENT)][
                        self._next_states
                    ]
                else:
                    columns[variable] = self._states[variable][states]
            contexts, size = self._encode_contexts(columns, scope)
            self._counts[scope] = _ScopeCounts(contexts, np.zeros(size, np.int64))
            self._attempts.setdefault((model.projection, scope), np.zeros(size, np.int64))
        counts, step_count = self._counts[scope], model.columns.dataset.steps
        if counts.step_count < step_count:
            if self._range != (new_range := range(counts.step_count, step_count)):
                self._range, self._steps = new_range, model.columns.select_steps(new_range)
            np.add.at(counts.visits, self._encode_contexts(self._steps, scope)[0], 1)
            counts.step_count = step_count
        return counts

    def _encode_contexts(self, columns: Columns, scope: Parents) -> tuple[IntArray, int]:
        """Each row's context, and the number of contexts."""
        model, projection = self.model, self.model.projection
        features = dict(zip(projection.indices, projection.space.features, strict=True))
        sizes = {Kind.ACTION: model.table.action_count, Kind.FLAG: 2}
        space = StateSpace(
            tuple(
                features[x.key] if x.is_feature else Feature((), 0, sizes[x.kind] - 1)
                for x in scope
            )
        )
        values = [columns[variable] for variable in scope]
        return space.encode_columns(values, len(values[0])), space.size
