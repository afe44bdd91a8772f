"""A policy over the few features that the task depends on."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from larl.agents.policy import TabularPolicy
from larl.automata import RewardMachine
from larl.data.archive import read_archive, write_archive
from larl.data.beliefs import LabelFields, dump_label_fields, restore_label_fields
from larl.data.observations import StateIndex
from larl.world_models import Solution
from larl.world_models.factored import FactoredWorldModel, Feature, StateSpace, read_features
from larl.world_models.factored.features import FeatureDocument
from larl.world_models.factored.tabulation import Projection


class _PolicyDocument(LabelFields):
    memory: list[dict[str, Any]]
    features: list[FeatureDocument]
    space: list[FeatureDocument]
    held_out_error: float


class FactoredPolicy(TabularPolicy):
    """Its columns are the vectors of `space`, observed or not. `features` includes ignored ones."""

    world_model_kind = "factored"

    def __init__(
        self,
        memory: Sequence[RewardMachine],
        choices: NDArray[np.int32],
        features: Sequence[Feature],
        space: StateSpace,
        actions: Sequence[Any],
        held_out_error: float = 0.0,
    ) -> None:
        super().__init__(memory, choices, StateIndex(), actions)
        self.features, self.space, self.held_out_error = features, space, held_out_error

    def knows_observation(self, observation: Any) -> bool:
        features = self.space.features
        values = zip(features, read_features(features, observation), strict=True)
        return all(feature.low <= value <= feature.high for feature, value in values)

    def _find_column(self, observation: Any) -> int:
        return self.space.encode_values(read_features(self.space.features, observation))

    def save(self, path: str | os.PathLike[str]) -> None:
        document = {
            "memory": [machine.to_json() for machine in self.memory],
            "features": self.features,
            "space": self.space.features,
            "held_out_error": self.held_out_error,
            **dump_label_fields(self),
        }
        arrays = {"choices": self.choices, "actions": np.array(self.actions)}
        write_archive(path, "factored_policy", document, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, "factored_policy", _PolicyDocument) as (document, arrays):
            memory = [RewardMachine.from_json(machine) for machine in document["memory"]]
            space = StateSpace(tuple(map(Feature.from_document, document["space"])))
            actions = np.atleast_1d(arrays.get("actions", np.empty(0)))
            choices = arrays.get("choices", np.empty(0)).astype(np.int32)
            shape = math.prod(map(len, memory)), space.size
            if not memory or choices.shape != shape or min(space.shape, default=1) < 1:
                raise ValueError("the table's shape does not match its machines and features")
            if choices.min() < 0 or choices.max() >= len(actions):
                raise ValueError("the table has an action index out of range")
            listed = actions.tolist() if actions.ndim == 1 else list(actions)
            features = list(map(Feature.from_document, document["features"]))
            policy = cls(memory, choices, features, space, listed, document["held_out_error"])
            return restore_label_fields(policy, document)


def build_factored_policy(
    model: FactoredWorldModel, projection: Projection, machine: RewardMachine, solution: Solution
) -> FactoredPolicy:
    choices = solution.actions.reshape(-1, projection.space.size)
    memory, actions = [machine, *projection.flags], model.columns.dataset.actions
    return FactoredPolicy(memory, choices, model.features, projection.space, actions)
