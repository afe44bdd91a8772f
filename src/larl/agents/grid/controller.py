"""Turns subgoals into actions by planning on the grid world model."""

from collections import deque
from collections.abc import Collection, Generator, Iterator

import numpy as np

from larl.agents.grid.config import GridAgentConfig
from larl.automata import Dfa, Label
from larl.exploration import EpisodeTracker, SubgoalController
from larl.world_models.grid import Goal, GridWorldModel, LabelSet, Navigator, Objective


class GridController(SubgoalController[int]):
    """Where the map shows no route to a subgoal, it explores for one until a timeout."""

    def __init__(
        self, model: GridWorldModel, episode: EpisodeTracker, gamma: float, config: GridAgentConfig
    ) -> None:
        self.navigator = Navigator(model, gamma, config.planner, is_training=True)
        self.rollout_successes: deque[bool] = deque(maxlen=config.convergence_rollouts)
        """Of the latest episodes that followed the policy throughout."""
        self._episode, self._config = episode, config
        self._is_greedy_episode = False

    def finish_episode(self, terminated: bool) -> None:
        episode = self._episode
        if self._is_greedy_episode and self._greedy_actions == self._get_episode_actions():
            self.rollout_successes.append(episode.is_goal(max(episode.rewards), terminated))
        self._is_greedy_episode = False

    def reach_labels(
        self, labels: Collection[Label], avoid_others: bool = False
    ) -> Generator[int, None, bool]:
        goal = Goal(self._episode.automaton.machine, LabelSet(frozenset(labels), avoid_others))
        search_steps = 0
        for action in self.follow_goal(goal):
            search_steps += self.navigator.objective != Objective.REWARD
            if self.navigator.objective > Objective.FRONTIER:
                break
            yield action
            if self._episode.labels[-1] in labels:
                return True
            if search_steps >= self._config.label_timeout:
                break
        return False

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Generator[int, None, bool]:
        states = [state]
        for action in self.follow_goal(Goal(self._episode.automaton.machine, dfa), states):
            yield action
            next_state = dfa.step(dfa.states[states[0]], self._episode.labels[-1])
            states[0] = dfa.states.index(next_state)
            if next_state in dfa.accepting:
                return True
        return False

    def follow_policy(self) -> Iterator[int]:
        self._is_greedy_episode = not self._episode.labels
        self._greedy_actions: list[int] = []
        for action in self.follow_goal(Goal(self._episode.automaton.machine)):
            self._greedy_actions.append(action)
            yield action

    def sample_actions(self, rng: np.random.Generator) -> Iterator[int]:
        while True:
            yield int(rng.integers(len(self._episode.dataset.actions)))

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        """Always: a layout that has not been explored may hold any label."""
        return True

    def follow_goal(self, goal: Goal, subgoal_state: list[int] | None = None) -> Iterator[int]:
        """Until a timeout, or until only unpromising experiments are left.

        The caller keeps the state of the subgoal's DFA up to date in `subgoal_state[0]`.
        """
        config, episode, navigator = self._config, self._episode, self.navigator
        idle_steps = 0
        for _ in range(max(config.min_timeout, int(config.timeout_share * episode.total_steps))):
            machine_state = goal.machine.states[episode.product_state]
            action = navigator.choose_action(goal, machine_state, (subgoal_state or [0])[0])
            idle_steps = (idle_steps + 1) * (navigator.objective > Objective.NEW_CHANGE)
            if action is None or idle_steps > config.max_idle_steps:
                return
            yield action

    def _get_episode_actions(self) -> list[int]:
        return list(self._episode.dataset.action.array[-len(self._episode.labels) :].tolist())
