"""Turns the team's subgoals into joint actions, one action index for each agent."""

import math
from collections import deque
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence

import numpy as np

from larl.agents.team.config import TeamConfig
from larl.agents.team.planner import Subtask, TeamPlan, TeamPlanner
from larl.agents.team.policy import LocalMachine
from larl.automata import EMPTY, Dfa, Label
from larl.data.team_dataset import TeamDataset
from larl.exploration import EpisodeTracker, SubgoalController
from larl.world_models.team import Cause, CauseLearner, LocalWorldModel

type JointAction = Sequence[int]


class TeamController(SubgoalController[JointAction]):
    """Owns the agents' models. An agent without a subtask holds its state."""

    def __init__(
        self,
        dataset: TeamDataset,
        episode: EpisodeTracker,
        config: TeamConfig,
        rng: np.random.Generator,
    ) -> None:
        self.dataset, self._episode, self._config, self._rng = dataset, episode, config, rng
        self.models = [LocalWorldModel(member, config.model) for member in dataset.members]
        self.cause_learner = CauseLearner(len(self.models), config.model)
        self.goal: tuple[Dfa, ...] = ()
        self.history = EMPTY
        """The propositions that have held in this episode."""
        self.rollout_successes: deque[bool] = deque(maxlen=config.convergence_rollouts)
        self._start_states = list(dataset.states)
        self._step_count = self._fitted_size = 0
        self._next_fit_step = 0.0
        self.update_models()
        self.planner = self.build_planner()

    @property
    def knowledge_size(self) -> int:
        """It grows with each new state and proposition."""
        return self.cause_learner.name_count + sum(model.state_count for model in self.models)

    def begin_episode(self) -> None:
        self.update_models()
        self.history, self._start_states = EMPTY, list(self.dataset.states)

    def update_models(self) -> None:
        for step in self.dataset.steps[self._step_count :]:
            if step.is_first:
                self.history = EMPTY
                self._start_states = list(
                    step.states if max(step.states) >= 0 else step.next_states
                )
            for agent in step.departures:
                self.models[agent].exits.add(step.next_states[agent])
            for model, state, action, next_state in zip(self.models, *step[:3], strict=True):
                if min(state, next_state) >= 0:
                    model.add_step(state, action, next_state, self.history)
            self.cause_learner.add_step(step)
            if not step.label <= self.history:
                self.history |= step.label
        self._step_count = len(self.dataset.steps)
        for model in self.models:
            model.update_predictions()

    def build_planner(self) -> TeamPlanner:
        causes = self.cause_learner.fit_causes()
        return TeamPlanner(self.models, causes, self._start_states, self._config)

    def refresh_planner(self, force: bool = False) -> None:
        is_due = self._step_count >= self._next_fit_step
        if force or is_due or self._fitted_size != self.knowledge_size:
            self._next_fit_step = self._config.refit_growth * self._step_count
            self._fitted_size, self.planner = self.knowledge_size, self.build_planner()

    def complete_action(self, actions: Mapping[int, int]) -> JointAction:
        """Agents missing from `actions` hold their state. An action of -1 becomes a random one."""
        joint_action = []
        for agent, (model, state) in enumerate(zip(self.models, self.dataset.states, strict=True)):
            action = actions.get(agent)
            if action is None:
                action = 0 if state < 0 else model.find_hold_action(state)
            joint_action.append(
                int(self._rng.integers(model.action_count)) if action < 0 else action
            )
        return joint_action

    def reach_labels(
        self, labels: Collection[Label], avoid_others: bool = False
    ) -> Generator[JointAction, None, bool]:
        self.refresh_planner()
        planner, options = self.planner, list(labels)[: self._config.max_label_options]
        subtasks = [*planner.list_subtasks(label) for label in options]
        distances = [self.measure_distance(subtask.cause) for subtask in subtasks]
        if min(distances, default=math.inf) == math.inf:
            return False
        subtask = subtasks[distances.index(min(distances))]
        avoided = frozenset(planner.causes) if avoid_others else EMPTY
        return (yield from self._execute_subtask(subtask, min(distances), avoided))

    def reach_states(self, cause: Cause) -> Iterator[JointAction]:
        """Bring the agents of `cause` to their states together, and hold them there."""
        if (distance := self.measure_distance(cause)) == math.inf:
            return
        routes = self.planner.build_routes(cause, self.history, EMPTY)
        remaining = self._config.hold_steps
        for _ in range(self._compute_timeout(distance) + remaining):
            states = self.dataset.states
            remaining -= all(states[x.agent] in x.states for x in cause)
            if remaining < 0:
                return
            yield self._look_up_action({agent: x.enabled for agent, x in routes.items()})

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Generator[JointAction, None, bool]:
        """Executes the plan for the initial state, whatever `state` is."""
        plan = self.planner.find_plan((dfa,))
        return plan is not None and (yield from self.execute_plan(plan))

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        is_new_episode = state is None or not self._episode.labels
        return is_new_episode and self.planner.find_plan((dfa,)) is not None

    def follow_policy(self) -> Iterator[JointAction]:
        if plan := self.planner.find_plan(self.goal):
            yield from self.execute_plan(plan)

    def sample_actions(self, rng: np.random.Generator) -> Iterator[JointAction]:
        action_counts = [model.action_count for model in self.models]
        while True:
            yield rng.integers(action_counts).tolist()

    def measure_distance(self, cause: Cause) -> float:
        return self.planner.measure_distance(cause, self.dataset.states, self.history)

    def _compute_timeout(self, makespan: float) -> int:
        return int(self._config.timeout_factor * makespan) + self._config.timeout_steps

    def _execute_subtask(
        self, subtask: Subtask, distance: float, avoided: Label
    ) -> Generator[JointAction, None, bool]:
        routes = self.planner.build_routes(subtask.cause, self.history, avoided)
        return self.execute_plan(TeamPlan([subtask], [frozenset()], [routes], distance))

    def execute_plan(self, plan: TeamPlan) -> Generator[JointAction, None, bool]:
        machine = LocalMachine([subtask.names for subtask in plan.subtasks], plan.predecessors)
        # Barriers serialize travel times that the makespan counts as parallel.
        timeout = remaining = self._compute_timeout(plan.makespan)
        tables = _select_tables(plan, machine)
        while remaining := remaining - 1:
            yield self._look_up_action(tables)
            completed_count = len(machine.completed)
            machine.observe_label(self.dataset.steps[-1].label)
            if not machine.enabled:
                return True
            if len(machine.completed) > completed_count:
                tables, remaining = _select_tables(plan, machine), timeout
        # The failure is evidence against the causes or the barriers.
        self._next_fit_step = 0
        return False

    def _look_up_action(self, tables: Mapping[int, Sequence[int]]) -> JointAction:
        states = self.dataset.states
        return self.complete_action(
            {k: table[states[k]] if states[k] < len(table) else -1 for k, table in tables.items()}
        )


def _select_tables(plan: TeamPlan, machine: LocalMachine) -> dict[int, Sequence[int]]:
    """For each agent, the actions of its first incomplete subtask."""
    return {
        agent: route.enabled if index in machine.enabled else route.waiting
        for index in reversed(range(len(plan.routes)))
        if index not in machine.completed
        for agent, route in plan.routes[index].items()
    }
