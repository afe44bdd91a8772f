"""Explores with a team's controller, and decomposes its plan into local policies."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from larl.agents.agent import Agent
from larl.agents.team.config import TeamConfig
from larl.agents.team.controller import JointAction, TeamController
from larl.agents.team.goals import extract_goal
from larl.agents.team.planner import TeamPlan, TeamPlanner
from larl.agents.team.policy import LocalMachine, LocalPolicy, TeamPolicy
from larl.agents.team.soundness import Soundness, check_soundness
from larl.agents.team.strategies import (
    CauseTest,
    PlanRollout,
    PropositionTour,
    SubtaskTest,
    TeamFrontier,
)
from larl.automata import Dfa, Label, RewardMachine
from larl.data.team_dataset import TeamDataset
from larl.exploration import EpisodeTracker, Explorer
from larl.world_models import ProductAutomaton


class TeamAgent(Agent):
    """The goal is the hypothesis' best reward or, while it has none, all of the advice."""

    world_model_kind = "team"

    def __init__(self, dataset: TeamDataset, seed: int, config: TeamConfig) -> None:
        self._dataset, self._config = dataset, config
        self.get_factors: Callable[[], tuple[Dfa, ...]] = tuple
        """The hypothesis as a conjunction, which is empty if it has no such form."""
        self._episode = EpisodeTracker(dataset.team)
        rng = np.random.default_rng([seed, dataset.team.steps])
        self._controller = controller = TeamController(
            dataset, self._episode, config, *rng.spawn(1)
        )
        self._rollout = PlanRollout(controller, config, *rng.spawn(1))
        self._frontier = TeamFrontier(controller, config, *rng.spawn(1))
        cause_test, subtask_test, tour = (
            strategy(controller, config, *rng.spawn(1))
            for strategy in (CauseTest, SubtaskTest, PropositionTour)
        )
        strategies = self._rollout, cause_test, self._frontier, subtask_test, tour
        self._explorer = Explorer(
            controller, self._episode, config.exploration, rng, strategies,
            controller.refresh_planner,
        )  # fmt: skip

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        # `AdviceFollower` builds the product of its advice, so `PlanRollout` follows a large one.
        is_small = (
            len(advice) == 1 or math.prod(map(len, advice)) <= self._config.max_product_states
        )
        self._explorer.advice.set_advice(advice if is_small else ())
        self._episode.set_automaton(ProductAutomaton(machine))
        goal = extract_goal(machine, self._episode.is_goal)
        self._controller.goal = self.get_factors() or ((goal,) if goal else tuple(advice))

    def begin_episode(self, state: int) -> JointAction:
        self._controller.begin_episode()
        return self._explorer.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> JointAction | None:
        self._controller.update_models()
        return self._explorer.observe_step(state, symbol, reward, last)

    def get_policy(self) -> TeamPolicy:
        planner, goal = self._controller.build_planner(), self._controller.goal
        plan, soundness = planner.find_plan(goal), Soundness(None)
        if plan is not None:
            soundness = check_soundness(plan, goal, self._config.max_soundness_transitions)
        agents = range(len(self._dataset.agents))
        return TeamPolicy([self._project_plan(planner, plan, x) for x in agents], goal, soundness)

    def has_converged(self) -> bool:
        config = self._config
        min_steps = config.convergence_growth * self._rollout.change_step
        return (
            self._dataset.team.steps >= max(config.min_convergence_steps, min_steps)
            and not self._frontier.is_productive
            and sum(self._controller.rollout_successes)
            >= config.min_success_rate * config.convergence_rollouts
        )

    def describe_convergence(self) -> str:
        text = self.get_policy().describe_soundness()
        if self.get_factors() and not self._episode.automaton.machine.edges:
            text += " The machine is the conjunction run.policy.factors, and run.machine is empty."
        return text

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()

    def _project_plan(self, planner: TeamPlanner, plan: TeamPlan | None, agent: int) -> LocalPolicy:
        """The agent's machine has its own subtasks and their ancestors."""
        member, hold_actions = self._dataset.members[agent], planner.navigators[agent].hold_actions
        last_row = hold_actions if plan else [-1] * len(hold_actions)
        plan = plan or TeamPlan([], [], [], 0)
        own = [index for index, routes in enumerate(plan.routes) if agent in routes]
        needed = set(own)
        for index in reversed(range(len(plan.subtasks))):
            if index in needed:
                needed |= plan.predecessors[index]
        positions = {index: position for position, index in enumerate(sorted(needed))}
        machine = LocalMachine(
            [plan.subtasks[index].names for index in positions],
            [frozenset(positions[k] for k in plan.predecessors[index]) for index in positions],
        )
        choices = np.array([*[*plan.routes[index][agent] for index in own], last_row], np.int32)
        name, own = self._dataset.agents[agent], [positions[index] for index in own]
        return LocalPolicy(name, machine, own, choices, member.index, member.actions)
