"""Tabular Q-learning for every state of a reward machine at once."""

import random

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.agents.qrm.config import QrmConfig
from larl.automata import MachineTable


class QTable:
    """`values[state, machine_state, action]`, with epsilon-greedy action selection."""

    def __init__(self, action_count: int, gamma: float, seed: int, config: QrmConfig) -> None:
        self._action_count = action_count
        self._epsilon = float(config.epsilon)
        self._initial_value = float(config.initial_value)
        self._hyperparameters = np.array(
            [gamma, config.learning_rate, config.decay_visits, config.decay_exponent], np.float64
        )
        self._sample_uniform = random.Random(seed).random
        self._outputs = np.zeros((1, 1, 3))
        self.reset_values(machine_state_count=1)

    def reset_values(self, machine_state_count: int) -> None:
        self.values = np.empty((0, machine_state_count, self._action_count))
        self._visits = np.empty((0, self._action_count))
        self._capacity = 0

    def set_machine(self, table: MachineTable) -> None:
        # By symbol and machine state: the next machine state, the reward, the termination flag.
        self._outputs = np.ascontiguousarray(np.stack(table, dtype=np.float64).T)

    def select_action(self, state: int, machine_state: int) -> int:
        self.ensure_capacity(state)
        if self._sample_uniform() < self._epsilon:
            return int(self._sample_uniform() * self._action_count)
        return _find_best_action(self.values, state, machine_state, self._sample_uniform())

    def update_and_select(
        self,
        state: int,
        machine_state: int,
        action: int,
        next_state: int,
        symbol: int,
        reward: float,
        terminated: bool,
    ) -> int:
        """Update every machine state from one transition, and select the next action.

        `state` must be within the capacity. One kernel does both, because the call overhead
        exceeds the work.
        """
        if next_state >= self._capacity:
            self.ensure_capacity(next_state)
        uniform = self._sample_uniform
        best_action = _update_values(
            self.values, self._visits, self._outputs, self._hyperparameters,
            state, machine_state, action, next_state, symbol, reward, terminated, uniform(),
        )  # fmt: skip
        return int(uniform() * self._action_count) if uniform() < self._epsilon else best_action

    def ensure_capacity(self, max_state: int) -> None:
        if max_state >= self._capacity:
            count = max_state + 1 - self._capacity // 2
            new_values = np.full((count, *self.values.shape[1:]), self._initial_value)
            self.values = np.concatenate([self.values, new_values])
            self._visits = np.concatenate([self._visits, np.zeros((count, self._action_count))])
            self._capacity += count

    def get_greedy_actions(self, state_count: int) -> NDArray[np.int32]:
        """The best visited action by machine state and state; initial values are optimistic."""
        self.ensure_capacity(state_count)
        visited = self._visits[:state_count, None, :] > 0
        actions = np.where(visited, self.values[:state_count], -np.inf).argmax(axis=2)
        return np.ascontiguousarray(actions.T, np.int32)


@njit(cache=True)
def _update_values(
    values: NDArray[np.float64],
    visits: NDArray[np.float64],
    outputs: NDArray[np.float64],
    hyperparameters: NDArray[np.float64],
    state: int,
    machine_state: int,
    action: int,
    next_state: int,
    symbol: int,
    reward: float,
    terminated: bool,
    tie_breaker: float,
) -> int:
    """QRM's counterfactual update: apply the transition's outcome in every machine state."""
    gamma, learning_rate, decay_visits, decay_exponent = hyperparameters
    successors, rewards, terminations = outputs[symbol].T
    markovian_reward = reward - rewards[machine_state]
    markovian_termination = terminated and not terminations[machine_state]
    step_size = learning_rate * (1 + visits[state, action] / decay_visits) ** -decay_exponent
    visits[state, action] += 1
    for other in range(len(rewards)):
        target = markovian_reward + rewards[other]
        if not (markovian_termination or terminations[other]):
            target += gamma * _find_best_value(values, next_state, int(successors[other]))
        values[state, other, action] += step_size * (target - values[state, other, action])
    return _find_best_action(values, next_state, int(successors[machine_state]), tie_breaker)


@njit(cache=True)
def _find_best_value(values: NDArray[np.float64], state: int, machine_state: int) -> float:
    best_value: float = values[state, machine_state, 0]
    for action in range(1, values.shape[2]):
        best_value = max(best_value, values[state, machine_state, action])
    return best_value


@njit(cache=True)
def _find_best_action(
    values: NDArray[np.float64], state: int, machine_state: int, tie_breaker: float
) -> int:
    """`tie_breaker`, in [0, 1), selects uniformly among the actions of maximal value."""
    best_value = _find_best_value(values, state, machine_state)
    tie_count = 0
    for action in range(values.shape[2]):
        tie_count += values[state, machine_state, action] == best_value
    skip_count = int(tie_breaker * tie_count)
    for action in range(values.shape[2]):
        skip_count -= values[state, machine_state, action] == best_value
        if skip_count < 0:
            return action
    return 0
