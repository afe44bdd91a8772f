"""Factored R-max: visits the targets' contexts, which are far fewer than the states."""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.agents.factored.config import FactoredAgentConfig
from larl.agents.table_controller import NO_LABELS, TableController
from larl.exploration import EpisodeView
from larl.world_models.factored import FactoredWorldModel
from larl.world_models.factored.coverage import (
    VisitCounter,
    list_control_scopes,
    list_small_scopes,
    list_target_scopes,
)
from larl.world_models.factored.variables import Parents


class Stage(NamedTuple):
    """Asks for `visit_count` visits to each reachable context of each scope."""

    scopes: tuple[Parents, ...]
    visit_count: int = 1


class ContextExplorer:
    """Executes the nearest pair with a context that is due in the first unfinished stage."""

    def __init__(
        self, controller: TableController[FactoredWorldModel], config: FactoredAgentConfig
    ) -> None:
        self._controller, self._config = controller, config
        self._counter = VisitCounter(controller.model, config.plan.exploration.max_failures)
        self._finished_stages: set[Stage] = set()
        self._list_stages()

    def get_weight(self, episode: EpisodeView) -> float:
        rank = self._find_open_rank()
        if rank == 0 or (rank == 1 and not episode.has_goal):
            return math.inf
        if rank < self._required_count:
            return self._config.plan.exploration.frontier_weights[episode.has_goal]
        return self._config.sweep_weights[episode.has_goal] * (rank < len(self._stages))

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        controller, rank = self._controller, self._find_open_rank()
        is_preempting = self.get_weight(episode) == math.inf
        min_steps = 1 if is_preempting else self._config.plan.exploration.min_rollout_steps
        last_step = episode.total_steps + min_steps
        while episode.total_steps < last_step and self._find_open_rank() == rank:
            stage = self._stages[rank]
            due_pairs = self._counter.find_due_pairs(*stage)
            if (yield from self._visit_due_pair(stage, due_pairs)):
                continue
            if episode.labels and controller.find_route(NO_LABELS, 0, True, due_pairs)[0]:
                yield None
            else:
                self._exhausted.add((stage, controller.get_state(is_initial=True)))
                self._finished_stages.add(stage)

    def observe_episode(self, episode: EpisodeView) -> None:
        pass

    def has_covered_contexts(self) -> bool:
        self._find_open_rank()
        return self._finished_stages.issuperset(self._stages[: self._required_count])

    def _visit_due_pair(
        self, stage: Stage, due_pairs: NDArray[np.bool_]
    ) -> Generator[int, None, bool]:
        """False if none is reachable. Attempts count, as a time limit can make them all fail."""
        controller, model = self._controller, self._controller.model
        pairs, _ = route = controller.find_route(NO_LABELS, goal_pairs=due_pairs)
        if not pairs:
            return False
        self._counter.record_attempt(stage.scopes, pairs[-1])
        deadline = controller.compute_deadline(route)
        while pairs and not (yield from controller.follow_route(pairs)):
            if controller.model is not model or len(controller.episode.labels) >= deadline:
                break
            pairs, _ = controller.find_route(NO_LABELS, goal_pairs=due_pairs)
        return True

    def _find_open_rank(self) -> int:
        if self._counter.model is not self._controller.model:
            self._counter.set_model(self._controller.model)
            self._list_stages()
        start = self._controller.get_state(is_initial=True)
        ranks = (i for i, stage in enumerate(self._stages) if (stage, start) not in self._exhausted)
        return next(ranks, len(self._stages))

    def _list_stages(self) -> None:
        """Later stages have larger scopes, to reveal dependencies that the model lacks."""
        model, config = self._controller.model, self._config
        self._exhausted: set[tuple[Stage, int]] = set()
        scopes = list_target_scopes(model)
        small = list_small_scopes(model, config.max_scope_features)
        joint = list_control_scopes(model, config.max_scope_features)
        first_sweep, *sweeps = (Stage((*small,), count) for count in config.sweep_visit_counts)
        self._stages = [Stage((*small,)), Stage((*joint,)), Stage((*scopes,)), first_sweep]
        self._stages += [Stage((self._counter.get_full_scope(),)), *sweeps]
        self._required_count = 3 if model.is_deterministic else 4
