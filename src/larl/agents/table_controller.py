"""Reaches subgoals by shortest paths on a world model that has a transition table."""

from collections.abc import Collection, Generator, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from larl.automata import Dfa, Label, RewardMachine
from larl.exploration import EpisodeTracker, ExplorationConfig, SubgoalController
from larl.world_models import Solution, run_value_iteration
from larl.world_models.factored.routes import GOAL_EDGE, find_route, remove_dead_ends
from larl.world_models.product import Records
from larl.world_models.transition_table import TransitionTable

type Actions = Generator[int, None, bool]
type Goal = Dfa | tuple[frozenset[Label], bool]
"""A DFA to accept; or labels to reach, and whether to avoid the others."""
type Route = tuple[list[int], float]
"""State-action pairs, and their cost."""

NO_LABELS: Goal = frozenset(), False
_MIN_ROUTE_PROBABILITY = 0.02


class TabulatedModel(Protocol):
    table: TransitionTable

    def encode_dataset_state(self, state: int, context: int, /) -> int: ...


class TableController[M: TabulatedModel](SubgoalController[int]):
    def __init__(self, episode: EpisodeTracker, gamma: float, config: ExplorationConfig) -> None:
        self.episode, self._gamma, self._exploration = episode, gamma, config

    def set_model(self, model: M) -> None:
        self.model, table = model, model.table
        self._goals: dict[Goal, Records] = {}
        self._solution: Solution | None = None
        self._no_pairs = np.zeros(len(table.offsets) - 1, np.bool_)
        self._no_penalties = np.zeros(table.state_count)
        self._dead_end_penalties: NDArray[np.float64] | None = None

    def get_state(self, is_initial: bool = False) -> int:
        """The current state in the model's table, or that at the start of the episode."""
        episode = self.episode
        if is_initial:
            return self.model.encode_dataset_state(episode.initial_state, 0)
        context = episode.product_state % episode.automaton.context_count
        return self.model.encode_dataset_state(episode.state, context)

    def get_planned_machine(self) -> tuple[RewardMachine, int]:
        """The machine whose outputs the table leaves out, and the index of its current state."""
        automaton = self.episode.automaton
        return automaton.machine, self.episode.product_state // automaton.context_count

    def reach_labels(self, labels: Collection[Label], avoid_others: bool = False) -> Actions:
        goal = frozenset(labels), avoid_others
        for action in self._follow_goal(goal, [0]):
            yield action
            if self.episode.labels[-1] in labels:
                return True
        return False

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Actions:
        states = [state]
        for action in self._follow_goal(dfa, states):
            yield action
            next_state = dfa.step(dfa.states[states[0]], self.episode.labels[-1])
            states[0] = dfa.states.index(next_state)
            if next_state in dfa.accepting:
                return True
        return False

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        return bool(self.find_route(dfa, state or 0, is_initial=state is None)[0])

    def follow_policy(self) -> Iterator[int]:
        episode, visited = self.episode, set[tuple[int, int]]()
        # A policy that loops has shown all of its transitions after a few cycles.
        last_step = len(episode.labels) + self._exploration.min_rollout_steps
        while len(episode.labels) < last_step + 4 * len(visited):
            machine, machine_state = self.get_planned_machine()
            self._solution = self._solution or run_value_iteration(
                self.model.table, machine, self._gamma
            )
            node = machine_state, self.get_state()
            if visited and not self._solution.values[node[0]].any():
                return
            visited.add(node)
            yield int(self._solution.actions[node])

    def sample_actions(self, rng: np.random.Generator) -> Iterator[int]:
        while True:
            yield from rng.integers(self.model.table.action_count, size=64).tolist()

    def find_route(
        self,
        goal: Goal,
        goal_state: int = 0,
        is_initial: bool = False,
        goal_pairs: NDArray[np.bool_] | None = None,
    ) -> Route:
        """To `goal` or to one of `goal_pairs`, from now or from the start of the episode."""
        table, (machine, machine_state) = self.model.table, self.get_planned_machine()
        if goal not in self._goals:
            self._goals[goal] = self._build_goal(goal)
        row = goal_state * len(machine) + (0 if is_initial else machine_state)
        has_labels = not isinstance(goal, Dfa) and goal[0]
        self.search_count += 1
        return find_route(
            table.entries, table.offsets, self._goals[goal],
            self._no_pairs if goal_pairs is None else goal_pairs,
            self._get_dead_end_penalties() if has_labels else self._no_penalties,
            row * table.state_count + self.get_state(is_initial),
            _MIN_ROUTE_PROBABILITY,
        )  # fmt: skip

    def follow_route(self, pairs: list[int]) -> Actions:
        """Stops at the first unexpected state, and when the model is replaced."""
        model = self.model
        for pair in pairs:
            state, action = divmod(pair, model.table.action_count)
            if self.model is not model or self.get_state() != state:
                return False
            yield action
        return True

    def compute_deadline(self, route: Route) -> float:
        expected_steps = min(route[1], 10 * len(route[0]))
        return len(self.episode.labels) + 4 * expected_steps + self._exploration.min_rollout_steps

    def _follow_goal(self, goal: Goal, goal_state: list[int]) -> Iterator[int]:
        """Replans until a timeout. The caller updates `goal_state[0]`, and stops at the goal."""
        route = self.find_route(goal, goal_state[0])
        deadline = self.compute_deadline(route)
        while route[0] and len(self.episode.labels) < deadline:
            yield from self.follow_route(route[0])
            route = self.find_route(goal, goal_state[0])

    def _build_goal(self, goal: Goal) -> Records:
        """The goal's automaton times the hypothesis, whose terminations end a route."""
        automaton = self.episode.automaton
        labels = [label - automaton.ignored for label in self.model.table.alphabet]
        machine = self.get_planned_machine()[0].table(labels)
        edges = np.zeros(
            (len(goal) if isinstance(goal, Dfa) else 1, *machine.next.shape), GOAL_EDGE
        )
        edges["next"], edges["terminates"] = machine.next, machine.ends
        if isinstance(goal, Dfa):
            next_states, accepting = goal.table(labels)
            edges["next"] += len(machine.next) * next_states[:, None]
            edges["is_goal"] = accepting[next_states][:, None]
        else:
            penalty = goal[1] * self._exploration.other_label_penalty_steps
            edges["penalty"] = [penalty * bool(label) for label in labels]
            edges["is_goal"] = [label in goal[0] for label in labels]
        return edges.reshape(-1, len(labels))

    def _get_dead_end_penalties(self) -> NDArray[np.float64]:
        """A label is best reached in a state from which the episode can go on to the next one."""
        if self._dead_end_penalties is None:
            table = self.model.table
            is_viable = np.ones(table.state_count, np.bool_)
            remove_dead_ends(table.entries, table.offsets, is_viable)
            penalty = float(self._exploration.termination_penalty_steps * is_viable.any())
            self._dead_end_penalties = np.where(is_viable, 0.0, penalty)
        return self._dead_end_penalties
