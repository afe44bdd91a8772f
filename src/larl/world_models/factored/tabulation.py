"""Expands a dynamic Bayesian network into a transition table, for all states at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from larl.automata import EMPTY, Label, RewardMachine, tabulate_product
from larl.world_models.factored.conditionals import (
    Conditional,
    FloatArray,
    RewardConditional,
    TableSizeError,
)
from larl.world_models.factored.features import StateSpace
from larl.world_models.factored.variables import ACTION, REWARD, TERMINATION, Kind, Variable
from larl.world_models.rules import IntArray, group_rows
from larl.world_models.transition_table import TABLE_ENTRY, TransitionTable


@dataclass(frozen=True)
class Projection:
    """The features and flags in a table's state, which is `context * space.size + vector`.

    A context numbers the values of `flags` in binary, the first flag most significant.
    """

    indices: tuple[int, ...]
    """Of `space.features` among all features."""
    space: StateSpace
    flags: tuple[RewardMachine, ...]

    @property
    def state_count(self) -> int:
        return self.space.size << len(self.flags)

    def encode_vector(self, vector: Sequence[int], context: int) -> int:
        values = [vector[index] for index in self.indices]
        return context * self.space.size + self.space.encode_values(values)

    def decode_states(self, states: IntArray) -> dict[Variable, IntArray]:
        contexts, vectors = np.divmod(states, self.space.size)
        features = (Variable(Kind.CURRENT, index) for index in self.indices)
        columns = dict(zip(features, self.space.decode_states(vectors), strict=True))
        for bit, flag in enumerate(reversed(self.flags)):
            columns[Variable(Kind.FLAG, flag)] = contexts >> bit & 1
        return columns


def tabulate_network(
    conditionals: Mapping[Variable, Conditional],
    projection: Projection,
    action_count: int,
    max_entries: int,
    is_pessimistic: bool,
) -> TransitionTable:
    """`conditionals` is in a topological order, and has the ancestors of each of its targets.

    With `is_pessimistic`, a change in a context that was never observed loses the probability
    with which the rules are wrong.
    """
    pair_count = projection.state_count * action_count
    if pair_count > max_entries:
        raise TableSizeError(max_entries)
    pairs, probabilities = np.arange(pair_count), np.ones(pair_count)
    columns = projection.decode_states(pairs // action_count) | {ACTION: pairs % action_count}
    for target, conditional in conditionals.items():
        if target in (TERMINATION, REWARD):
            continue
        effects = conditional.predict_effects(columns, len(pairs))
        if len(effects.rows) > len(pairs):
            pairs, probabilities = pairs[effects.rows], probabilities[effects.rows]
            columns = {variable: column[effects.rows] for variable, column in columns.items()}
        probabilities = probabilities * effects.probabilities
        columns[target], is_constant = np.divmod(effects.codes, 2)
        if target.kind == Kind.NEXT:
            _, low, high = projection.space.features[projection.indices.index(target.key)]
            current = columns[Variable(Kind.CURRENT, target.key)]
            columns[target] = (columns[target] + current * (1 - is_constant)).clip(low, high)
            columns[Variable(Kind.CHANGE, target.key)] = columns[target] - current
            probabilities[~effects.is_observed] *= 1 - is_pessimistic * conditional.error_rate

    entries = np.zeros(len(pairs), TABLE_ENTRY)
    entries["probability"] = probabilities
    entries["termination"] = _predict_terminations(conditionals, columns, len(pairs))
    if isinstance(rewards := conditionals.get(REWARD), RewardConditional):
        entries["reward"] = rewards.predict_means(columns, len(pairs))[:, None]
    alphabet, entries["symbol"] = _collect_labels(columns, len(pairs))
    space = projection.space
    next_contexts = tabulate_product(projection.flags, alphabet)
    vectors = [columns[Variable(Kind.NEXT, index)] for index in projection.indices]
    entries["next_state"] = space.encode_columns(vectors, len(pairs)) + (
        space.size * next_contexts[pairs // (action_count * space.size), entries["symbol"]]
    )
    offsets = np.searchsorted(pairs, np.arange(pair_count + 1)).astype(np.int32)
    return TransitionTable(entries, offsets, action_count, alphabet)


def _predict_terminations(
    conditionals: Mapping[Variable, Conditional], columns: dict[Variable, IntArray], row_count: int
) -> FloatArray:
    if TERMINATION not in conditionals:
        return np.zeros(row_count)
    effects = conditionals[TERMINATION].predict_effects(columns, row_count)
    return np.bincount(effects.rows, effects.probabilities * (effects.codes // 2)).clip(0, 1)


def _collect_labels(
    columns: dict[Variable, IntArray], row_count: int
) -> tuple[list[Label], IntArray]:
    """The distinct labels, the empty one first, and each row's index among them."""
    propositions = [variable for variable in columns if variable.kind == Kind.PROPOSITION]
    symbols = np.zeros(row_count, np.int64)
    rows = np.flatnonzero(sum(columns[variable] for variable in propositions))
    if not len(rows):
        return [EMPTY], symbols
    distinct, inverse = group_rows(np.column_stack([columns[x][rows] for x in propositions]))
    symbols[rows] = inverse + 1
    labels = [frozenset(propositions[i].key for i in np.flatnonzero(row)) for row in distinct]
    return [EMPTY, *labels], symbols
