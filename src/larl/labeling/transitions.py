"""Evaluates expressions on a dataset, once for each distinct transition."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import DynamicArray
from larl.data.expressions import Expression, ExpressionError
from larl.data.values import thaw_node


class TransitionCache:
    def __init__(self, dataset: TransitionDataset) -> None:
        self.dataset = dataset
        self.errors: dict[str, tuple[int, str]] = {}
        """By expression, the first step on which it failed and the error message."""
        self._indices: dict[tuple[int, ...], int] = {}
        self._first_steps: list[int] = []
        self._by_step = DynamicArray(np.int32)
        self._values: dict[str, tuple[Expression, DynamicArray]] = {}
        self._observations: dict[int, Any] = {}

    def get_transition(self, step: int) -> tuple[Any, Any, Any, dict[str, Any]]:
        """The arguments of a labeling function. They are shared, and must not be modified."""
        dataset = self.dataset
        return (
            self.get_observation(dataset.state.array.item(step)),
            dataset.get_action(dataset.action.array.item(step)),
            self.get_observation(dataset.next_state.array.item(step)),
            dataset.get_info(step),
        )

    def get_observation(self, state: int) -> Any:
        """None if the observation is not stored."""
        if state not in self._observations:
            self._observations[state] = thaw_node(self.dataset.observations.nodes[state])
        return self._observations[state]

    def compute_values(self, text: str) -> NDArray[np.float64]:
        """The expression's value at each step; NaN where it fails."""
        self._index_steps()
        if text not in self._values:
            self._values[text] = Expression(text), DynamicArray(np.float64)
        expression, values = self._values[text]
        for step in self._first_steps[len(values.array) :]:
            try:
                values.append(float(expression.compute_value(*self.get_transition(step))))
            except ExpressionError as error:
                self.errors.setdefault(text, (step, str(error)))
                values.append(np.nan)
        return np.asarray(values.array[self._by_step.array], np.float64)

    def store_mask(self, text: str, mask: NDArray[np.bool_]) -> None:
        """Take truth values that were computed in bulk, which saves interpreting `text`."""
        self._index_steps()
        self._values[text] = Expression(text), DynamicArray(np.float64, mask[self._first_steps])

    def compute_mask(self, text: str) -> NDArray[np.bool_]:
        return np.abs(self.compute_values(text)) > 0

    def relabel_dataset(self, expressions: dict[str, str]) -> None:
        """Replace the dataset's labels in place. A reset step has no transition, and keeps its."""
        dataset = self.dataset
        self._index_steps()
        masks = [np.zeros(dataset.steps, np.bool_), *map(self.compute_mask, expressions.values())]
        rows = np.array(masks)[:, self._first_steps].T.tolist()
        names = ["", *expressions]
        labels: list[Label] = [
            frozenset(name for name, holds in zip(names, row, strict=True) if holds) for row in rows
        ]
        by_step = [labels[index] for index in self._by_step.array.tolist()]
        for step in dataset.reset_steps.array.tolist():
            by_step[step] = dataset.alphabet[dataset.symbol.array[step]]
        dataset.replace_labels(by_step)

    def group_transitions(self) -> NDArray[np.intp]:
        """An index for each step, equal for equal state, action and next state."""
        dataset = self.dataset
        actions = dataset.action.array
        pairs = dataset.state.array.astype(np.int64) * (actions.max(initial=0) + 1) + actions
        keys = pairs * len(dataset.observations) + dataset.next_state.array
        return np.unique(keys, return_inverse=True)[1]

    def _index_steps(self) -> None:
        dataset, begin = self.dataset, len(self._by_step.array)
        columns = dataset.state, dataset.action, dataset.next_state, dataset.info
        keys = zip(*(column.array[begin:].tolist() for column in columns), strict=True)
        for step, key in enumerate(keys, begin):
            index = self._indices.setdefault(key, len(self._indices))
            if index == len(self._first_steps):
                self._first_steps.append(step)
            self._by_step.append(index)
