"""The variables of a dynamic Bayesian network, and their values on a dataset's steps."""

import random
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata import RewardMachine
from larl.automata.kernels import run_automaton
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import ensure_capacity
from larl.world_models.factored.features import Feature, read_features
from larl.world_models.rules import IntArray


class Kind(Enum):
    ACTION = auto()
    CURRENT = auto()
    NEXT = auto()
    CHANGE = auto()
    FLAG = auto()
    PROPOSITION = auto()
    TERMINATION = auto()
    REWARD = auto()


class Variable(NamedTuple):
    kind: Kind
    key: Any = None
    """A feature's index, a flag's two-state machine, or a proposition's name."""

    @property
    def is_feature(self) -> bool:
        return self.kind in (Kind.CURRENT, Kind.NEXT, Kind.CHANGE)

    def format_name(self, features: Sequence[Feature]) -> str:
        if self.is_feature:
            prefix = {Kind.CURRENT: "", Kind.NEXT: "next ", Kind.CHANGE: "change of "}[self.kind]
            return f"{prefix}{features[self.key].name}"
        if self.kind == Kind.FLAG:
            return f"history of {' and '.join(sorted(self.key.names))}"
        return " ".join(filter(None, [self.kind.name.lower(), self.key]))


ACTION, TERMINATION, REWARD = map(Variable, (Kind.ACTION, Kind.TERMINATION, Kind.REWARD))

type Parents = tuple[Variable, ...]
type Columns = Mapping[Variable, IntArray]


def hash_contexts(columns: Columns, parents: Parents, row_count: int) -> IntArray:
    """A 64-bit linear hash of each row's values of `parents`."""
    keys = np.zeros(row_count, np.int64)
    for index, parent in enumerate(parents):
        keys += columns[parent] * _get_hash_weight(index)
    return keys


@cache
def _get_hash_weight(index: int) -> int:
    return random.Random(index).getrandbits(63) | 1


class FeatureCache:
    """The feature vector of each of a dataset's states."""

    def __init__(self, dataset: TransitionDataset, features: Sequence[Feature]) -> None:
        self.dataset, self.features = dataset, features
        self._state_count = 0
        self._matrix = np.zeros((0, len(features)), np.int64)

    def get_vector(self, state: int) -> list[int]:
        vector: list[int] = self.get_matrix()[state].tolist()
        return vector

    def get_matrix(self) -> IntArray:
        for state in range(self._state_count, len(self.dataset.observations)):
            self._matrix = ensure_capacity(self._matrix, state + 1)
            self._matrix[state] = read_features(self.features, self.dataset.get_observation(state))
            self._state_count += 1
        return self._matrix


class StepColumns(dict[Variable, IntArray]):
    """By variable, its value on each of `steps` but the reset steps, computed on use."""

    def __init__(self, features: FeatureCache, machine: RewardMachine, steps: range) -> None:
        self.features, self.machine = features, machine
        self.dataset = features.dataset
        reset_steps = self.dataset.reset_steps.array
        first, end = np.searchsorted(reset_steps, [steps.start, steps.stop])
        self.steps = np.delete(
            np.arange(steps.start, steps.stop), reset_steps[first:end] - steps.start
        )
        self._matrix = features.get_matrix()

    def __missing__(self, variable: Variable) -> IntArray:
        dataset, steps, (kind, key) = self.dataset, self.steps, variable
        column: Any
        match kind:
            case Kind.ACTION:
                column = dataset.action.array[steps]
            case Kind.CURRENT:
                column = self._matrix[dataset.state.array[steps], key]
            case Kind.NEXT:
                column = self._matrix[dataset.next_state.array[steps], key]
            case Kind.CHANGE:
                column = self[Variable(Kind.NEXT, key)] - self[Variable(Kind.CURRENT, key)]
            case Kind.FLAG:
                column = self._run_machine(key)
            case Kind.PROPOSITION:
                holds = np.array([key in label for label in dataset.alphabet])
                column = holds[dataset.symbol.array[steps]]
            case _:
                column = dataset.terminated.array[steps]
        self[variable] = column.astype(np.int64)
        return self[variable]

    def select_steps(self, steps: range) -> StepColumns:
        return StepColumns(self.features, self.machine, steps)

    def compute_machine_outputs(self) -> tuple[Any, Any]:
        """The machine's reward on each step, and whether it terminates there."""
        table = self.machine.table(self.dataset.alphabet)
        cells = self._run_machine(self.machine), self.dataset.symbol.array[self.steps]
        return table.reward[cells], table.ends[cells]

    def _run_machine(self, machine: RewardMachine) -> Any:
        """The machine's state before each step."""
        dataset = self.dataset
        bounds = np.append(dataset.bounds.array, dataset.steps)
        bounds = bounds[
            np.searchsorted(bounds, self.steps.min(initial=dataset.steps), "right") - 1 :
        ]
        states = np.empty(dataset.steps, np.int32)
        run_automaton(machine.table(dataset.alphabet).next, dataset.symbol.array, bounds, states)
        return states[self.steps]


class RowSelection(dict[Variable, IntArray]):
    """The rows of other columns where `mask` holds."""

    def __init__(self, columns: Columns, mask: NDArray[np.bool_]) -> None:
        self._columns, self._mask = columns, mask

    def __missing__(self, variable: Variable) -> IntArray:
        return self.setdefault(variable, self._columns[variable][self._mask])
