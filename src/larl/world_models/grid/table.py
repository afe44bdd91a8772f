"""The steps from which rules are fitted, and the fit of each kind of rule."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.data.dynamic_array import ensure_capacity
from larl.world_models.grid.cells import UNKNOWN
from larl.world_models.grid.config import GridModelConfig
from larl.world_models.grid.features import FeatureSet, tabulate_values
from larl.world_models.grid.flags import HistoryFlag, LabelHistory, select_flags
from larl.world_models.grid.geometry import Motion
from larl.world_models.grid.tracking import LocalStep
from larl.world_models.rules import Effect, IntArray, Leaf, RuleTree, group_rows, learn_rules


class Column(IntEnum):
    """The members of `LocalStep`, in its order, and then the others."""

    ACTION = 0
    TARGET = 1
    OWN = 2
    FLAGS = 3
    MOVED = 4
    NEXT_OWN = 5
    FACED = 6
    UNDER = 7
    NEXT_TARGET = 8
    CHOSEN_ACTION = 9
    SYMBOL = 10
    IS_FIRST = 11
    TERMINATED = 12
    IS_MARKOVIAN = 13
    """False if the reward machine accounts for the step's reward or termination."""


class StepTable:
    """Rows whose target is `UNKNOWN`, such as reset steps, serve only the label history."""

    def __init__(self, config: GridModelConfig) -> None:
        self.config = config
        self.alphabet: list[Label] = []
        self._symbols: dict[Label, int] = {}
        self._rows = np.zeros((0, len(Column)), np.int64)
        self._rewards = np.zeros(0)
        self.row_count = 0

    @property
    def rows(self) -> IntArray:
        return self._rows[: self.row_count]

    @property
    def rewards(self) -> NDArray[np.float64]:
        """The Markovian reward component of each row."""
        return self._rewards[: self.row_count]

    def restore_rows(
        self, rows: IntArray, rewards: NDArray[np.float64], alphabet: Iterable[Label]
    ) -> None:
        self._rows, self._rewards, self.row_count = rows.copy(), rewards.copy(), len(rows)
        self.alphabet = list(alphabet)
        self._symbols = {label: symbol for symbol, label in enumerate(self.alphabet)}

    def add_step(
        self, step: LocalStep, chosen_action: int, label: Label, is_first: bool, terminated: bool
    ) -> None:
        if label not in self._symbols:
            self._symbols[label] = len(self.alphabet)
            self.alphabet.append(label)
        self.row_count += 1
        self._rows = ensure_capacity(self._rows, self.row_count)
        self._rewards = ensure_capacity(self._rewards, self.row_count)
        self.rows[-1] = *step, chosen_action, self._symbols[label], is_first, terminated, True

    def get_effects(self) -> IntArray:
        """By row, what the step changed. A cell that the agent entered counts as unchanged."""
        rows = self.rows
        moved = rows[:, Column.MOVED]
        next_target = np.where(moved, rows[:, Column.TARGET], rows[:, Column.NEXT_TARGET])
        return np.column_stack([moved, next_target, rows[:, Column.NEXT_OWN]])

    def fit_flags(self) -> tuple[HistoryFlag, ...]:
        """Select the history flags, and write their values into the rows."""
        rows = self.rows
        history = LabelHistory(self.alphabet, rows[:, Column.SYMBOL], rows[:, Column.IS_FIRST])
        flags = select_flags(history, rows[:, : Column.FLAGS], self.get_effects(), self.config)
        rows[:, Column.FLAGS] = history.compute_bits(flags)
        return flags

    def fit_action_rules(self, action: int, features: FeatureSet) -> RuleTree:
        rows = self.rows[self.rows[:, Column.ACTION] == action, : len(LocalStep._fields)]
        rows = rows[rows[:, Column.TARGET] != UNKNOWN]
        if not len(rows):
            sources = (None, *(candidates[0] for candidates in features.sources[1:]))
            return Leaf((Effect(sources, (0,) * len(sources)),), (1,))
        rows[:, [Column.FACED, Column.UNDER]] = 0
        rows, inverse = group_rows(rows)
        counts = np.bincount(inverse)
        # A cell that was entered and never seen again is assumed to be like the others.
        is_missing = rows[:, Column.NEXT_TARGET] == UNKNOWN
        seen = rows[~is_missing][np.argsort(counts[~is_missing], kind="stable")]
        typical = dict(seen[:, [Column.TARGET, Column.NEXT_TARGET]].tolist())
        targets = rows[is_missing, Column.TARGET].tolist()
        for index, target in zip(np.flatnonzero(is_missing), targets, strict=True):
            was_left = (seen[:, Column.MOVED] & (seen[:, Column.TARGET] == target)).any()
            rows[index, Column.NEXT_TARGET] = typical[target] if was_left else target
        values = tabulate_values(features.before_step, rows)
        outputs = tabulate_values(features.outputs, rows)
        return learn_rules(values, outputs, features.sources, counts, self.config.rules)

    def fit_label_rules(self, names: Iterable[str], features: FeatureSet) -> dict[str, RuleTree]:
        rows = self.rows[self.rows[:, Column.TARGET] != UNKNOWN]
        rows, inverse = group_rows(rows[:, np.r_[: Column.NEXT_TARGET, Column.SYMBOL]])
        values, counts = tabulate_values(features.after_step, rows), np.bincount(inverse)
        rules = {}
        for name in names:
            holds = np.array([[name in label] for label in self.alphabet], np.int64)[rows[:, -1]]
            rules[name] = learn_rules(values, holds, None, counts, self.config.rules)
        return rules

    def fit_outcome_rules(self, features: FeatureSet) -> tuple[RuleTree, tuple[float, ...]]:
        """Rewards are grouped into levels by the sign and binary exponent of their deviation."""
        is_markovian = self.rows[:, Column.IS_MARKOVIAN] == 1
        if not is_markovian.any():
            return Leaf((Effect((None, None), (0, 0)),), (1,)), (0.0,)
        rows, rewards = self.rows[is_markovian], self.rewards[is_markovian]
        typical = float(np.median(rewards))
        deviations = np.where(np.isclose(rewards, typical), 0.0, rewards - typical)
        keys = np.column_stack([deviations != 0, deviations > 0, np.frexp(deviations)[1]])
        levels = group_rows(np.vstack([keys, (0, 0, 0)]))[1][:-1]
        means = np.bincount(levels, deviations) / np.maximum(1, np.bincount(levels))
        rows, inverse = group_rows(
            np.column_stack([rows[:, : Column.NEXT_TARGET], rows[:, Column.TERMINATED], levels])
        )
        values = tabulate_values(features.after_step, rows)
        tree = learn_rules(values, rows[:, -2:], None, np.bincount(inverse), self.config.rules)
        return tree, tuple((typical + means).tolist())

    def fit_slip(self, motions: tuple[Motion, ...]) -> tuple[tuple[float, ...], ...]:
        counts = np.eye(len(motions))
        np.add.at(counts, (self.rows[:, Column.CHOSEN_ACTION], self.rows[:, Column.ACTION]), 1)
        return tuple(map(tuple, (counts / counts.sum(axis=1, keepdims=True)).tolist()))
