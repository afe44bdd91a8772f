"""The deep agent's policy and its file format: weights and JSON, so that loading runs no code."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import safetensors
import safetensors.torch
import torch
from gymnasium import spaces

from larl.agents.deep.encoding import (
    ActionCodec,
    NetworkAction,
    ObservationScaler,
    ValueRange,
    Vector,
)
from larl.agents.deep.network import Network
from larl.agents.deep.state_encoder import StateEncoder
from larl.automata import RewardMachine
from larl.corruption import check_version, report_corruption, validate_document
from larl.data.labeling import Names, read_label
from larl.data.spaces import space_from_json, space_to_json
from larl.storage import write_atomically

KIND = "deep_policy"
VERSION = 2
_ENCODER_PREFIX = "encoder."


class _Document(TypedDict):
    """The JSON header, besides its kind and version."""

    machine: dict[str, Any]
    skills: int
    activation: str
    low: list[float]
    high: list[float]
    observed_range: NotRequired[tuple[list[float], list[float], list[bool]]]
    observation_space: dict[str, Any]
    action_space: dict[str, Any]


@dataclass(eq=False, repr=False)
class DeepPolicy:
    """Acts greedily on the observation and the machine state.

    The network's goals are the machine states, then `skill_count` skills that only training uses.
    """

    machine: RewardMachine
    skill_count: int
    network: Network
    scaler: ObservationScaler
    observed_range: ValueRange
    encoder: StateEncoder
    codec: ActionCodec

    def __post_init__(self) -> None:
        self._state_indices = {state: index for index, state in enumerate(self.machine.states)}
        self._state = self.machine.initial

    @property
    def has_memory(self) -> bool:
        return len(self.machine) > 1

    def reset(self) -> None:
        self._state = self.machine.initial

    def act(self, observation: Any) -> Any:
        vector = self.encoder.encode_observation(observation)
        action = self.select_action(vector, self._state_indices[self._state])
        return self.codec.decode_action(action)

    def select_action(self, vector: Vector, machine_state: int) -> NetworkAction:
        """The greedy action for a state vector and the index of a machine state."""
        goal_count = len(self._state_indices) + self.skill_count
        inputs = self.scaler.encode_inputs(vector[None], machine_state, goal_count)
        return self.codec.select_greedy(self.network(inputs))

    def knows_observation(self, observation: Any) -> bool:
        """Whether each value is within its range in the data that these weights were trained on."""
        return self.observed_range.contains_vector(self.encoder.encode_observation(observation))

    def observe(self, labels: Names) -> None:
        self._state = self.machine.step(self._state, read_label(labels))[0]

    def __repr__(self) -> str:
        algorithm = "DQN" if self.codec.discrete_actions else "SAC"
        return f"DeepPolicy({algorithm}, machine states: {len(self.machine)})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `larl.load` reads."""
        document = {
            "kind": KIND,
            "version": VERSION,
            "machine": self.machine.to_json(),
            "skills": self.skill_count,
            "activation": self.network.activation,
            "low": self.scaler.low.tolist(),
            "high": self.scaler.high.tolist(),
            "observed_range": [part.tolist() for part in self.observed_range],
            "observation_space": space_to_json(self.encoder.space),
            "action_space": space_to_json(self.codec.env_space),
        }
        tensors = dict(self.network.weights)
        for name, array in self.encoder.to_arrays().items():
            tensors[_ENCODER_PREFIX + name] = torch.from_numpy(array)
        data = safetensors.torch.save(tensors, {"larl": json.dumps(document)})
        write_atomically(path, data)

    @classmethod
    def load(cls, path: Path) -> "DeepPolicy":
        with (
            report_corruption(path, safetensors.SafetensorError),
            safetensors.safe_open(path, "pt") as file,
        ):
            header = json.loads((file.metadata() or {}).get("larl", "{}"))
            check_version(path, header, KIND, VERSION)
            document = validate_document(header, _Document)
            bounds = document["low"], document["high"]
            default_range = *bounds, [False] * len(bounds[0])
            low, high, has_nan = document.get("observed_range", default_range)
            tensors = file.get_tensors()
            encoder_arrays = {
                name.removeprefix(_ENCODER_PREFIX): tensors.pop(name).numpy()
                for name in list(tensors)
                if name.startswith(_ENCODER_PREFIX)
            }
            policy = cls(
                RewardMachine.from_json(document["machine"]),
                document["skills"],
                # A copy, because the file is memory-mapped and a resumed run replaces it.
                Network(tensors, document["activation"]).copy_to("cpu"),
                ObservationScaler(*np.array(bounds, np.float32)),
                ValueRange(
                    np.array(low, np.float32), np.array(high, np.float32), np.array(has_nan)
                ),
                StateEncoder.from_arrays(
                    space_from_json(document["observation_space"]), encoder_arrays
                ),
                ActionCodec(space_from_json(document["action_space"])),
            )
            policy._validate_sizes()
            return policy

    def _validate_sizes(self) -> None:
        size = self.encoder.size
        if {*map(len, (self.scaler.low, *self.observed_range))} != {size} or self.skill_count < 1:
            raise ValueError(f"expected {size} values in each bound, and at least 1 skill")
        input_size = size + len(self.machine) + self.skill_count
        self.network.validate_layers(input_size, spaces.flatdim(self.codec.network_space))
