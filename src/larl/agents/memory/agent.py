"""Keeps the memory world model up to date, and explores and plans on it."""

from collections.abc import Sequence

import numpy as np

from larl.agents.agent import Agent
from larl.agents.memory.config import MemoryAgentConfig
from larl.agents.memory.novelty import NoveltySearch
from larl.agents.plan.agent import has_reward_signal
from larl.agents.policy import TabularPolicy
from larl.agents.table_controller import TableController
from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker, Explorer
from larl.world_models import ProductAutomaton, run_value_iteration
from larl.world_models.memory import Flag, MemoryWorldModel, OutcomeTable, select_flags


class MemoryPolicy(TabularPolicy):
    """Its last machine is the memory."""

    world_model_kind, file_kind = "memory", "memory_policy"


class MemoryController(TableController[MemoryWorldModel]):
    def set_model(self, model: MemoryWorldModel) -> None:
        super().set_model(model)
        self._next_memory: list[list[int]] = model.next_memory.tolist()
        self._symbols: list[int] = []

    def get_state(self, is_initial: bool = False) -> int:
        episode = self.episode
        if is_initial:
            return self.model.encode_dataset_state(episode.initial_state, 0)
        if episode.symbols is not self._symbols:
            self._symbols, self._read_count, self._memory_state = episode.symbols, 0, 0
        for symbol in self._symbols[self._read_count :]:
            if symbol < len(self.model.alphabet):
                self._memory_state = self._next_memory[self._memory_state][symbol]
        self._read_count = len(self._symbols)
        return self.model.encode_dataset_state(episode.state, self._memory_state)

    def get_planned_machine(self) -> tuple[RewardMachine, int]:
        return ZERO_MACHINE, 0


class MemoryAgent(Agent):
    """The hypothesis guides exploration, and its states are candidates for the memory."""

    world_model_kind = "memory"

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        machine: RewardMachine,
        config: MemoryAgentConfig,
    ) -> None:
        self._dataset, self._gamma, self._config, self._machine = dataset, gamma, config, machine
        self._episode = EpisodeTracker(dataset)
        self._controller = MemoryController(self._episode, gamma, config.exploration)
        self._novelty = NoveltySearch(self._controller, config)
        rng = np.random.default_rng([seed, dataset.steps])
        self._explorer = Explorer(
            self._controller, self._episode, config.exploration,
            rng, [self._novelty], self._refit_if_due,
        )  # fmt: skip
        self._flag_step = self._next_test_step = 0.0
        self._tested_value = np.inf
        self._flags: list[Flag] = []
        self._refit_model()

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._explorer.advice.set_advice(advice)
        self._machine = machine
        self._episode.set_automaton(ProductAutomaton(machine))
        self._controller.set_model(self.model)

    def begin_episode(self, state: int) -> int:
        return self._explorer.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int | None:
        return self._explorer.observe_step(state, symbol, reward, last)

    def get_policy(self) -> TabularPolicy:
        dataset = self._dataset
        model = MemoryWorldModel(OutcomeTable(dataset, self._config.model), self._flags)
        actions = run_value_iteration(model.table, ZERO_MACHINE, self._gamma).actions
        choices = actions.reshape(-1, model.width)
        return MemoryPolicy([model.build_automaton()], choices, dataset.index, dataset.actions)

    def has_converged(self) -> bool:
        return (
            self._novelty.has_covered_pairs
            and self._is_value_stable()
            and self._explorer.has_tested_hypothesis()
            and has_reward_signal(self._dataset)
        )

    def describe_convergence(self) -> str:
        return self._explorer.describe_tests()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()

    def _refit_if_due(self) -> None:
        if self._dataset.steps >= self._config.refit_growth * self.model.step_count:
            self._refit_model()

    def _refit_model(self) -> None:
        dataset, config = self._dataset, self._config
        steps = OutcomeTable(dataset, config.model)
        if dataset.steps >= config.flag_growth * self._flag_step:
            self._flag_step = dataset.steps
            self._flags = select_flags(steps, self._machine, self._flags)
        self.model: MemoryWorldModel = MemoryWorldModel(steps, self._flags)
        self._controller.set_model(self.model)

    def _is_value_stable(self) -> bool:
        """Whether the optimal return under the model is that of the previous test."""
        model, config = self.model, self._config
        if self._dataset.steps < self._next_test_step:
            return False
        self._next_test_step = config.convergence_growth * self._dataset.steps
        values = run_value_iteration(model.table, ZERO_MACHINE, self._gamma).values
        previous, self._tested_value = self._tested_value, values[0, model.initial_states].mean()
        return bool(abs(self._tested_value - previous) <= config.max_regret * self._tested_value)
