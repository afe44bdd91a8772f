"""The model-based policy and its file format: arrays and JSON, so that loading runs no code."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, TypedDict

import numpy as np
import safetensors
import safetensors.numpy
from gymnasium import spaces

from larl.agents.deep.encoding import ActionCodec
from larl.agents.deep.state_encoder import StateEncoder
from larl.automata import RewardMachine
from larl.corruption import check_version, report_corruption, validate_document
from larl.data.beliefs import LabelFields, dump_label_fields, restore_label_fields
from larl.data.labeling import Names, read_label
from larl.data.spaces import space_from_json, space_to_json
from larl.storage import write_atomically
from larl.world_models.neural.objectives import tabulate_machine
from larl.world_models.neural.planner import Planner
from larl.world_models.neural.storage import (
    Arrays,
    ModelDocument,
    deserialize_model,
    serialize_model,
)
from larl.world_models.neural.transitions import Floats
from larl.world_models.neural.values import ValueFunction

KIND = "planning_policy"
VERSION = 1
_ENCODER_PREFIX = "encoder."


class EncodedModelDocument(TypedDict):
    model: ModelDocument
    observation_space: dict[str, Any]
    action_space: dict[str, Any]


class _PolicyDocument(EncodedModelDocument, LabelFields):
    machine: dict[str, Any]
    gamma: float
    has_baseline: bool


@dataclass(frozen=True, eq=False)
class EncodedModel:
    """A model's planner, with the encodings of the environment's observations and actions."""

    planner: Planner
    encoder: StateEncoder
    codec: ActionCodec

    def serialize(self) -> tuple[dict[str, Any], Arrays]:
        model, arrays = serialize_model(self.planner.model)
        document = {
            "model": model,
            "observation_space": space_to_json(self.encoder.space),
            "action_space": space_to_json(self.codec.env_space),
        }
        weights = {_ENCODER_PREFIX + name: x for name, x in self.encoder.to_arrays().items()}
        return document, {**arrays, **weights}

    @classmethod
    def deserialize(cls, document: EncodedModelDocument, arrays: Arrays) -> "EncodedModel":
        """Raises ValueError unless the parts are consistent."""
        model = deserialize_model(document["model"], arrays)
        weights = select_arrays(arrays, _ENCODER_PREFIX)
        encoder = StateEncoder.from_arrays(space_from_json(document["observation_space"]), weights)
        codec = ActionCodec(space_from_json(document["action_space"]))
        expected = encoder.size, spaces.flatdim(codec.network_space), bool(codec.discrete_actions)
        if (model.state_size, model.action_size, model.has_discrete_actions) != expected:
            raise ValueError("the model does not fit the stored spaces")
        return cls(Planner(model), encoder, codec)


def select_arrays(arrays: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}


@dataclass(eq=False, repr=False)
class PlanningPolicy:
    """Improves a short plan on every step. After `reset`, equal inputs give equal actions."""

    world_model_kind: ClassVar[str] = "neural"
    machine: RewardMachine
    model: EncodedModel
    gamma: float
    has_baseline: bool
    """Whether the model's Markovian rewards count, besides the machine's."""

    def __post_init__(self) -> None:
        self._state_indices = {state: index for index, state in enumerate(self.machine.states)}
        self.reset()

    @property
    def has_memory(self) -> bool:
        return len(self.machine) > 1

    @property
    def encoder(self) -> StateEncoder:
        return self.model.encoder

    @property
    def codec(self) -> ActionCodec:
        return self.model.codec

    @cached_property
    def values(self) -> ValueFunction:
        tabulate = partial(tabulate_machine, self.machine)
        return self.model.planner.build_values(tabulate, self.gamma, self.has_baseline)

    def reset(self) -> None:
        self._state, self._rng = self.machine.initial, np.random.default_rng(0)
        self._plan: Floats | None = None
        self._previous: Floats | None = None

    def act(self, observation: Any) -> Any:
        """A missing value, which is NaN, is replaced by the middle of its range."""
        vector = self.encoder.encode_observation(observation)
        middle = self.model.planner.model.statistics.bounds.mean(axis=0)
        action = self.select_action(np.where(np.isnan(vector), middle, vector))
        return self.codec.decode_action(
            int(action.argmax()) if self.codec.discrete_actions else action
        )

    def select_action(self, vector: Floats) -> Floats:
        """The action vector for the episode's next state vector."""
        history = vector if self._previous is None else self._previous, vector
        state, self._previous = self._state_indices[self._state], vector
        planner = self.model.planner
        self._plan, _ = planner.improve_plan(self._plan, history, state, self.values, self._rng)
        return np.asarray(self._plan[0])

    def observe(self, labels: Names) -> None:
        self._state = self.machine.step(self._state, read_label(labels))[0]

    def knows_observation(self, observation: Any) -> bool:
        """Whether each value is within its range in the data that the model was fitted to."""
        vector = self.encoder.encode_observation(observation)
        low, high = self.model.planner.model.statistics.bounds
        return bool(np.all((low <= vector) & (vector <= high)))

    def __repr__(self) -> str:
        return f"PlanningPolicy(machine states: {len(self.machine)})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `larl.load` reads."""
        document, arrays = self.model.serialize()
        document |= {"kind": KIND, "version": VERSION, "machine": self.machine.to_json()}
        document |= {"gamma": self.gamma, "has_baseline": self.has_baseline}
        document |= dump_label_fields(self)
        write_atomically(path, safetensors.numpy.save(dict(arrays), {"larl": json.dumps(document)}))

    @classmethod
    def load(cls, path: Path) -> "PlanningPolicy":
        with (
            report_corruption(path, safetensors.SafetensorError),
            safetensors.safe_open(path, "np") as file,
        ):
            header = json.loads((file.metadata() or {}).get("larl", "{}"))
            check_version(path, header, KIND, VERSION)
            document = validate_document(header, _PolicyDocument)
            if not 0 <= document["gamma"] < 1:
                raise ValueError(f"gamma is {document['gamma']}")
            model = EncodedModel.deserialize(document, file.get_tensors())
            machine = RewardMachine.from_json(document["machine"])
            policy = cls(machine, model, document["gamma"], document["has_baseline"])
            return restore_label_fields(policy, document)
