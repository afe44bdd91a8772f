"""Executes the optimal policy of the tabular world model, replanning within a work budget."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from larl.exploration.config import ExplorationConfig
from larl.exploration.episode import EpisodeTracker, restart_episode
from larl.exploration.protocols import EpisodeView
from larl.world_models.planning import run_value_iteration
from larl.world_models.tabular.model import TabularWorldModel


@dataclass
class GreedyPlanner:
    """The budget counts work and not time, so that a seed gives the same run on any machine."""

    model: TabularWorldModel
    episode: EpisodeTracker
    gamma: float
    config: ExplorationConfig
    confidence_scale: float = 0.0

    def __post_init__(self) -> None:
        self._work = self._planned_step = 0
        self._product: object = None
        self._actions: list[list[int]] = []  # by product state and state
        self._has_value: list[bool] = []  # by product state

    def generate_actions(self) -> Iterator[int]:
        episode = self.episode
        self._update_plan()
        visited: set[tuple[int, int]] = set()
        # A policy that loops has shown all of its transitions after a few cycles.
        last_step = len(episode.labels) + self.config.min_rollout_steps
        while len(episode.labels) < last_step + 4 * len(visited):
            state, product_state = episode.state, episode.product_state
            visited.add((product_state, state))
            if state >= len(self._actions[product_state]):
                return
            yield self._actions[product_state][state]
            terminates = episode.automaton.edges_by_event[episode.event][product_state][3]
            if terminates or not self._has_value[episode.product_state]:
                return
            if episode.state == state:  # A prior may have missed a wall.
                self._update_plan()

    def _update_plan(self) -> None:
        model, config, step_count = self.model, self.config, self.episode.total_steps
        if self._product is model.product and self.episode.state < len(self._actions[0]):
            budget = config.free_planning_work + config.planning_work_per_step * step_count
            if step_count == self._planned_step or self._work > budget:
                return
        model.update_counts()
        solution = run_value_iteration(
            model.to_table(), model.product.machine, self.gamma, None, self.confidence_scale
        )
        self._product, self._planned_step = model.product, step_count
        self._actions = solution.actions.reshape(-1, model.state_count).tolist()
        self._has_value = np.any(solution.values.reshape(-1, model.state_count), axis=1).tolist()
        self._work += solution.work + config.planning_call_work


@dataclass(eq=False)
class OptimisticRollout:
    """Follows upper confidence bounds, and so retries pairs that few samples made look bad."""

    planner: GreedyPlanner

    def get_weight(self, episode: EpisodeView) -> float:
        return self.planner.config.optimistic_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        yield from restart_episode(episode)
        yield from self.planner.generate_actions()
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        pass
