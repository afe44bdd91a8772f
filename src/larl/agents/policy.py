"""The result of training: a policy with its own memory of the labels."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label, RewardMachine, tabulate_product
from larl.data.actions import as_env_action
from larl.data.archive import read_archive, write_archive
from larl.data.beliefs import (
    BeliefTracker,
    LabelFields,
    LabelFilter,
    dump_label_fields,
    restore_label_fields,
)
from larl.data.expressions import LabelExpressions
from larl.data.labeling import Names, read_label
from larl.data.observations import StateIndex


class Policy(Protocol):
    @property
    def has_memory(self) -> bool:
        """Whether its actions can depend on the labels."""

    def reset(self) -> None:
        """Start an episode."""

    def act(self, observation: Any) -> Any:
        """The action to pass to `env.step`."""

    def observe(self, labels: Names) -> None:
        """Update the memory with the names that were true on the last step."""

    def knows_observation(self, observation: Any) -> bool:
        """Whether training covered the observation, so that `act` does not use a fallback."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `larl.load` reads."""


class _PolicyDocument(LabelFields):
    """Version 1 has no `layouts`, and no array `actions` to give their dtype."""

    memory: list[dict[str, Any]]
    keys: list[int | list[int | float] | str]
    layouts: NotRequired[list[str]]
    actions: list[Any]


class TabularPolicy:
    """Looks up the action by the observation and the states of some machines.

    `choices[product_state, state]` indexes `actions`. A product state numbers the machines'
    states in mixed radix, the first machine most significant. The last column is for
    observations that training never saw.
    """

    file_kind = "policy"
    label_function: LabelExpressions | None = None
    """The expressions that gave the labels in training."""
    label_filter: LabelFilter | None = None
    """For noisy detections. With it, the policy tracks a belief over the product states."""

    def __init__(
        self,
        memory: Sequence[RewardMachine],
        choices: NDArray[np.int32],
        index: StateIndex,
        actions: Sequence[Any],
    ) -> None:
        self.memory = tuple(memory)
        self.choices = choices
        self.index = index
        self.actions = actions
        self._transitions: dict[Label, list[int]] = {}
        self.reset()

    @property
    def has_memory(self) -> bool:
        return len(self.choices) > 1

    @cached_property
    def _tracker(self) -> BeliefTracker:
        assert self.label_filter is not None
        return BeliefTracker(self.memory, self.label_filter)

    def reset(self) -> None:
        self._product_state = 0
        vars(self).pop("_tracker", None)

    def act(self, observation: Any) -> Any:
        column = self._find_column(observation)
        if self.label_filter is None:
            return as_env_action(self.actions[self.choices[self._product_state, column]])
        choices = self.choices[:, column]
        return as_env_action(self._tracker.select_action(observation, choices, self.actions))

    def observe(self, labels: Names) -> None:
        if self.label_filter is not None:
            self._tracker.observe(labels)
            return
        label = read_label(labels)
        if label not in self._transitions:
            self._transitions[label] = tabulate_product(self.memory, [label])[:, 0].tolist()
        self._product_state = self._transitions[label][self._product_state]

    def knows_observation(self, observation: Any) -> bool:
        return 0 <= self._find_column(observation) < self.choices.shape[1] - 1

    def tabulate(
        self, observations: Iterable[Any], labels: Iterable[Names]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """`next_memory[memory, label]`, and the index of `action[memory, observation]`."""
        columns = [self._find_column(observation) for observation in observations]
        next_memory = tabulate_product(self.memory, [read_label(names) for names in labels])
        return next_memory, np.ascontiguousarray(self.choices[:, columns])

    def _find_column(self, observation: Any) -> int:
        # The index may have grown since the table was made.
        return min(self.index.find_state(observation), self.choices.shape[1] - 1)

    def save(self, path: str | os.PathLike[str]) -> None:
        actions = np.array(self.actions)
        document = {
            "memory": [machine.to_json() for machine in self.memory],
            "keys": self.index.keys[: self.choices.shape[1] - 1],
            "layouts": self.index.layouts,
            "actions": actions.tolist(),
            **dump_label_fields(self),
        }
        arrays = {"choices": self.choices}
        if type(self.actions[0]) is not int:
            arrays["actions"] = actions
        write_archive(path, self.file_kind, document, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, cls.file_kind, _PolicyDocument) as (document, arrays):
            memory = [RewardMachine.from_json(machine) for machine in document["memory"]]
            index = StateIndex(document["keys"], document.get("layouts", ()))
            actions = list(arrays.get("actions", document["actions"]))
            choices = arrays.get("choices", np.empty(0)).astype(np.int32)
            if choices.shape != (math.prod(map(len, memory)), len(index) + 1):
                raise ValueError("the table's shape does not match its machines and observations")
            if choices.min() < 0 or choices.max() >= len(actions):
                raise ValueError("the table has an action index out of range")
            return restore_label_fields(cls(memory, choices, index, actions), document)
