"""A stored grid world model: its rules, and the local steps that they were fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from larl.agents.agent import Agent
from larl.agents.grid import GridAgent, GridPolicy
from larl.agents.policy import Policy
from larl.automata import EMPTY, Label, Nfa, RewardMachine
from larl.data.archive import read_archive
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot
from larl.formatting import format_count
from larl.training.methods import find_method
from larl.training.settings import Settings
from larl.training.transfer.model import LearnedWorldModel, ModelInfo, Plan
from larl.world_models.grid import GridWorldModel, find_grid
from larl.world_models.grid.storage import ModelDocument
from larl.world_models.grid.table import Column
from larl.world_models.grid.tracking import LocalStep
from larl.world_models.rules import group_rows


class _Document(TypedDict):
    info: ModelInfo
    model: ModelDocument


class GridModel(LearnedWorldModel):
    kind = "grid_world_model"

    def __init__(self, model: GridWorldModel, info: ModelInfo) -> None:
        self.info = info
        self._predictor = self._model = model

    @classmethod
    def from_run(
        cls, policy: Any, history: DatasetSnapshot, info: ModelInfo, prior: LearnedWorldModel | None
    ) -> Self:
        """Only terminations without a label and a reward are the environment's own."""
        model: GridWorldModel = policy.world_model.copy_model()
        dynamics, table = model.require_dynamics(), model.table
        is_unlabeled = np.array([not label for label in table.alphabet])[
            table.rows[:, Column.SYMBOL]
        ]
        table.rows[:, Column.TERMINATED] &= is_unlabeled & (table.rewards <= 0)
        table.rows[:, Column.TERMINATED] &= table.rows[:, Column.IS_MARKOVIAN]
        table.rows[:, Column.IS_MARKOVIAN], table.rewards[:] = 1, 0
        rules, levels = table.fit_outcome_rules(dynamics.features)
        model.dynamics = replace(dynamics, outcome_rules=rules, reward_levels=levels)
        return cls(model, info)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        with read_archive(path, cls.kind, _Document) as (document, arrays):
            return cls(GridWorldModel.from_archive(document["model"], arrays), document["info"])

    def to_archive(self) -> tuple[Mapping[str, Any], Arrays]:
        document, arrays = self._model.to_archive()
        return {"model": document}, arrays

    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan:
        return Plan(GridPolicy(self._model, machine, gamma), None)

    def to_nfa(self) -> Nfa:
        """A new layout may have the labels in any order."""
        return Nfa.from_alphabet(self._possible_labels)

    def begin_transfer(self, dataset: TransitionDataset, settings: Settings) -> GridTransfer:
        model = self._model.copy_model()
        has_actions = np.array_equal(dataset.actions, model.actions)
        codec = find_grid(dataset.observation_space)
        if codec and not self.info.spaces:  # A table does not state the range of its cells.
            codec = replace(model.codec, path=codec.path, shape=codec.shape)
        if not has_actions or codec != model.codec:
            raise self.make_spaces_error(settings.spaces)
        model.table.rows[:, Column.IS_MARKOVIAN] = 0
        return GridTransfer(model, dataset, settings, model.error_rate)

    def __str__(self) -> str:
        return f"A grid world model from {format_count(self.step_count, 'step')}.\n{self._model}"

    @cached_property
    def _possible_labels(self) -> set[Label]:
        """The observed labels, and those predicted with any observed cell held and in front."""
        dynamics, table = self._model.require_dynamics(), self._model.table
        labels = {EMPTY, *table.alphabet}
        cells = [Column.TARGET, Column.OWN, Column.NEXT_OWN, Column.FACED]
        held_codes = np.unique(table.rows[:, Column.NEXT_OWN]).tolist()
        faced_codes = np.unique(table.rows[:, [Column.TARGET, Column.FACED]]).tolist()
        templates = table.rows[:, : len(LocalStep._fields)].copy()
        templates[:, [*cells, Column.NEXT_TARGET]] = 0
        _, inverse = group_rows(templates)
        for row in table.rows[np.unique(inverse, return_index=True)[1], : templates.shape[1]]:
            step = LocalStep(*row.tolist())
            labels.update(
                dynamics.predict_label(step._replace(next_own=held, faced=faced))
                for held in held_codes
                for faced in faced_codes
            )
        return labels


@dataclass
class GridTransfer:
    """The rules adapt to single errors. If many predictions fail, the run starts without them."""

    model: GridWorldModel | None
    dataset: TransitionDataset
    settings: Settings
    stored_error_rate: float
    window_steps: int = 40
    max_error_increase: float = 0.25

    def build_agent(self) -> Agent:
        arguments = self.dataset, self.settings.gamma, self.settings.seed
        if self.model is None:
            self._agent = find_method("plan").build_agent(*arguments, self.settings.options)
        else:
            self._agent = GridAgent(*arguments, self.model)
        return self._agent

    def plan_machine(self, machine: RewardMachine) -> Policy:
        policy = self._agent.get_policy()
        if isinstance(policy, GridPolicy):
            return GridPolicy(policy.world_model, machine, self.settings.gamma)
        return policy

    def check_new_steps(self) -> str | None:
        if self.model is None:
            return None
        steps = range(self.dataset.steps - self.window_steps, self.dataset.steps)
        error_count = sum(self.model.prediction_errors.get(step, False) for step in steps)
        if error_count <= (self.stored_error_rate + self.max_error_increase) * self.window_steps:
            return None
        self.model = None
        return f"it mispredicted {error_count} of {self.window_steps} steps, and is learned again."
