"""Visits state-action pairs: first the unknown ones, then all of them repeatedly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from larl.exploration.episode import restart_episode
from larl.exploration.protocols import EpisodeView
from larl.exploration.strategy import BaseStrategy
from larl.exploration.tabular.controller import TabularController


@dataclass(eq=False)
class FrontierExplorer(BaseStrategy[int]):
    """Executes the nearest pair whose outcome is neither observed nor predicted by a prior."""

    controller: TabularController

    def __post_init__(self) -> None:
        self._model_version: object = None
        self._exhausted_starts: set[int] = set()

    def get_weight(self, episode: EpisodeView) -> float:
        if not self._has_frontier():
            return 0
        return math.inf if self._is_preempting() else self.config.frontier_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        controller = self.controller
        last_step = episode.total_steps + (
            1 if self._is_preempting() else self.config.min_rollout_steps
        )
        while episode.total_steps < last_step and self._has_frontier():
            if not (yield from controller.visit_due_pair(0)):
                if episode.labels and controller.has_due_pair(0):
                    yield None
                else:
                    self._exhausted_starts.add(controller.episode.initial_state)

    def _has_frontier(self) -> bool:
        model = self.controller.model
        version = model.generation, len(model.dataset.observations), model.reopened_count
        if version != self._model_version:
            self._model_version = version
            self._exhausted_starts.clear()
        return self.controller.episode.initial_state not in self._exhausted_starts

    def _is_preempting(self) -> bool:
        """Later, the remaining frontier is hard to reach, and shares the steps."""
        dataset = self.controller.model.dataset
        pair_count = len(dataset.observations) * len(dataset.actions)
        return dataset.steps <= self.config.frontier_visit_factor * pair_count


@dataclass(eq=False)
class TransitionSweep(BaseStrategy[int]):
    """Executes every pair once more. Odd sweeps first visit each proposition, to open doors."""

    controller: TabularController
    completed_count: int = 0
    _is_visiting: bool = False

    @property
    def is_complete(self) -> bool:
        is_stochastic = self.controller.model.effects.estimates.is_stochastic
        return self.completed_count >= self.config.min_sweep_counts[is_stochastic]

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.sweep_weights[self.is_complete]

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        controller, sweep = self.controller, self.completed_count + 1
        yield from restart_episode(episode)
        # If the episode ended during the previous visit, it is skipped this time.
        self._is_visiting = sweep % 2 == 1 and not self._is_visiting
        for _ in range(self.rng.integers(1, 3) if self._is_visiting else 0):
            yield from self._visit_propositions(episode)
        self._is_visiting = False
        length = max(self.config.min_rollout_steps, 2 * controller.model.state_count)
        last_step = len(episode.labels) + length
        while len(episode.labels) < last_step:
            if not (yield from controller.visit_due_pair(sweep)):
                if not controller.has_due_pair(sweep):
                    self.completed_count = sweep
                    return
                yield None

    def _visit_propositions(self, episode: EpisodeView) -> Iterator[int]:
        seen = set[str]()
        while labels := [
            x for x in episode.alphabet if not (x <= seen or episode.predicts_termination(x))
        ]:
            if not (yield from self.controller.reach_labels(labels)):
                return
            seen |= episode.labels[-1]
