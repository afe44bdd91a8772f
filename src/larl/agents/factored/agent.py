"""Keeps the factored world model up to date, and explores and plans on it."""

import copy
import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from larl.agents.agent import Agent
from larl.agents.factored.blocked_moves import BlockedMoveTest
from larl.agents.factored.config import FactoredAgentConfig
from larl.agents.factored.frontier import ContextExplorer
from larl.agents.factored.policy import FactoredPolicy, build_factored_policy
from larl.agents.plan.agent import has_reward_signal
from larl.agents.table_controller import TableController
from larl.automata import Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker, Explorer
from larl.world_models import ProductAutomaton, run_value_iteration
from larl.world_models.factored import FactoredWorldModel, TableSizeError
from larl.world_models.factored.variables import Kind, Variable


class FactoredAgent(Agent):
    """`model` must be fitted to `dataset`, or to one that has other steps before the same ones."""

    world_model_kind = "factored"

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        model: FactoredWorldModel,
        config: FactoredAgentConfig | None = None,
    ) -> None:
        self.model, self._dataset, self._gamma = model, dataset, gamma
        self._config = config = config or FactoredAgentConfig()
        self.is_oversized = False
        """Whether the latest fit failed, as its table was too large."""
        self._machine = model.columns.machine
        self._episode = EpisodeTracker(dataset)
        self._controller = TableController[FactoredWorldModel](
            self._episode, gamma, config.plan.exploration
        )
        self._controller.set_model(model)
        self._frontier = ContextExplorer(self._controller, config)
        rng = np.random.default_rng([seed, dataset.steps])
        self._move_test = BlockedMoveTest(
            self._controller, config.plan.exploration, rng.spawn(1)[0]
        )
        self._explorer = Explorer(
            self._controller, self._episode, config.plan.exploration,
            rng, [self._frontier, self._move_test], self._refit_if_due,
        )  # fmt: skip
        self._errors = deque([False], maxlen=config.error_window_steps)
        self._surprisal = 0.0
        self._tested_policy: tuple[object, NDArray[np.int32]] | None = None
        self._next_test_step = config.plan.min_convergence_steps / config.plan.convergence_growth

    @property
    def held_out_error(self) -> float:
        return sum(self._errors) / len(self._errors)

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._explorer.advice.set_advice(advice)
        self._machine = machine
        self._refit_model()

    def begin_episode(self, state: int) -> int:
        return self._explorer.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int | None:
        dataset, config = self._dataset, self._config
        if dataset.steps - 1 not in dataset.reset_steps.array[-1:]:
            self._test_prediction(state, dataset.alphabet[symbol], terminated)
        if self._surprisal > config.max_surprisal and self._has_grown(
            config.min_refit_growths[self.model.is_deterministic]
        ):
            self._refit_model()
        return self._explorer.observe_step(state, symbol, reward, last)

    def get_policy(self) -> FactoredPolicy:
        return self.plan_machine(self._machine)

    def plan_machine(self, machine: RewardMachine) -> FactoredPolicy:
        model = self.model
        with suppress(TableSizeError):
            model = self._fit_copy()
        projection, table = model.tabulate_relevant_features()
        solution = run_value_iteration(table, machine, self._gamma)
        policy = build_factored_policy(model, projection, machine, solution)
        policy.held_out_error = self.held_out_error
        return policy

    def has_converged(self) -> bool:
        return (
            self._is_policy_stable()
            and self._frontier.has_covered_contexts()
            and self._explorer.has_tested_hypothesis()
            and has_reward_signal(self._dataset)
        )

    def describe_convergence(self) -> str:
        return self._explorer.describe_tests()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()

    def _test_prediction(self, state: int, label: Label, terminated: bool) -> None:
        """Score the latest step, which the episode tracker has not seen yet."""
        model, episode = self.model, self._episode
        action, size = int(self._dataset.action.array[-1]), model.projection.space.size
        vector, label = model.encode_dataset_state(state, 0), label - model.omitted_names
        machine_state = self._machine.states[
            episode.product_state // episode.automaton.context_count
        ]
        is_explained = terminated and self._machine.step(machine_state, label)[2]
        probability = entropy = 0.0
        for outcome in model.predict_outcomes(self._controller.get_state(), action):
            entropy -= outcome.probability * math.log(outcome.probability)
            if outcome.next_state % size == vector and outcome.label == label:
                termination = outcome.termination_probability
                likelihood = termination if terminated else 1 - termination
                probability += outcome.probability * (1 if is_explained else likelihood)
        self._errors.append(not probability)
        excess = -math.log(probability) - entropy if probability else math.inf
        self._surprisal = max(0.0, self._surprisal + excess)

    def _fit_copy(self) -> FactoredWorldModel:
        model = copy.copy(self.model)
        model.fit_dataset(model.columns.dataset, self._machine)
        return model

    def _has_grown(self, factor: float) -> bool:
        return self.model.columns.dataset.steps >= factor * self.model.step_count

    def _refit_if_due(self) -> None:
        if self._has_grown(self._config.refit_growth):
            self._refit_model()

    def _refit_model(self) -> None:
        try:
            self.model = self._fit_copy()
        except TableSizeError:
            self.is_oversized = True
        model, automaton = self.model, self._episode.automaton
        self._surprisal = 0.0
        noise_names = frozenset(
            name
            for name in model.omitted_names
            if model.columns[Variable(Kind.PROPOSITION, name)].sum() >= self._config.min_noise_count
        )
        ignored = noise_names.difference(*(dfa.names for dfa in self._explorer.advice.advice))
        if ignored != automaton.ignored:
            self._explorer.cancel_strategy()
        parts = self._machine, model.projection.flags, ignored
        if parts != (automaton.machine, automaton.flags, automaton.ignored):
            self._episode.set_automaton(ProductAutomaton(*parts))
        self._controller.set_model(model)

    def _is_policy_stable(self) -> bool:
        """Whether the policy of the previous test has little regret under the current model."""
        dataset, config, model = self._dataset, self._config.plan, self.model
        if dataset.steps < self._next_test_step:
            return False
        self._next_test_step = config.convergence_growth * dataset.steps
        problem = model.table, self._machine, self._gamma
        best = run_value_iteration(*problem)
        structure = model.projection, self._episode.automaton.structure
        previous, self._tested_policy = self._tested_policy, (structure, best.actions)
        if previous is None or previous[0] != structure:
            return False
        starts = model.list_initial_states(model.projection)
        optimum = best.values[0, starts].mean()
        regret = optimum - run_value_iteration(*problem, previous[1]).values[0, starts].mean()
        return bool(regret <= config.max_regret * abs(optimum))
