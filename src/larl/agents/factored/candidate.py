"""Decides when the factored world model is used in place of the table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from larl.agents.agent import Agent
from larl.agents.candidate import ModelCandidate
from larl.agents.factored.agent import FactoredAgent
from larl.agents.factored.config import FactoredAgentConfig
from larl.agents.factored.policy import FactoredPolicy
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, RewardMachine
from larl.errors import LarlError
from larl.world_models.factored import FactoredWorldModel, Feature
from larl.world_models.factored.coverage import (
    find_novel_steps,
    list_control_scopes,
    list_small_scopes,
)
from larl.world_models.factored.variables import FeatureCache, StepColumns
from larl.world_models.held_out import find_tabular_errors


@dataclass
class FactoredCandidate(ModelCandidate):
    features: Sequence[Feature]

    def __post_init__(self) -> None:
        self._config = FactoredAgentConfig(self.plan_config)
        self._cache = FeatureCache(self.dataset, self.features)
        self._machine = ZERO_MACHINE

    def challenge_table(self, machine: RewardMachine, first_step: int) -> Agent | None:
        self._machine = machine
        # The table also serves observations outside their space, and too large a product.
        with suppress(LarlError):
            if self._predicts_better(model := self._create_model(), first_step):
                return self._build_agent(model)
        return None

    def is_worse_than_table(self, first_step: int) -> bool:
        return not self._has_fewer_contexts(self._agent.model)

    def has_failed(self) -> bool:
        return self._agent.is_oversized

    def restore_agent(self, policy: Policy) -> Agent | None:
        if isinstance(policy, FactoredPolicy):
            with suppress(LarlError):
                self._machine = policy.memory[0]
                return self._build_agent(self._create_model())
        return None

    def _predicts_better(self, model: FactoredWorldModel, first: int) -> bool:
        """Fit `model` to the earlier steps, and test both models on the later ones.

        As for the table, a step in a context that was never observed counts as an error.
        """
        dataset, config = self.dataset, self._config
        tabular_error_rate = find_tabular_errors(dataset)[first:].mean()
        if tabular_error_rate < config.min_tabular_error_rate:
            return False
        model.fit_steps(self._select_steps(0, first))
        held_out = self._select_steps(first, dataset.steps)
        errors = model.find_errors(held_out) | self._find_novel_steps(model)[-len(held_out.steps) :]
        is_better = errors.mean() <= config.max_error_ratio * tabular_error_rate
        return bool(is_better) and self._has_fewer_contexts(model)

    def _has_fewer_contexts(self, model: FactoredWorldModel) -> bool:
        # Where no observation repeats, the tabular agent may have tried only one action so far.
        if not model.controllable and self.dataset.steps > self._config.max_uncontrolled_steps:
            return False
        max_count = self._config.max_novelty_ratio * find_tabular_errors(self.dataset).sum()
        return bool(self._find_novel_steps(model).sum() < max_count)

    def _find_novel_steps(self, model: FactoredWorldModel) -> NDArray[np.bool_]:
        feature_count = self._config.max_scope_features
        scopes = list_small_scopes(model, feature_count)
        # Two coordinates gain nothing from factoring: each position must be searched for labels.
        if len(model.controllable) <= feature_count:
            scopes += list_control_scopes(model, feature_count)
        return find_novel_steps(self._select_steps(0, self.dataset.steps), scopes)

    def _select_steps(self, first: int, end: int) -> StepColumns:
        return StepColumns(self._cache, self._machine, range(first, end))

    def _create_model(self) -> FactoredWorldModel:
        return FactoredWorldModel(self._cache.features, self._config.model)

    def _build_agent(self, model: FactoredWorldModel) -> FactoredAgent:
        model.fit_steps(self._select_steps(0, self.dataset.steps))
        self._agent = FactoredAgent(self.dataset, self.gamma, self.seed, model, self._config)
        return self._agent
