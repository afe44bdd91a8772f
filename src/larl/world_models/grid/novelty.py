"""Which contexts of the rules have been tested."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.kernels import hash_signatures
from larl.world_models.grid.table import Column, StepTable
from larl.world_models.rules import IntArray, group_rows


class KeySet:
    """Hashes whose accumulated weight has reached 1, as a sorted array for the search."""

    def __init__(self) -> None:
        self._weights: dict[int, float] = defaultdict(float)
        self._pending: list[int] = []
        self._keys = np.zeros(0, np.int64)

    def add_key(self, key: int, weight: float = 1.0) -> None:
        before = self._weights[key]
        self._weights[key] = after = before + weight
        if round(before, 6) < 1 <= round(after, 6):
            self._pending.append(key)

    @property
    def keys(self) -> IntArray:
        if self._pending:
            new = np.sort(self._pending)
            self._keys = np.insert(self._keys, np.searchsorted(self._keys, new), new)
            self._pending.clear()
        return self._keys


class ContextCoverage(KeySet):
    """A context needs more trials if a cell changed in it, or if its effects differed."""

    def __init__(self, dynamics: GridDynamics, table: StepTable) -> None:
        super().__init__()
        self._config, self._relevant_mask = table.config, dynamics.relevant_mask
        self._field_masks = np.array([field.mask for field in dynamics.geometry.fields])
        rows = np.hstack([table.rows[:, : Column.MOVED], table.get_effects()])
        rows, inverse = group_rows(rows)
        contexts = group_rows(rows[:, : Column.MOVED])[1]
        is_noisy = np.bincount(contexts)[contexts] > 1
        self._noisy = set(map(tuple, rows[is_noisy, : Column.MOVED].tolist()))
        for row, count in zip(rows.tolist(), np.bincount(inverse).tolist(), strict=True):
            self.add_context(row[: Column.MOVED], row[-2], count)

    def add_context(self, context: Iterable[int], next_target: int, count: int = 1) -> None:
        """`context` is the action, the target cell, the agent's cell and the flags."""
        action, target, own, flags = context
        trials = self._config.changing_context_trials if next_target != target else 1
        if (action, target, own, flags) in self._noisy:
            trials = self._config.noisy_context_trials
        masks = self._field_masks, self._relevant_mask
        for key in hash_signatures(*masks, action, target, own, flags):
            self.add_key(key, count / trials)
