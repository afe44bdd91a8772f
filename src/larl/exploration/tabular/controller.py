"""Reaches subgoals by shortest paths on the tabular world model."""

import itertools
import math
from collections.abc import Callable, Collection, Generator, Iterator

import numpy as np

from larl.automata import Dfa, Label
from larl.data.dynamic_array import ensure_capacity
from larl.exploration.config import ExplorationConfig
from larl.exploration.episode import EpisodeTracker
from larl.exploration.protocols import Word
from larl.exploration.tabular.greedy import GreedyPlanner
from larl.world_models.product import Records
from larl.world_models.tabular.model import TabularWorldModel
from larl.world_models.tabular.routes import GOAL_EDGE, STEP_COST, find_route

# States with the action to take in each, then the final state with the cost.
type Route = list[list[int]]
# A goal automaton is requested anew for each search, since the alphabet may have grown.
type Goal = Callable[[], Records]
type Actions = Generator[int, None, bool]


class TabularController:
    """The `SubgoalController` of the tabular agent."""

    def __init__(
        self,
        model: TabularWorldModel,
        episode: EpisodeTracker,
        gamma: float,
        config: ExplorationConfig,
    ) -> None:
        self.model, self.episode, self.config = model, episode, config
        self.search_count = 0
        self.follow_policy = GreedyPlanner(model, episode, gamma, config).generate_actions
        self._flags = model.product.flags
        self._marks = np.zeros((0, *model.slots.shape[1:]), np.int32)
        self._attempt: tuple[tuple[int, int, int], int] | None = None
        self._is_stale = False
        self._goals: dict[object, Records] = {}
        self._legs: dict[tuple[int, Label], Route] = {}
        self._legs_step = 0

    def synchronize_automaton(self) -> None:
        """Call after the model was recounted with another product automaton."""
        model = self.model
        if model.product is not self.episode.automaton:
            self._goals.clear()
            self.episode.set_automaton(model.product)
        if model.product.flags != self._flags:
            self._flags, self._attempt = model.product.flags, None
            self._marks = np.zeros((0, *model.slots.shape[1:]), np.int32)

    def reach_labels(self, labels: Collection[Label], avoid_others: bool = False) -> Actions:
        return self._follow_goal(lambda: self._make_label_goal(labels, avoid_others))

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Actions:
        return self._follow_goal(lambda: self._make_dfa_goal(dfa), state)

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        origin = self.episode.initial_state if state is None else None
        return bool(self.find_route(lambda: self._make_dfa_goal(dfa), state or 0, origin))

    def sample_actions(self, rng: np.random.Generator) -> Iterator[int]:
        while True:
            yield from rng.integers(self.model.pairs.shape[1], size=64).tolist()

    def estimate_cost(self, word: Word) -> float:
        if self._legs_step != self.episode.total_steps:
            self._legs, self._legs_step = {}, self.episode.total_steps
        state, total = self.episode.initial_state, 0
        for label in word:
            if (state, label) not in self._legs:
                goal = self._make_label_goal([label])
                self._legs[state, label] = self.find_route(goal.view, origin=state)[-1:]
            if not self._legs[state, label]:
                return math.inf
            state, cost = self._legs[state, label][0]
            total += cost
        return total

    def find_route(
        self, goal: Goal, goal_state: int = 0, origin: int | None = None, sweep: int = -1
    ) -> Route:
        """From the current state, or from `origin` in a new episode. Empty if there is none."""
        model, episode, config = self.model, self.episode, self.config
        # Counting has a fixed cost, so it waits for a batch while transitions are as predicted.
        batch_size = min(config.max_uncounted_steps, model.step_count // 200)
        if (
            self._is_stale
            or sweep == 0
            or len(model.dataset.observations) > model.state_count
            or model.dataset.steps - model.step_count > batch_size
        ):
            model.update_counts()
            self._is_stale = False
        self._marks = ensure_capacity(self._marks, model.state_count)
        self.search_count += 1
        start = (episode.product_state, episode.state) if origin is None else (0, origin)
        route: Route = find_route(
            model.slots, model.pairs, model.outcomes, model.product.edges, goal(), self._marks,
            (sweep + 1) * config.max_failures, sweep == 0,
            config.termination_penalty_steps * STEP_COST, model.state_count, goal_state, *start,
        ).tolist()  # fmt: skip
        return route if len(route) > 1 else []

    def _follow_goal(self, goal: Goal, goal_state: int = 0) -> Actions:
        episode = self.episode
        route = self.find_route(goal, goal_state)
        deadline = self._compute_deadline(route)
        while route:
            goal_edges = goal().tolist()
            for action in self._follow_route(route):
                yield action
                if episode.event >= len(goal_edges[0]):
                    goal_edges = goal().tolist()
                goal_state, _, has_arrived = goal_edges[goal_state][episode.event]
                if has_arrived:
                    return True
            route = self.find_route(goal, goal_state) if len(episode.labels) < deadline else []
        return False

    def has_due_pair(self, sweep: int) -> bool:
        """Whether a state-action pair that is due in `sweep` is reachable in a new episode."""
        return bool(self.find_route(self._make_label_goal, 0, self.episode.initial_state, sweep))

    def visit_due_pair(self, sweep: int) -> Actions:
        """Execute the nearest pair that is due: in sweep 0 an unknown one, later any unvisited.

        A failed attempt adds 1 to the pair's mark, and a visit adds all that the sweep allows.
        """
        episode = self.episode
        route = self.find_route(self._make_label_goal, sweep=sweep)
        deadline = self._compute_deadline(route)
        while route:
            state, action = route[-2]
            self._attempt = self._get_slot(state, action), sweep
            yield from self._follow_route(route[:-1])
            if episode.state == state:
                self._attempt = None
                if sweep:
                    slot = self._get_slot(state, action)
                    self._marks[slot] = (sweep + 1) * self.config.max_failures
                yield action
                return True
            if len(episode.labels) >= deadline:
                self.record_failed_attempt()
                return True
            route = self.find_route(self._make_label_goal, sweep=sweep)
        self._attempt = None
        return False

    def record_failed_attempt(self) -> None:
        """Some pairs cannot be reached within the time limit, so attempts are counted."""
        if self._attempt is not None:
            (slot, sweep), self._attempt = self._attempt, None
            self._marks[slot] = max(self._marks[slot], sweep * self.config.max_failures) + 1

    def _make_label_goal(
        self, labels: Collection[Label] = (), avoid_others: bool = False
    ) -> Records:
        events = self.model.product.event_of_label
        key = frozenset(labels), avoid_others, len(events)
        if (goal := self._goals.get(key)) is None:
            goal = np.zeros((1, len(events)), GOAL_EDGE)
            penalty = avoid_others * self.config.other_label_penalty_steps * STEP_COST
            goal["penalty"][0, 1:] = penalty
            goal["goal"][0, [events[label] for label in labels if label in events]] = True
            if len(labels) <= 1:
                self._goals[key] = goal
        return goal

    def _make_dfa_goal(self, dfa: Dfa) -> Records:
        labels = self.model.product.labels
        key = dfa, len(labels)
        if key not in self._goals:
            table = dfa.table(labels)
            goal = self._goals[key] = np.zeros(table.next.shape, GOAL_EDGE)
            goal["next"], goal["goal"] = table.next, table.accepting[table.next]
        return self._goals[key]

    def _follow_route(self, route: Route) -> Iterator[int]:
        """Stops at the first unexpected state."""
        episode = self.episode
        for (_, action), (expected, _) in itertools.pairwise(route):
            state = episode.state
            yield action
            if episode.state != expected:
                self._is_stale |= episode.state == state  # A new wall must be counted at once.
                return

    def _compute_deadline(self, route: Route) -> int:
        expected_steps = min(route[-1][1] // STEP_COST, 10 * len(route)) if route else 0
        return len(self.episode.labels) + 4 * expected_steps + self.config.min_rollout_steps

    def _get_slot(self, state: int, action: int) -> tuple[int, int, int]:
        context = self.episode.product_state % self.model.product.context_count
        mask = int(self.model.pairs["context_mask"][state, action]) if context else 0
        return state, context & mask, action
