"""A policy that maps its surroundings and plans within each episode."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from larl.agents.grid.retry import add_retry_state
from larl.automata import EMPTY, RewardMachine
from larl.data.actions import as_env_action
from larl.data.archive import read_archive, write_archive
from larl.data.beliefs import LabelFields, dump_label_fields, restore_label_fields
from larl.data.labeling import Names, read_label
from larl.world_models.grid import (
    Goal,
    GridState,
    GridWorldModel,
    Navigator,
    Objective,
    PlannerConfig,
)
from larl.world_models.grid.storage import ModelDocument


class _PolicyDocument(LabelFields):
    model: ModelDocument
    machine: dict[str, Any]
    gamma: float


class GridPolicy:
    """Maximizes the discounted reward of `machine` on `world_model`, which it does not change.

    Call `act` once for each step, and take the action that it returns: the map depends on it.
    If an episode continues after a terminal reward, the policy seeks that reward on another cell.
    """

    world_model_kind = "grid"

    def __init__(
        self,
        world_model: GridWorldModel,
        machine: RewardMachine,
        gamma: float,
        config: PlannerConfig | None = None,
    ) -> None:
        self.world_model, self.machine, self.gamma = world_model, machine, gamma
        self._initial_goal = Goal(machine)
        self._navigator = Navigator(world_model, gamma, config or PlannerConfig(), False)
        self.reset()

    @property
    def has_memory(self) -> bool:
        return len(self.machine) > 1 or bool(self.world_model.require_dynamics().flags)

    @property
    def held_out_error(self) -> float:
        """The share of recent training steps that the model ruled out before it saw them."""
        return self.world_model.error_rate

    @property
    def state(self) -> GridState:
        """The map and the pose at the latest call of `act`."""
        return self._navigator.tracker.state

    @property
    def objective(self) -> Objective:
        """What the latest action was planned for."""
        return self._navigator.objective

    def reset(self) -> None:
        self._action: int | None = None
        self._label, self._machine_state = EMPTY, self.machine.initial
        self._goal, self._expects_termination = self._initial_goal, False
        self._rng = np.random.default_rng(0)

    def act(self, observation: Any) -> Any:
        navigator, actions = self._navigator, self.world_model.actions
        if self._action is None:
            navigator.begin_episode(observation)
            navigator.observe_label(self._label)
        else:
            navigator.observe_step(self._action, observation, self._label)
        if self._expects_termination:
            self._goal = Goal(add_retry_state(self.machine, self._machine_state))
            self._machine_state, self._expects_termination = self._goal.machine.initial, False
            navigator.refuted_action = self._action
        action = navigator.choose_action(self._goal, self._machine_state)
        self._action = int(self._rng.integers(len(actions))) if action is None else action
        self._label = EMPTY
        return as_env_action(actions[self._action])

    def observe(self, labels: Names) -> None:
        self._label = read_label(labels)
        self._machine_state, reward, ends = self._goal.machine.step(
            self._machine_state, self._label
        )
        self._expects_termination = ends and reward > 0

    def knows_observation(self, observation: Any) -> bool:
        """True for any grid of the right shape, since the rules generalize to unseen cells."""
        return bool(self.world_model.codec.encode_view(observation).size)

    def save(self, path: str | os.PathLike[str]) -> None:
        model, arrays = self.world_model.to_archive()
        document = _PolicyDocument(model=model, machine=self.machine.to_json(), gamma=self.gamma)
        write_archive(path, "grid_policy", {**document, **dump_label_fields(self)}, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, "grid_policy", _PolicyDocument) as (document, arrays):
            if not 0 < document["gamma"] < 1:
                raise ValueError(f"gamma is {document['gamma']}")
            model = GridWorldModel.from_archive(document["model"], arrays)
            policy = cls(model, RewardMachine.from_json(document["machine"]), document["gamma"])
            return restore_label_fields(policy, document)
