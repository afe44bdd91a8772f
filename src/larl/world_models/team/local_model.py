"""One agent's dynamics: the usual successor of each state-action pair, and its barrier."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from larl.automata import EMPTY, Label
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import ensure_capacity
from larl.world_models.tabular.action_effects import ActionEffectModel
from larl.world_models.tabular.counts import OUTSIDE
from larl.world_models.team.config import TeamModelConfig

_PREDICTION = np.dtype([("predicted", np.int32), ("inverse", np.int32)])


class LocalEdge(NamedTuple):
    action: int
    target: int
    barrier: Label
    """The propositions that must have occurred earlier in the episode."""


class LocalWorldModel:
    """A history is the set of the team's propositions that have occurred in the episode.

    The barrier of an edge is learned by candidate elimination: it is in the history of every entry
    into the target, and absent from the histories of the most attempts that had no effect.
    """

    def __init__(self, dataset: TransitionDataset, config: TeamModelConfig) -> None:
        self.dataset, self._config = dataset, config
        self.action_count = len(dataset.actions)
        self.exits: set[int] = set()
        """The states in which the agent has left an episode that continued."""
        self._effects = ActionEffectModel(dataset, config.effects)
        self._predictions = np.zeros((0, self.action_count), _PREDICTION)
        self._predicted_count = self._step_count = 0
        self._next_fit_step = 0.0
        self._successors: defaultdict[tuple[int, int], Counter[int]] = defaultdict(Counter)
        self._failures: defaultdict[tuple[int, int], Counter[Label]] = defaultdict(Counter)
        self._entry_histories: dict[int, Label] = {}
        self._failed_pair_counts = [0] * self.action_count
        self._effective_actions: set[int] = set()
        self._edges: dict[int, list[LocalEdge]] = {}

    @property
    def state_count(self) -> int:
        return len(self.dataset.index)

    def add_step(self, state: int, action: int, next_state: int, history: Label) -> None:
        self._step_count += 1
        self._edges.pop(state, None)
        if next_state == state:
            failures = self._failures[state, action]
            self._failed_pair_counts[action] += not failures
            failures[history] += 1
            return
        self._successors[state, action][next_state] += 1
        self._effective_actions.add(action)
        common = self._entry_histories.get(next_state)
        if common is None or not common <= history:
            self._entry_histories[next_state] = history if common is None else common & history
            self._edges.clear()

    def update_predictions(self) -> None:
        """Call it after `add_step`, and whenever the dataset has new states."""
        if self._step_count >= self._next_fit_step:
            self._next_fit_step = 1 + self._config.effect_refit_growth * self._step_count
            if self._effects.fit_effects():
                self._predicted_count = 0
        if self._predicted_count < self.state_count:
            self._predictions = ensure_capacity(self._predictions, self.state_count)
            self._effects.predict_pairs(self._predictions, self._predicted_count)
            self._predicted_count = self.state_count
            self._edges.clear()

    def get_edges(self, state: int) -> list[LocalEdge]:
        if state not in self._edges:
            predicted = self._predictions["predicted"][state].tolist()
            edges = (self._estimate_edge(state, *pair) for pair in enumerate(predicted))
            self._edges[state] = [] if state in self.exits else [edge for edge in edges if edge]
        return self._edges[state]

    def count_attempts(self, state: int, action: int) -> int:
        counters = self._successors.get((state, action)), self._failures.get((state, action))
        return sum(counter.total() for counter in counters if counter)

    def list_frontier_actions(self, state: int, history: Label, include_failed: bool) -> list[int]:
        """The actions whose successor is unknown: untried or, optionally, tried only in histories
        that lacked a part of `history`.
        """
        known = {edge.action for edge in self.get_edges(state)}
        actions = []
        for action, predicted in enumerate(self._predictions["predicted"][state].tolist()):
            if action in known or predicted == OUTSIDE or self._is_no_op(action):
                continue
            failures = self._failures.get((state, action))
            if not failures or (include_failed and not history <= EMPTY.union(*failures)):
                actions.append(action)
        return actions

    def find_hold_action(self, state: int) -> int:
        """An action that is expected to leave the state unchanged, or -1."""
        moving = {edge.action for edge in self.get_edges(state)}
        actions = [
            action
            for action in range(self.action_count)
            if action not in moving
            and (action not in self._effective_actions or (state, action) in self._failures)
        ]
        return max(
            actions,
            key=lambda x: (x not in self._effective_actions, self._failed_pair_counts[x]),
            default=-1,
        )

    def _is_no_op(self, action: int) -> bool:
        has_support = self._failed_pair_counts[action] >= self._config.min_no_op_states
        return has_support and action not in self._effective_actions

    def _estimate_edge(self, state: int, action: int, predicted: int) -> LocalEdge | None:
        successors = self._successors.get((state, action))
        failures = self._failures.get((state, action))
        target, support = predicted, 0.0
        if predicted >= 0:
            support = self._config.prior_count + (successors[predicted] if successors else 0)
        has_displacement = action in self._effects.estimates.displacements
        for successor, count in successors.items() if successors else ():
            # One outcome that contradicts the action's displacement is probably a slip.
            if count > max(support, has_displacement):
                target, support = successor, count
        if target < 0:
            return None
        if not failures:
            return LocalEdge(action, target, EMPTY)
        explained = {
            name: sum(count for history, count in failures.items() if name not in history)
            for name in self._entry_histories.get(target, EMPTY)
        }
        most = max(explained.values(), default=0)
        barrier = frozenset(name for name, count in explained.items() if count == most > 0)
        return LocalEdge(action, target, barrier) if failures.total() - most < support else None
