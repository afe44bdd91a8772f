"""A stored neural world model: its weights, and the transitions that a later run adds to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from larl.agents.deep import DeepAgent, DeepConfig, PlanningPolicy
from larl.agents.deep.planning.policy import EncodedModel, EncodedModelDocument, select_arrays
from larl.agents.deep.planning.trainer import ModelTrainer, PriorModel
from larl.agents.deep.state_encoder import StateEncoderTrainer
from larl.automata import Label, Nfa, RewardMachine
from larl.data.archive import read_archive
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot
from larl.errors import LarlError
from larl.formatting import format_count
from larl.training.settings import Settings
from larl.training.transfer.model import LearnedWorldModel, ModelInfo, Plan
from larl.world_models import Outcome
from larl.world_models.neural.config import ValidationConfig
from larl.world_models.neural.planner import Planner
from larl.world_models.neural.transitions import TERMINATION, Floats, Transitions
from larl.world_models.neural.validation import describe_contradiction

_DATA_PREFIX = "transitions."


class _Document(EncodedModelDocument):
    info: ModelInfo


class NeuralWorldModel(LearnedWorldModel):
    kind = "neural_world_model"
    method = "deep"

    def __init__(self, model: EncodedModel, transitions: Transitions, info: ModelInfo) -> None:
        self.info, self._model = info, model.planner.model.remove_rewards()
        self._encoded = replace(model, planner=Planner(self._model))
        self._transitions = replace(transitions, rewards=np.full(len(transitions), np.nan))

    @classmethod
    def from_run(
        cls, policy: Any, history: DatasetSnapshot, info: ModelInfo, prior: LearnedWorldModel | None
    ) -> Self:
        """The policy's own model, unless it has none or that lacks a proposition."""
        dataset = TransitionDataset(policy.encoder.space, policy.codec.env_space, tabular=False)
        dataset.restore_snapshot(history)
        encoders = StateEncoderTrainer(dataset, 0, "cpu", policy.encoder)
        trainer = ModelTrainer(dataset, encoders, 0, DeepConfig().planning)
        if obstacle := trainer.find_obstacle() or (not dataset.env_steps and "it has no steps"):
            raise LarlError(f"The run has no world model, since {obstacle}. Train another run.")
        if isinstance(prior, NeuralWorldModel):
            source = NeuralTransfer(PriorModel(prior._encoded, prior._transitions), dataset)
            if not source.check_new_steps():
                trainer = source.trainer
        trainer.machine = policy.machine
        if isinstance(policy, PlanningPolicy) and policy.model.planner.model.names == trainer.names:
            return cls(policy.model, trainer.read_transitions(), info)
        return cls(trainer.fit_model(), trainer.read_transitions(), info)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        with read_archive(path, cls.kind, _Document) as (document, arrays):
            model = EncodedModel.deserialize(document, arrays)
            sizes = model.planner.model.state_size, model.planner.model.action_size
            transitions = Transitions.from_arrays(select_arrays(arrays, _DATA_PREFIX), *sizes)
            return cls(model, transitions, document["info"])

    def to_archive(self) -> tuple[Mapping[str, Any], Arrays]:
        document, arrays = self._encoded.serialize()
        columns = {_DATA_PREFIX + name: x for name, x in self._transitions.to_arrays().items()}
        return document, {**arrays, **columns}

    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan:
        """The value is known only where the planner has a graph."""
        policy, data = PlanningPolicy(machine, self._encoded, gamma, False), self._transitions
        if self._encoded.planner.graph is None:
            return Plan(policy, None)
        starts = data.states[data.starts_episode], data.actions[data.starts_episode]
        value = policy.values.estimate_values(*starts)[:, 0].mean()
        return Plan(policy, float(value + policy.values.objective.step_reward / (1 - gamma)))

    def to_nfa(self) -> Nfa:
        masks = self._model.statistics.masks.tolist()
        return Nfa.from_alphabet(list(dict.fromkeys(map(self._model.decode_mask, masks))))

    def begin_transfer(self, dataset: TransitionDataset, settings: Settings) -> NeuralTransfer:
        """A log does not state bounds, so only the sizes of its spaces are compared."""
        encoded = self._encoded
        stored = encoded.encoder.space, encoded.codec.env_space
        given = dataset.observation_space, dataset.action_space
        if self.info.spaces:
            is_compatible = stored == given
        else:
            is_compatible = all(
                type(old) is type(new) and spaces.flatdim(old) == spaces.flatdim(new)
                for old, new in zip(stored, given, strict=True)
            )
        if not is_compatible:
            raise self.make_spaces_error(settings.spaces)
        return NeuralTransfer(PriorModel(encoded, self._transitions), dataset, settings)

    def encode_state(self, observation: Any, history: Sequence[Label] = ()) -> Floats:
        return self._encoded.encoder.encode_observation(observation)

    def predict_outcomes(self, state: Floats, action: Any) -> Sequence[Outcome[Floats]]:
        """One outcome for each member of the ensemble. A continuous action is given as its value.

        A label that the environment reports one step late is predicted on the step that causes it.
        """
        model, codec = self._model.remove_margins(), self._encoded.codec
        if codec.discrete_actions:
            vector = np.eye(model.action_size, dtype=np.float32)[action]
        else:
            vector = codec.encode_actions(np.ravel(action))
        member_count, outcomes = len(model.dynamics.input_weight), []
        for member in range(member_count):
            step = model.simulate_paths(None, state, vector[None, None], member_count, member)
            mask = int(step.masks[0, 0, member])
            label, terminates = model.decode_mask(mask), float(mask & TERMINATION)
            outcomes.append(Outcome(1 / member_count, step.states[0, 0], label, 0.0, terminates))
        return outcomes

    def __str__(self) -> str:
        model, steps = self._model, format_count(self.step_count, "step")
        lines = [f"A neural world model from {steps}, with {model.state_size} state features."]
        for index, name in enumerate(["termination", *model.names]):
            regions = np.flatnonzero(model.regions.bits == 1 << index)
            features = [model.regions.features[x, : model.regions.sizes[x]] for x in regions]
            if features:
                lines.append(
                    f"  {name}: regions on the features {' and '.join(map(str, features))}"
                )
        return "\n".join(lines)


