"""What a plan maximizes: an automaton over label masks, with rewards and discounts."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from larl.automata import EMPTY, Dfa, Label, RewardMachine
from larl.world_models.neural.kernels import run_automaton
from larl.world_models.neural.model import NeuralModel, Rollouts
from larl.world_models.neural.transitions import TERMINATION, Floats, Integers


class AutomatonTable(NamedTuple):
    """Indexed by state, then label."""

    next_states: Integers
    rewards: Floats
    continuations: Floats
    """Multiplies the discount: 1 by default, and 0 on termination."""


type Tabulator = Callable[[Sequence[Label]], AutomatonTable]


def tabulate_machine(machine: RewardMachine, labels: Sequence[Label]) -> AutomatonTable:
    table = machine.table(labels)
    return AutomatonTable(table.next, table.reward, 1.0 - table.ends)


def tabulate_dfa(dfa: Dfa, detour_discount: float, labels: Sequence[Label]) -> AutomatonTable:
    """Reward 1 on acceptance. A label that leaves the state unchanged has `detour_discount`."""
    next_states, accepting = dfa.table(labels)
    is_detour = (next_states == np.arange(len(next_states))[:, None]) & list(map(bool, labels))
    rewards = accepting[next_states].astype(float)
    return AutomatonTable(
        next_states, rewards, np.where(is_detour, detour_discount, 1) * (1 - rewards)
    )


def tabulate_subgoal(
    target: Label | None,
    forbidden: Collection[Label],
    detour_discount: float,
    labels: Sequence[Label],
) -> AutomatonTable:
    """One state, with reward 1 for `target`. Labels outside it have `detour_discount`."""
    rewards = np.array([[label == target for label in labels]], float)
    is_allowed = [label not in forbidden for label in labels]
    discounts = np.where([x <= (target or EMPTY) for x in labels], 1, detour_discount)
    return AutomatonTable(rewards.astype(int) * 0, rewards, discounts * is_allowed * (1 - rewards))


class Objective:
    """Values are relative to that of receiving `step_reward` forever, so 0 means no progress.

    With `has_baseline`, the model's Markovian rewards are added to the automaton's.
    """

    def __init__(
        self, model: NeuralModel, tabulate: Tabulator, gamma: float, has_baseline: bool = False
    ) -> None:
        self.model, self.gamma = model, gamma
        self._tabulate, self._has_baseline = tabulate, has_baseline
        self._extend_tables(model.statistics.masks)

    @property
    def state_count(self) -> int:
        return len(self.next_states)

    def score_rollouts(self, rollouts: Rollouts, start: int) -> tuple[Floats, Integers, Floats]:
        """The results of `run_automaton` from the automaton state `start`."""
        path_rewards = rollouts.rewards * np.float32(self._has_baseline)
        while True:
            tables = self.masks, self.next_states, self.rewards, self.discounts
            is_complete, returns, states, weights = run_automaton(
                rollouts.masks, path_rewards, *tables, start, self.model.config.stride
            )
            if is_complete:
                return returns, states, weights
            self._extend_tables(np.union1d(self.masks, rollouts.masks))

    def _extend_tables(self, masks: Integers) -> None:
        gamma, terminates = self.gamma, masks & TERMINATION > 0
        table = self._tabulate(list(map(self.model.decode_mask, masks.tolist())))
        baseline, termination_reward = self._has_baseline * self.model.statistics.rewards
        self.step_reward = float(table.rewards[0, 0] * (table.continuations[0, 0] == 1) + baseline)
        self.masks, self.next_states = masks, np.array(table.next_states, np.int32, order="C")
        self.discounts = np.ascontiguousarray(gamma * table.continuations * ~terminates)
        rewards = table.rewards + baseline + termination_reward * terminates
        offset = self.step_reward / (1 - gamma)
        self.rewards = np.ascontiguousarray(rewards - offset * (1 - self.discounts))
