"""Retries blocked moves after every label has held, since a key may have opened a door."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from larl.agents.table_controller import NO_LABELS, TableController
from larl.exploration import BaseStrategy, EpisodeView, restart_episode
from larl.exploration.label_search import visit_labels
from larl.world_models.factored import FactoredWorldModel
from larl.world_models.factored.variables import Kind, Variable, hash_contexts
from larl.world_models.rules import IntArray


@dataclass(eq=False)
class BlockedMoveTest(BaseStrategy[int]):
    """A move is an action with the values of the controllable features. Each is retried once."""

    controller: TableController[FactoredWorldModel]
    _tried_moves: set[int] = field(default_factory=set)
    _failure_count: int = 0
    _label_count: int = 0

    def get_weight(self, episode: EpisodeView) -> float:
        if len(episode.alphabet) != self._label_count:
            self._label_count, self._failure_count = len(episode.alphabet), 0
            self._tried_moves.clear()
        is_open = self._label_count and self._failure_count < self.config.max_failures
        return self.config.sweep_weights[episode.has_goal] if is_open else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        controller = self.controller
        self._failure_count += 1  # The episode may end before any move is tried.
        yield from restart_episode(episode)
        yield from visit_labels(self, episode, episode.alphabet)
        model, (moves, is_due) = controller.model, self._find_blocked_moves()
        is_due &= ~np.isin(moves, list(self._tried_moves))
        while controller.model is model and (
            pairs := controller.find_route(NO_LABELS, goal_pairs=is_due)[0]
        ):
            self._failure_count = 0
            self._tried_moves.add(int(moves[pairs[-1]]))
            is_due &= moves != moves[pairs[-1]]
            yield from controller.follow_route(pairs)

    def _find_blocked_moves(self) -> tuple[IntArray, NDArray[np.bool_]]:
        """Each pair's move, and whether its outcomes all leave the controllable features equal."""
        model, table = self.controller.model, self.controller.model.table
        columns = model.projection.decode_states(np.arange(table.state_count))
        features = (Variable(Kind.CURRENT, index) for index in model.controllable)
        scope = tuple(variable for variable in features if variable in columns)
        positions = hash_contexts(columns, scope, table.state_count)
        states, actions = np.divmod(np.arange(len(table.offsets) - 1), table.action_count)
        sources = positions[states.repeat(np.diff(table.offsets))]
        is_equal = sources == positions[table.entries["next_state"]]
        return positions[states] + actions, np.logical_and.reduceat(is_equal, table.offsets[:-1])
