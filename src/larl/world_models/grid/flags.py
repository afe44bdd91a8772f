"""Bits of the label history that stand for state which the view does not show."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from larl.automata import Label
from larl.world_models.grid.config import GridModelConfig
from larl.world_models.rules import IntArray, group_rows


@dataclass(frozen=True)
class HistoryFlag:
    """Set by one proposition until another clears it. If the two are equal, it lasts one step."""

    set_by: str
    cleared_by: str | None

    def __str__(self) -> str:
        if self.cleared_by == self.set_by:
            return f"previous({self.set_by})"
        if self.cleared_by is None:
            return f"once({self.set_by})"
        return f"({self.set_by} after {self.cleared_by})"


def advance_flags(flags: Sequence[HistoryFlag], bits: int, labels: Iterable[Label]) -> int:
    """`bits`, one for each of `flags`, after `labels`."""
    for label in labels if flags else ():
        for index, flag in enumerate(flags):
            if flag.set_by in label:
                bits |= 1 << index
            elif flag.cleared_by in label or flag.cleared_by == flag.set_by:
                bits &= ~(1 << index)
    return bits


class LabelHistory:
    """For each step, when each proposition last held before it in the same episode."""

    def __init__(self, alphabet: Sequence[Label], symbols: IntArray, is_first: IntArray) -> None:
        self._steps = np.arange(len(symbols))
        starts = np.maximum.accumulate(self._steps * is_first)
        self._last_steps: dict[str | None, IntArray] = {None: np.full(len(symbols), -1)}
        self.propositions = sorted({*label for label in alphabet})
        for name in self.propositions:
            holds = np.array([name in label for label in alphabet])[symbols]
            last = np.maximum.accumulate(np.where(holds, self._steps, -1))
            last = np.concatenate([[-1], last[:-1]])
            self._last_steps[name] = np.where(last >= starts, last, -1)

    def select_rows(self, rows: IntArray) -> LabelHistory:
        history = copy.copy(self)
        history._steps = self._steps[rows]
        history._last_steps = {name: steps[rows] for name, steps in self._last_steps.items()}
        return history

    def compute_bits(self, flags: Sequence[HistoryFlag]) -> IntArray:
        """The flags before each step."""
        bits = np.zeros_like(self._steps)
        for index, flag in enumerate(flags):
            set_at = self._last_steps[flag.set_by]
            cleared_at = self._last_steps[flag.cleared_by]
            if flag.cleared_by == flag.set_by:
                cleared_at = self._steps - 1
            bits |= ((set_at >= 0) & (set_at >= cleared_at)) << index
        return bits


def select_flags(
    history: LabelHistory, contexts: IntArray, outcomes: IntArray, config: GridModelConfig
) -> tuple[HistoryFlag, ...]:
    """Greedily, the flags that shorten the description of `outcomes` given `contexts`."""
    context_ids = group_rows(contexts)[1]
    pairs, pair_ids = group_rows(np.column_stack([context_ids, outcomes]))
    outcome_counts = np.bincount(pairs[:, 0])
    rows = np.flatnonzero(outcome_counts[context_ids] > 1)[-config.max_flag_steps :]
    names = history.propositions
    if not len(rows) or not names:
        return ()
    # Sequential form of the Dirichlet-multinomial code: a cost per observation so far.
    concentration, counts = config.rules.concentration, np.arange(len(rows))
    pair_terms, context_terms = (
        np.concatenate([[0], np.log(counts + prior).cumsum()])
        for prior in (concentration, 2 * concentration)
    )
    context_ids, pair_ids = (
        np.unique(ids[rows], return_inverse=True)[1] for ids in (context_ids, pair_ids)
    )

    history = history.select_rows(rows)

    def compute_length(flags: Sequence[HistoryFlag]) -> float:
        bits = history.compute_bits(flags)
        by_context, by_pair = (
            np.bincount(ids << len(flags) | bits) for ids in (context_ids, pair_ids)
        )
        return float(context_terms[by_context].sum() - pair_terms[by_pair].sum())

    # A flag that is never cleared is the simplest, so it has the shortest name.
    name_length = math.log(len(names))
    candidates = {
        HistoryFlag(name, other): name_length * (1 if other is None else 2)
        for other in (None, *names)
        for name in names
    }
    flags: tuple[HistoryFlag, ...] = ()
    while len(flags) < config.max_flags:
        lengths = {flag: compute_length((*flags, flag)) + cost for flag, cost in candidates.items()}
        best = min(lengths, key=lengths.__getitem__)
        if lengths[best] + config.min_flag_evidence > compute_length(flags):
            break
        flags += (best,)
    return flags
