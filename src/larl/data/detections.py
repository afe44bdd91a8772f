"""What a labeling function reported, before a learned filter turns it into the step's label."""

import copy
from typing import Any

import numpy as np

from larl.automata import Label
from larl.data.dataset import TransitionDataset
from larl.data.expressions import LabelExpressions
from larl.data.labeling import DETECTIONS, LabelingFunction, LabelReader
from larl.data.values import thaw_node


def describe_score(name: str) -> str:
    """The expression for the detector's probability of `name`."""
    return f"get(info[{DETECTIONS!r}], {name!r}, 0)"


def describe_detection(name: str) -> str:
    return f"{describe_score(name)} > 0.5"


class FilteringReader(LabelReader):
    """Keeps each step's detections, and passes them through `label_filter` if there is one."""

    def __init__(self, function: LabelingFunction | None) -> None:
        super().__init__(function)
        self.has_source = True
        self.label_filter: LabelExpressions | None = None
        self._previous: Any = None

    def begin_episode(self, observation: Any, info: dict[str, Any]) -> Label:
        self._previous = copy.deepcopy(observation)
        return super().begin_episode(observation, info)

    def read_label(self, action: Any, observation: Any, info: dict[str, Any]) -> Label:
        label = super().read_label(action, observation, info)
        self.detections = self.detections or dict.fromkeys(sorted(label), 1.0)
        previous, self._previous = self._previous, copy.deepcopy(observation)
        if self.label_filter is None:
            return label
        return self.label_filter(previous, action, observation, {DETECTIONS: self.detections})


def store_detections(dataset: TransitionDataset) -> None:
    """Copy the label of each step into its `info`, unless that holds detections already."""
    keys = dataset.info.array.astype(np.int64) * len(dataset.alphabet) + dataset.symbol.array
    distinct, by_step = np.unique(keys, return_inverse=True)
    indices = []
    for key in distinct.tolist():
        index, symbol = divmod(key, len(dataset.alphabet))
        info = thaw_node(dataset.infos.nodes[index]) or {}
        info.setdefault(DETECTIONS, dict.fromkeys(sorted(dataset.alphabet[symbol]), 1.0))
        indices.append(dataset.infos.add_value(info))
    dataset.info.replace_values(np.take(indices, by_step))


def has_varying_labels(dataset: TransitionDataset) -> bool:
    """Whether some transition has had two labels."""
    columns = dataset.symbol, dataset.next_state, dataset.action, dataset.state
    rows = np.array([column.array for column in columns])
    changes = np.diff(rows[:, np.lexsort(rows)]) != 0
    return bool((changes[0] & ~changes[1:].any(axis=0)).any())
