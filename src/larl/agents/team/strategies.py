"""The exploration strategies that a team adds to those of `Explorer`."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from larl.agents.team.config import TeamConfig
from larl.agents.team.controller import JointAction, TeamController
from larl.agents.team.navigation import find_nearest_action
from larl.automata import Dfa, Label, quote_name
from larl.exploration import EpisodeView, restart_episode
from larl.world_models.team import Cause, Condition, LocalWorldModel


@dataclass(eq=False)
class _TeamStrategy:
    controller: TeamController
    config: TeamConfig
    rng: np.random.Generator

    def observe_episode(self, episode: EpisodeView) -> None:
        pass

    def _sample_item[T](self, items: list[T]) -> T | None:
        return items[self.rng.integers(len(items))] if items else None


class PlanRollout(_TeamStrategy):
    """Executes the current plan. It preempts once for each new set of subtasks."""

    def __init__(self, controller: TeamController, config: TeamConfig, rng: np.random.Generator):
        super().__init__(controller, config, rng)
        self._executed: set[object] = set()
        self._is_running = False
        self.change_step = 0

    def get_weight(self, episode: EpisodeView) -> float:
        if (signature := self._get_signature()) is None:
            return 0
        return self.config.rollout_weight if signature in self._executed else math.inf

    def generate_actions(self, episode: EpisodeView) -> Iterator[JointAction | None]:
        if (signature := self._get_signature()) not in self._executed:
            self._executed.add(signature)
            self.change_step = episode.total_steps
        yield from restart_episode(episode)
        self._is_running = True
        yield from self.controller.follow_policy()
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        if self._is_running and episode.rewards:
            is_terminated = bool(self.controller.dataset.team.terminated.array[-1])
            is_success = episode.is_goal(max(episode.rewards), is_terminated)
            self.controller.rollout_successes.append(is_success)
        self._is_running = False

    def _get_signature(self) -> object:
        plan = self.controller.planner.find_plan(self.controller.goal)
        return plan and plan.signature


class SubtaskTest(_TeamStrategy):
    """Executes the plan without each subtask in turn. A reward then refutes the goal's DFAs."""

    def __init__(self, controller: TeamController, config: TeamConfig, rng: np.random.Generator):
        super().__init__(controller, config, rng)
        self._tested_counts: Counter[object] = Counter()

    def get_weight(self, episode: EpisodeView) -> float:
        controller = self.controller
        plan = controller.planner.find_plan(controller.goal)
        if plan is None or len(plan.subtasks) < 2 or not any(controller.rollout_successes):
            return 0
        return math.inf if self._tested_counts[plan.signature] < len(plan.subtasks) else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[JointAction | None]:
        if plan := self.controller.planner.find_plan(self.controller.goal):
            index = self._tested_counts[plan.signature]
            self._tested_counts[plan.signature] += 1
            yield from restart_episode(episode)
            yield from self.controller.execute_plan(plan.remove_subtask(index))
            yield None