@dataclass
class NeuralTransfer:
    """New steps extend the stored ones. If they contradict the model, the run starts without it."""

    prior: PriorModel | None
    dataset: TransitionDataset
    settings: Settings | None = None
    check_growth: float = 1.25
    min_check_interval: int = 40

    def __post_init__(self) -> None:
        assert self.prior is not None
        encoders = StateEncoderTrainer(self.dataset, 0, "cpu", self.prior.model.encoder)
        self.trainer = ModelTrainer(self.dataset, encoders, 0, DeepConfig().planning, self.prior)
        self._next_check_step: float = self.min_check_interval

    def build_agent(self) -> DeepAgent:
        assert self.settings is not None
        arguments = self.dataset, self.settings.gamma, self.settings.seed, self.prior
        self._agent = DeepAgent(*arguments, **self.settings.options)
        return self._agent

    def plan_machine(self, machine: RewardMachine) -> Any:
        policy = self._agent.get_policy()
        return replace(policy, machine=machine) if isinstance(policy, PlanningPolicy) else policy

    def check_new_steps(self) -> str | None:
        if self.prior is None or self.dataset.env_steps < self._next_check_step:
            return None
        step = self.dataset.env_steps
        self._next_check_step = max(step + self.min_check_interval, self.check_growth * step)
        message = self.trainer.find_obstacle() or describe_contradiction(
            self.prior.model.planner.model,
            self.trainer.read_transitions(),
            len(self.prior.transitions),
            ValidationConfig(),
        )
        if not message:
            return None
        self.prior = None
        return f"{message}, so it is learned again."
