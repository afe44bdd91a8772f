"""Divides the steps among exploration strategies by stride scheduling."""

import math
from collections.abc import Iterator, Sequence

from larl.exploration.config import ExplorationConfig
from larl.exploration.protocols import EpisodeView, ExplorationStrategy, SubgoalController


class StrategyScheduler[A]:
    def __init__(
        self,
        strategies: Sequence[ExplorationStrategy[A]],
        controller: SubgoalController[A],
        config: ExplorationConfig,
    ) -> None:
        self._controller, self._config = controller, config
        self._passes = dict.fromkeys(strategies, 0.0)
        self._virtual_time = 0.0
        self._background_steps = 0
        self._running: tuple[ExplorationStrategy[A], float, int, int] | None = None

    def run_next_strategy(self, episode: EpisodeView) -> Iterator[A | None]:
        """The first strategy that preempts, or else the one furthest behind its share."""
        config, step_count = self._config, episode.total_steps
        self._charge_running_strategy(step_count)
        owed_steps = config.min_background_share * (step_count - config.grace_steps)
        weights = {}
        for strategy in self._passes:
            weight = strategy.get_weight(episode)
            if weight == math.inf and self._background_steps >= owed_steps:
                return strategy.generate_actions(episode)
            if 0 < weight < math.inf:
                weights[strategy] = weight
        strategy = min(weights, key=self._passes.__getitem__)
        # A strategy that was idle gets no credit for that time.
        self._virtual_time = max(self._virtual_time, self._passes[strategy])
        self._running = strategy, weights[strategy], step_count, self._controller.search_count
        return strategy.generate_actions(episode)

    def _charge_running_strategy(self, step_count: int) -> None:
        if self._running is None:
            return
        config = self._config
        (strategy, weight, first_step, first_search), self._running = self._running, None
        # Starting a strategy takes about as long as one search.
        searches = self._controller.search_count + 1 - max(first_search, config.free_search_count)
        charge = step_count - first_step + config.steps_per_search * max(0, searches)
        self._passes[strategy] = self._virtual_time + max(charge, config.min_charged_steps) / weight
        self._background_steps += step_count - first_step