class TeamFrontier(_TeamStrategy):
    """All agents explore at once. It preempts until a whole pass discovers nothing.

    A pass also causes each known proposition, which may open a barrier, and gathers agents in
    their labeled states, which may cause a joint proposition.
    """

    is_productive = True

    def get_weight(self, episode: EpisodeView) -> float:
        return math.inf if self.is_productive else self.config.frontier_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[JointAction | None]:
        controller, was_productive = self.controller, self.is_productive
        size, name_count = controller.knowledge_size, controller.cause_learner.name_count
        if not was_productive:
            yield from restart_episode(episode)
        for action in self._run_pass(was_productive):
            yield action
            self.is_productive = controller.knowledge_size > size
            if controller.cause_learner.name_count > name_count:
                return
        self.is_productive = controller.knowledge_size > size

    def _run_pass(self, is_systematic: bool) -> Iterator[JointAction]:
        controller = self.controller
        yield from self._explore_frontier()
        while True:
            history = controller.history
            for name in sorted(controller.planner.causes.keys() - history):
                if name not in controller.history:
                    yield from controller.reach_labels([frozenset({name})])
                    yield from self._explore_frontier()
            if history == controller.history:
                break
        controller.refresh_planner()
        for cause in self._list_gatherings(is_systematic):
            yield from controller.reach_states(cause)
        for _ in range(0 if is_systematic else self.config.sweep_steps):
            yield controller.complete_action(self._select_sweep_actions())

    def _explore_frontier(self) -> Iterator[JointAction]:
        controller = self.controller
        exhausted: dict[int, Label] = {}
        while True:
            actions, history = {}, controller.history
            for agent, state in enumerate(controller.dataset.states):
                if state < 0 or exhausted.get(agent) == history:
                    continue
                model = controller.models[agent]
                for include_failed in False, True:
                    select_action = partial(self._select_frontier_action, model, include_failed)
                    action = find_nearest_action(model, state, history, select_action)
                    if action is not None:
                        actions[agent] = action
                        break
                else:
                    exhausted[agent] = history
            if not actions:
                return
            yield controller.complete_action(actions)

    def _select_frontier_action(
        self, model: LocalWorldModel, include_failed: bool, state: int
    ) -> int | None:
        history = self.controller.history
        return self._sample_item(model.list_frontier_actions(state, history, include_failed))

    def _select_sweep_actions(self) -> dict[int, int]:
        """Toward the nearest untried pair, predicted or not; else a random action."""
        controller, actions = self.controller, {}
        for agent, state in enumerate(controller.dataset.states):
            if state >= 0:
                model = controller.models[agent]
                select_action = partial(self._select_untried_action, model)
                action = find_nearest_action(model, state, controller.history, select_action)
                actions[agent] = -1 if action is None else action
        return actions

    def _select_untried_action(self, model: LocalWorldModel, state: int) -> int | None:
        actions = range(model.action_count)
        return self._sample_item([x for x in actions if not model.count_attempts(state, x)])

    def _list_gatherings(self, is_systematic: bool) -> list[Cause]:
        """Groups of labeled states: those with equal observations, or else a random one each."""
        controller = self.controller
        groups: dict[object, dict[int, Condition]] = {}
        options: dict[int, list[Condition]] = {}
        for (agent, states, *_), *others in (*x for x in controller.planner.causes.values()):
            for state in sorted(states) if not others else ():
                condition = Condition(agent, frozenset({state}))
                key = controller.models[agent].dataset.index.keys[state]
                groups.setdefault(key, {})[agent] = condition
                options.setdefault(agent, []).append(condition)
        if is_systematic:
            shared = [tuple(group.values()) for group in groups.values() if len(group) > 1]
            return sorted(shared, key=len, reverse=True)[: self.config.max_label_options]
        sampled = tuple(x for x in map(self._sample_item, options.values()) if x)
        return [sampled] if len(sampled) > 1 else []


class PropositionTour(_TeamStrategy):
    """Causes every proposition in rounds of random order, so that short words occur in it."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.tour_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[JointAction | None]:
        yield from restart_episode(episode)
        names = sorted(self.controller.planner.causes)
        for _ in range(self.config.tour_rounds):
            for index in self.rng.permutation(len(names)).tolist():
                yield from self.controller.reach_labels([frozenset({names[index]})])


class CauseTest(_TeamStrategy):
    """Repeats a joint cause without one of its agents, to eliminate unnecessary agents."""

    def __init__(self, controller: TeamController, config: TeamConfig, rng: np.random.Generator):
        super().__init__(controller, config, rng)
        self._tested: set[tuple[str, int]] = set()

    def get_weight(self, episode: EpisodeView) -> float:
        return math.inf if self._find_test() else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[JointAction | None]:
        controller = self.controller
        if (test := self._find_test()) is None:
            return
        name, cause, excluded = test
        self._tested.add((name, excluded.agent))
        others = tuple(condition for condition in cause if condition != excluded)
        if controller.measure_distance(others) == math.inf:  # A barrier is closed.
            yield from restart_episode(episode)
            yield from controller.follow_dfa(Dfa.milestones(quote_name(name)))
        for action in controller.reach_states(others):
            yield self._move_away(list(action), excluded)
        controller.refresh_planner(force=True)

    def _move_away(self, action: list[int], excluded: Condition) -> JointAction:
        agent = excluded.agent
        if (state := self.controller.dataset.states[agent]) in excluded.states:
            edges = self.controller.models[agent].get_edges(state)
            if edge := self._sample_item(edges):
                action[agent] = edge.action
        return action

    def _find_test(self) -> tuple[str, Cause, Condition] | None:
        """Only propositions that the plan uses are tested."""
        planner = self.controller.planner
        plan = planner.find_plan(self.controller.goal)
        for name in (*sorted(subtask.names) for subtask in (plan.subtasks if plan else ())):
            cause = planner.causes[name][0]
            for condition in cause if len(cause) > 1 else ():
                if (name, condition.agent) not in self._tested:
                    return name, cause, condition
        return None
