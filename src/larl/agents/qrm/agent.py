"""The paper's agent: Q-learning for reward machines (QRM), reset by each new hypothesis."""

from collections.abc import Sequence

import numpy as np

from larl.agents.agent import Agent, Transition
from larl.agents.policy import TabularPolicy
from larl.agents.qrm.config import QrmConfig
from larl.agents.qrm.table import QTable
from larl.automata import ZERO_MACHINE, Dfa, MachineTable, RewardMachine, is_same_reward
from larl.data.dataset import TransitionDataset


class QrmAgent(Agent):
    """Lines 4, 8 and 19 of Algorithm 2. Advice affects it only through the hypothesis."""

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        *,
        learning_rate: float = QrmConfig.learning_rate,
        epsilon: float = QrmConfig.epsilon,
        initial_value: float = QrmConfig.initial_value,
    ) -> None:
        self._dataset = dataset
        self._config = QrmConfig(learning_rate, epsilon, initial_value)
        self._q_table = QTable(len(dataset.actions), gamma, seed, self._config)
        self._start_values: dict[int, float] = {}  # by step, since the Q-values were reset
        self._machine = ZERO_MACHINE
        self._next_machine_states: list[list[int]] = []
        self._symbol_count = self._state = self._machine_state = self._action = 0

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        alphabet, is_first_call = self._dataset.alphabet, not self._next_machine_states
        old_states = _match_states(self._machine.table(alphabet), machine.table(alphabet))
        if old_states is None:
            self._q_table.reset_values(len(machine))
            self._start_values.clear()
        else:
            self._q_table.values = self._q_table.values.take(old_states, axis=1)
        self._machine = machine
        self._tabulate_machine()
        if is_first_call:
            self._replay_dataset()

    def begin_episode(self, state: int) -> int:
        self._state, self._machine_state = state, 0
        self._action = self._q_table.select_action(state, 0)
        return self._action

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int:
        if symbol >= self._symbol_count:
            self._tabulate_machine()
        machine_state = self._machine_state
        self._action = self._q_table.update_and_select(
            self._state, machine_state, self._action, state, symbol, reward, terminated
        )
        self._state, self._machine_state = state, self._next_machine_states[machine_state][symbol]
        return self._action

    def learn_transition(self, transition: Transition) -> None:
        state, action, next_state, symbol, reward, terminated, is_first = transition
        if is_first:
            self.begin_episode(state)
        self._action = action
        self.observe_step(next_state, symbol, reward, bool(terminated), False)

    def get_policy(self) -> TabularPolicy:
        dataset = self._dataset
        actions = self._q_table.get_greedy_actions(len(dataset.observations) + 1)
        return TabularPolicy([self._machine], actions, dataset.index, dataset.actions)

    def has_converged(self) -> bool:
        """Whether the initial state's value is constant over the latest half of the run."""
        config, steps, history = self._config, self._dataset.steps, self._start_values
        midpoint = steps // 2
        history[steps] = value = float(self._q_table.values[0, 0].max())
        if steps < config.min_steps or min(history) > midpoint:
            return False
        # A value that no reward propagates to is also constant.
        if np.count_nonzero(self._dataset.reward.array[midpoint:]) < config.min_reward_count:
            return False
        recent = [history[step] for step in history if step >= midpoint]
        return max(recent) - min(recent) <= config.value_tolerance * abs(value)

    def _tabulate_machine(self) -> None:
        table = self._machine.table(self._dataset.alphabet)
        self._q_table.set_machine(table)
        self._next_machine_states = table.next.tolist()
        self._symbol_count = table.next.shape[1]

    def _replay_dataset(self) -> None:
        """A checkpoint stores transitions, not Q-values, so a resumed run repeats the updates."""
        data = self._dataset
        episode_starts = set(data.bounds.array.tolist())
        columns = data.state, data.action, data.next_state, data.symbol, data.reward
        rows = zip(*(column.array.tolist() for column in (*columns, data.terminated)), strict=True)
        for step, row in enumerate(rows):
            self.learn_transition(Transition._make((*row, step in episode_starts)))


def _match_states(old: MachineTable, new: MachineTable) -> list[int] | None:
    """For each state of `new`, an equivalent state of `old`. None if the machines differ."""
    old_states = [0] * len(new.next)
    visited, stack = {(0, 0)}, [(0, 0)]
    while stack:
        old_state, new_state = stack.pop()
        old_states[new_state] = old_state
        rewards = old.reward[old_state].tolist(), new.reward[new_state].tolist()
        same_rewards = all(map(is_same_reward, *rewards, strict=True))
        if not (same_rewards and np.array_equal(old.ends[old_state], new.ends[new_state])):
            return None
        pairs = set(zip(old.next[old_state].tolist(), new.next[new_state].tolist(), strict=True))
        stack += sorted(pairs - visited)
        visited |= pairs
    return old_states
