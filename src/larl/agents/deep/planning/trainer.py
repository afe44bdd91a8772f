"""Keeps the world model fitted to a growing dataset."""

from typing import NamedTuple

import numpy as np

from larl.agents.deep.encoding import ActionCodec
from larl.agents.deep.planning.config import PlanningConfig
from larl.agents.deep.planning.policy import EncodedModel
from larl.agents.deep.planning.transitions import (
    extend_names,
    extract_transitions,
    read_action_vectors,
)
from larl.agents.deep.state_encoder import StateEncoderTrainer
from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.world_models.neural.learner import ModelLearner
from larl.world_models.neural.planner import Planner
from larl.world_models.neural.transitions import MAX_PROPOSITIONS, Transitions
from larl.world_models.neural.validation import HeldOutErrors, measure_errors


class PriorModel(NamedTuple):
    """A model from another run, and the transitions that it was fitted to."""

    model: EncodedModel
    transitions: Transitions


class ModelTrainer:
    """`model` is None before the first fit. It is replaced, never modified."""

    def __init__(
        self,
        dataset: TransitionDataset,
        encoders: StateEncoderTrainer,
        seed: int,
        config: PlanningConfig,
        prior: PriorModel | None = None,
    ) -> None:
        self.dataset, self.encoders, self._seed, self._config = dataset, encoders, seed, config
        self.codec = ActionCodec(dataset.action_space)
        self.machine = ZERO_MACHINE
        self.model = prior.model if prior else None
        self.has_failed_plan = False
        self._errors = HeldOutErrors()
        self._prior = prior.transitions if prior else None
        self._learner: ModelLearner | None = None
        self._fitted_count = self._prior_count = len(self._prior or ())
        self._names = list(prior.model.planner.model.names if prior else ())
        self._symbol_count = 0

    @property
    def planner(self) -> Planner | None:
        return self.model.planner if self.model else None

    @property
    def held_out_error(self) -> float:
        """1 - F1 of the labels that recent models predicted for steps that they had not seen."""
        return self._errors.label_errors / max(1, self._errors.label_count)

    def find_obstacle(self) -> str | None:
        """Why no model can be fitted to the dataset, if so."""
        encoders, limit = self.encoders, self._config.max_state_size
        encoders.read_states()
        if encoders.matrix.value_range.has_nan.any():
            return "an observation has a NaN"
        if encoders.encoder.size > limit or len(self.codec.discrete_actions) > limit:
            return f"there are over {limit} state features or discrete actions"
        if len(self.names) > MAX_PROPOSITIONS:
            return f"there are over {MAX_PROPOSITIONS} propositions"
        return None

    def update_model(self) -> None:
        """Refit if enough steps have been added."""
        config = self._config
        due_count = config.refit_growth * self._fitted_count + config.first_fit_steps
        if self.has_failed_plan:
            due_count = config.early_refit_growth * self._fitted_count
        if self.planner and len(self.names) > len(self.planner.model.names):
            due_count = 0
        if self._prior_count + self.dataset.env_steps >= due_count:
            self.fit_model()

    def fit_model(self) -> EncodedModel:
        is_same_encoder = self.encoders.encoder is self.encoders.update_encoder()
        data = self.read_transitions()
        if self.planner and is_same_encoder:
            errors = measure_errors(self.planner.model, data, self._fitted_count)
            self._errors = HeldOutErrors(*np.add(errors, np.multiply(self._errors, 0.5)).tolist())
        if self._learner is None or not is_same_encoder:
            self._learner = self._create_learner()
        self.model = model = self._fit_transitions(self._learner, data)
        self._fitted_count, self.has_failed_plan = len(data), False
        return model

    def fit_temporary_model(self) -> EncodedModel:
        """A model for a policy that is requested before the first fit. The run is unaffected."""
        return self._fit_transitions(self._create_learner(), self.read_transitions())

    def read_transitions(self) -> Transitions:
        dataset, states = self.dataset, self.encoders.read_states()
        actions = read_action_vectors(dataset, self.codec)
        data = extract_transitions(dataset, states, actions, self.names, self.machine)
        return self._prior.concatenate(data) if self._prior else data

    def _fit_transitions(self, learner: ModelLearner, data: Transitions) -> EncodedModel:
        planner = Planner(learner.fit_model(data, self.names))
        return EncodedModel(planner, self.encoders.encoder, self.codec)

    @property
    def names(self) -> tuple[str, ...]:
        """The propositions, in the order of their bits."""
        if len(self.dataset.alphabet) > self._symbol_count:
            self._names = extend_names(self._names, self.dataset)
            self._symbol_count = len(self.dataset.alphabet)
        return tuple(self._names)

    def _create_learner(self) -> ModelLearner:
        rng = np.random.default_rng([self._seed, self.dataset.steps, 2])
        return ModelLearner(bool(self.codec.discrete_actions), rng, self._config.model)
