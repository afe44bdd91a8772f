"""The source of each step's label."""

import copy
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from larl.arguments import require_function
from larl.automata import EMPTY, Label, normalize_label
from larl.automata.labels import normalize_name
from larl.errors import LarlError

type Names = Iterable[str] | dict[str, Any] | None

MAX_STEPS_WITHOUT_LABELS = 1_000
DETECTIONS = "detections"
"""The key under which a stored `info` keeps probabilities, or labels before filtering."""
_COLLECTIONS = set, list, tuple
_IMMUTABLE = int, np.generic


class LabelingFunction(Protocol):
    """Maps a transition to the propositions that are true on it."""

    def __call__(self, obs: Any, action: Any, next_obs: Any, info: dict[str, Any], /) -> Names: ...


class LabelReader:
    """Reads each step's label from a labelling function, or else from `info["labels"]`."""

    def __init__(self, function: LabelingFunction | None) -> None:
        require_function("labels", function, "obs", "action", "next_obs", "info")
        self.function = function
        self.has_source = function is not None
        self.has_probabilities = False
        self.detections: dict[str, float] | None = None
        """Those of the last step, if its label does not show them in full."""
        self._observation: Any = None
        self._validated: dict[Label | None, Label] = {None: EMPTY}

    def begin_episode(self, observation: Any, info: dict[str, Any]) -> Label:
        """The label of the reset. A labelling function needs a transition, so it gives none."""
        if self.function is None:
            return self._convert_names(info.get("labels"))
        self._keep_observation(observation)
        return EMPTY

    def read_label(self, action: Any, observation: Any, info: dict[str, Any]) -> Label:
        self.detections = None
        if self.function is None:
            self.has_source = self.has_source or "labels" in info
            return self._convert_names(info.get("labels"))
        names = self.function(self._observation, action, observation, info)
        self._keep_observation(observation)
        return self._convert_names(names)

    def _keep_observation(self, observation: Any) -> None:
        # An environment may overwrite the array that it returned.
        is_immutable = isinstance(observation, _IMMUTABLE)
        self._observation = observation if is_immutable else copy.deepcopy(observation)

    def _convert_names(self, names: Any) -> Label:
        if isinstance(names, dict):
            values, names = names, _list_true_names(names)
            if any(map(_is_probability, values.values())):
                self.detections, self.has_probabilities = read_detections(values), True
        try:
            return self._validated[frozenset(names) if type(names) in _COLLECTIONS else names]
        except KeyError, TypeError:
            label = self._validate_names(names)
            return self._validated.setdefault(label, label)

    def _validate_names(self, names: Any) -> Label:
        try:
            return read_label(names)
        except LarlError as error:
            source = "The labelling function" if self.function else 'info["labels"]'
            raise LarlError(f"{source} gave {names!r:.80}. {error}") from error


def read_label(names: Names) -> Label:
    """The label, from any form that a labelling function may return."""
    if isinstance(names, dict):
        names = _list_true_names(names)
    return normalize_label(() if names is None else names)


def read_detections(names: Names) -> dict[str, float]:
    """The probability of each name that has a positive one."""
    if not isinstance(names, dict):
        return dict.fromkeys(sorted(read_label(names)), 1.0)
    positive = {name: value for name, value in names.items() if value}
    read_label(list(positive))
    return {normalize_name(k): float(v) if _is_probability(v) else 1.0 for k, v in positive.items()}


def _is_probability(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(0 < value < 1)


def _list_true_names(truth_values: dict[str, Any]) -> list[str]:
    if any(isinstance(value, str) for value in truth_values.values()):
        raise LarlError(
            "A label that is a dict maps each name to True or False, or to a probability, "
            f"unlike {truth_values!r:.80}."
        )
    return [
        name
        for name, value in truth_values.items()
        if (value > 0.5 if _is_probability(value) else value)
    ]


def make_missing_labels_error(step_count: int) -> LarlError:
    return LarlError(
        f'In {step_count:,} steps, the info from env.step never had a "labels" entry. '
        "Put the names that are true there, or pass labels=function."
    )
