"""Keeps the tabular world model up to date, and explores and plans on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larl.agents.agent import Agent
from larl.agents.plan.config import PlanConfig
from larl.agents.plan.convergence import ConvergenceTest
from larl.agents.policy import TabularPolicy
from larl.arguments import require_type
from larl.automata import Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker, Explorer
from larl.exploration.tabular.controller import TabularController
from larl.exploration.tabular.frontier import FrontierExplorer, TransitionSweep
from larl.exploration.tabular.greedy import GreedyPlanner, OptimisticRollout
from larl.world_models import ProductAutomaton, run_value_iteration
from larl.world_models.tabular import (
    TabularWorldModel,
    find_noise_propositions,
    select_context_flags,
)
from larl.world_models.tabular.slips import pool_slips


class PlanAgent(Agent):
    """The model is fitted to `model_dataset`, if given: another task's steps, then `dataset`'s."""

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        config: PlanConfig | None = None,
        model_dataset: TransitionDataset | None = None,
    ) -> None:
        require_type("config", config, PlanConfig, "a PlanConfig")
        self._dataset, self._gamma = dataset, gamma
        self._config = config = config or PlanConfig()
        self.model = TabularWorldModel(model_dataset or dataset, config.model)
        self._episode = episode = EpisodeTracker(dataset)
        self._controller = TabularController(self.model, episode, gamma, config.exploration)
        rng = np.random.default_rng([seed, dataset.steps])
        arguments = self._controller, config.exploration
        self._sweep = TransitionSweep(*arguments, rng.spawn(1)[0])
        scale = config.exploration.confidence_scale
        optimism = OptimisticRollout(
            GreedyPlanner(self.model, episode, gamma, config.exploration, scale)
        )
        strategies = (
            FrontierExplorer(*arguments, rng.spawn(1)[0]),
            self._sweep,
            optimism,
        )
        self._explorer = Explorer(
            self._controller, episode, config.exploration, rng, strategies, self._refit_model
        )
        self._convergence = ConvergenceTest(gamma, config)
        self._noise_names: frozenset[str] = frozenset()
        self._next_effect_step = self._next_context_step = 0.0

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._explorer.advice.set_advice(advice)
        self._update_product(machine)
        self._refit_model()

    def begin_episode(self, state: int) -> int:
        self._controller.record_failed_attempt()
        return self._explorer.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int | None:
        return self._explorer.observe_step(state, symbol, reward, last)

    def get_policy(self) -> TabularPolicy:
        model = self.model.copy_updated()
        table, machine = pool_slips(model, model.estimate_prior_confidence()), model.product.machine
        actions = run_value_iteration(table, machine, self._gamma).actions
        return create_policy(model, machine, actions)

    def has_converged(self) -> bool:
        return self._convergence.is_passed(self.model, self._dataset, self._has_finished_tests)

    def describe_convergence(self) -> str:
        return self._explorer.describe_tests()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()

    def _has_finished_tests(self) -> bool:
        # Noise around a mean of zero tells no two policies apart either.
        rewards = self.model.product.edges["reward"], self.model.to_table().entries["reward"]
        return (
            self._sweep.is_complete
            and self._explorer.has_tested_hypothesis()
            and has_reward_signal(self._dataset)
            and any(values.any() for values in rewards)
        )

    def _refit_model(self) -> None:
        model, step_count = self.model, self._dataset.steps
        if step_count >= self._next_effect_step:
            self._next_effect_step = 3 + self._config.effect_refit_growth * step_count
            self._noise_names |= find_noise_propositions(model.dataset, model.config)
            self._update_product(model.product.machine, model.effects.fit_effects())
        if step_count >= self._next_context_step:
            self._next_context_step = 30 + self._config.context_refit_growth * step_count
            select_context_flags(model)
            self._controller.synchronize_automaton()

    def _update_product(self, machine: RewardMachine, has_new_effects: bool = False) -> None:
        product = self.model.product
        automata = machine, *product.flags, *self._explorer.advice.advice
        ignored = self._noise_names.difference(*(automaton.names for automaton in automata))
        if ignored != product.ignored:
            self._explorer.cancel_strategy()
        if (machine, ignored) != (product.machine, product.ignored):
            product = ProductAutomaton(machine, product.flags, ignored)
        if has_new_effects or product is not self.model.product:
            self.model.recount_steps(product)
        self._controller.synchronize_automaton()


def create_policy(
    model: TabularWorldModel, machine: RewardMachine, actions: NDArray[np.int32]
) -> TabularPolicy:
    """`actions` is a solution of `machine` on the model's table."""
    actions = actions.reshape(len(machine) * model.product.context_count, model.state_count)
    defaults = [np.bincount(row, minlength=1).argmax() for row in actions]
    choices = np.column_stack([actions, defaults]).astype(np.int32)
    dataset = model.dataset
    return TabularPolicy([machine, *model.product.flags], choices, dataset.index, dataset.actions)


def has_reward_signal(dataset: TransitionDataset) -> bool:
    """False while all policies have had the same return, as under a constant cost."""
    rewards = dataset.reward.array
    return bool(
        rewards.any() and (np.ptp(rewards) or rewards[0] > 0 or dataset.terminated.array.any())
    )
