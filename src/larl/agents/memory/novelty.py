"""Count-based exploration on the memory world model, by real-time dynamic programming."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.agents.memory.config import MemoryAgentConfig
from larl.agents.table_controller import TableController
from larl.exploration import EpisodeView
from larl.world_models.memory import MemoryWorldModel
from larl.world_models.product import Records
from larl.world_models.rules import IntArray

type FloatArray = NDArray[np.float64]


class NoveltySearch:
    """Maximizes the discounted bonus of the next rarely visited pair.

    A shortest path would not do: hidden state is not drawn again when a step is retried.
    """

    def __init__(
        self, controller: TableController[MemoryWorldModel], config: MemoryAgentConfig
    ) -> None:
        self._controller, self._config = controller, config
        self._model: MemoryWorldModel | None = None
        self.has_covered_pairs = False
        """Whether its latest run executed no pair with few visits."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self._config.exploration.frontier_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        model, config = self._controller.model, self._config
        table, sweep_count = model.table, 1
        if model is not self._model:
            self._model, self._counts = model, model.visit_counts.astype(np.float64)
            self._weights = np.where(model.is_event, config.event_visit_weight, 1.0)
            self._values, sweep_count = np.zeros(table.state_count), config.initial_sweeps
            self._actions = np.zeros(table.state_count, np.int64)
        self.has_covered_pairs = True
        for _ in range(config.novelty_steps):
            _sweep_values(
                table.entries, table.offsets, model.visit_keys, self._counts, self._weights,
                self._values, self._actions, config.novelty_discount, sweep_count,
            )  # fmt: skip
            state, sweep_count = self._controller.get_state(), 1
            action = int(self._actions[state])
            key = model.visit_keys[state * table.action_count + action]
            self.has_covered_pairs &= self._counts[key] >= config.min_visit_count
            self._counts[key] += 1
            yield action

    def observe_episode(self, episode: EpisodeView) -> None:
        pass


@njit(cache=True)
def _sweep_values(
    entries: Records,
    offsets: NDArray[np.int32],
    keys: IntArray,
    counts: FloatArray,
    weights: FloatArray,
    values: FloatArray,
    actions: IntArray,
    discount: float,
    sweep_count: int,
) -> None:
    """A pair's value is its bonus or, if that is more, the value of its next state."""
    action_count = len(keys) // len(values)
    for _ in range(sweep_count):
        for state in range(len(values)):
            best_value = 0.0
            for pair in range(state * action_count, (state + 1) * action_count):
                value = 0.0
                for index in range(offsets[pair], offsets[pair + 1]):
                    entry = entries[index]
                    value += entry.probability * (1 - entry.termination) * values[entry.next_state]
                value = max(discount * value, 1 / (1 + weights[pair] * counts[keys[pair]]) ** 2)
                if value > best_value:
                    best_value, actions[state] = value, pair % action_count
            values[state] = best_value
