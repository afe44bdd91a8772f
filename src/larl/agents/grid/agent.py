"""Keeps the grid world model up to date, and explores and plans on it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from larl.agents.agent import Agent
from larl.agents.grid.config import GridAgentConfig
from larl.agents.grid.controller import GridController
from larl.agents.grid.policy import GridPolicy
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker, EpisodeView, Explorer, restart_episode
from larl.world_models import ProductAutomaton
from larl.world_models.grid import Goal, GridWorldModel, Objective


class RuleTester:
    """Explores a layout and tries the untested contexts in it. It preempts while it finds any."""

    def __init__(self, controller: GridController, config: GridAgentConfig) -> None:
        self._controller, self._config = controller, config
        self.found_new_signature = True

    def get_weight(self, episode: EpisodeView) -> float:
        weights = self._config.rule_test_weights
        return math.inf if self.found_new_signature else weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[int | None]:
        self.found_new_signature = False
        yield from restart_episode(episode)
        goal = Goal(episode.automaton.machine, seeks_reward=False)
        for action in self._controller.follow_goal(goal):
            objective = self._controller.navigator.objective
            self.found_new_signature |= objective == Objective.NEW_SIGNATURE
            yield action
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        pass


class GridAgent(Agent):
    """`model` must have its dynamics. It may have been fitted to another dataset."""

    world_model_kind = "grid"

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        model: GridWorldModel,
        config: GridAgentConfig | None = None,
    ) -> None:
        self.model, self._dataset, self._gamma = model, dataset, gamma
        self._config = config = config or GridAgentConfig()
        self._episode = EpisodeTracker(dataset)
        self._controller = GridController(model, self._episode, gamma, config)
        self._rule_tester = RuleTester(self._controller, config)
        rng = np.random.default_rng([seed, dataset.steps])
        self._explorer = Explorer(
            self._controller, self._episode, config.exploration, rng, [self._rule_tester]
        )
        self._machine = ZERO_MACHINE
        self._changed_step = dataset.steps

    @property
    def held_out_error(self) -> float:
        return self.model.error_rate

    def restore_policy(self, policy: Policy) -> None:
        pass

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._explorer.advice.set_advice(advice)
        if machine != self._machine:
            previous = self._episode.automaton.structure
            self._machine = machine
            self._episode.set_automaton(ProductAutomaton(machine))
            if self._episode.automaton.structure != previous:
                self._changed_step = self._dataset.steps
        self.model.fit_dataset(self._dataset, self._machine)

    def begin_episode(self, state: int) -> int:
        self.model.fit_dataset(self._dataset, self._machine)
        self._controller.navigator.begin_episode(self._dataset.get_observation(state))
        return self._explorer.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int | None:
        dataset = self._dataset
        self.model.fit_dataset(dataset, self._machine)
        navigator, label = self._controller.navigator, dataset.alphabet[symbol]
        if dataset.steps - 1 in dataset.reset_steps.array[-1:]:
            navigator.observe_label(label)
        else:
            action_index = int(dataset.action.array[-1])
            navigator.observe_step(action_index, dataset.get_observation(state), label)
        action = self._explorer.observe_step(state, symbol, reward, last)
        if action is None:
            self._controller.finish_episode(terminated)
        return action

    def get_policy(self) -> GridPolicy:
        return GridPolicy(self.model.copy_model(), self._machine, self._gamma, self._config.planner)

    def has_converged(self) -> bool:
        config, successes = self._config, self._controller.rollout_successes
        min_steps = max(
            config.min_convergence_steps, config.convergence_growth * self._changed_step
        )
        return (
            self._dataset.steps >= min_steps
            and sum(successes) >= config.min_success_rate * config.convergence_rollouts
            and not self._rule_tester.found_new_signature
            and self._explorer.has_tested_hypothesis()
        )

    def describe_convergence(self) -> str:
        return self._explorer.describe_tests()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()
