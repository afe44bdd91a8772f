"""A stored factored world model: the transitions of a tabular one, and their features."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from larl.agents.factored import FactoredAgent, FactoredAgentConfig, build_factored_policy
from larl.agents.plan import PlanConfig
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, RewardMachine
from larl.data.archive import read_archive
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot
from larl.formatting import format_count
from larl.training.settings import Settings
from larl.training.transfer.model import LearnedWorldModel, ModelInfo, Plan
from larl.training.transfer.snapshots import create_dataset, replace_columns
from larl.training.transfer.tabular import TabularModel, solve_table
from larl.training.transfer.tabular_transfer import TabularTransfer
from larl.world_models.factored import FactoredWorldModel, Feature
from larl.world_models.factored.features import FeatureDocument


class _Document(TypedDict):
    features: list[FeatureDocument]


class FactoredModel(TabularModel):
    kind = "factored_world_model"

    @classmethod
    def from_run(
        cls, policy: Any, history: DatasetSnapshot, info: ModelInfo, prior: LearnedWorldModel | None
    ) -> Self:
        return super().from_run(policy, history, info, prior)._fit_features(policy.features)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        with read_archive(path, cls.kind, _Document) as (document, _):
            features = list(map(Feature.from_document, document["features"]))
        return super().load_file(path)._fit_features(features)

    def to_archive(self) -> tuple[Mapping[str, Any], Arrays]:
        document, arrays = super().to_archive()
        return {**document, "features": self._factored.features}, arrays

    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan:
        projection, table = self._factored.tabulate_relevant_features()
        solution, values = solve_table(table, machine, gamma)
        value = values[self._factored.list_initial_states(projection)].mean()
        policy = build_factored_policy(self._factored, projection, machine, solution)
        return Plan(policy, float(value))

    def begin_transfer(self, dataset: TransitionDataset, settings: Settings) -> FactoredTransfer:
        self._check_spaces(dataset, settings.spaces)
        transfer = FactoredTransfer(self._select_transitions(dataset.actions), dataset, settings)
        transfer.features = self._factored.features
        return transfer

    def __str__(self) -> str:
        steps = format_count(self.step_count, "step")
        return f"A factored world model from {steps}.\n{self._factored}"

    def _fit_features(self, features: Sequence[Feature]) -> Self:
        unknown = np.full(self._snapshot.bounds[-1], np.nan)
        dataset = create_dataset(replace_columns(self._snapshot, reward=unknown), self._actions)
        self._predictor = self._factored = model = FactoredWorldModel(features)
        model.fit_dataset(dataset, ZERO_MACHINE)
        self._table = model.table
        self._initial_states = np.array(model.list_initial_states(model.projection))
        return self


class FactoredTransfer(TabularTransfer):
    features: Sequence[Feature]

    def build_agent(self) -> FactoredAgent:
        settings, dataset = self._settings, self._merge_datasets()
        config = FactoredAgentConfig(settings.options.get("config") or PlanConfig())
        model = FactoredWorldModel(self.features, config.model)
        model.fit_dataset(dataset, ZERO_MACHINE)
        self._agent = FactoredAgent(self._dataset, settings.gamma, settings.seed, model, config)
        return self._agent

    def plan_machine(self, machine: RewardMachine) -> Policy:
        return self._agent.plan_machine(machine)
