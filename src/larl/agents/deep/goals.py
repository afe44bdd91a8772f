"""The goals that the network is conditioned on, and the reward of a transition for each.

Goals 0 to `state_count - 1` are the machine states; the exported policy uses only these. Each
further goal is a skill, "make this label true". Skills depend on no hypothesis and serve
exploration.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.agents.deep.config import GoalConfig
from larl.automata import Label, MachineTable, RewardMachine

# For each transition: the next goal, the reward, and the discount, which is 0 on termination.
type Targets = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


class TransitionBatch(NamedTuple):
    """The goal-independent data of transitions. Markovian: not explained by the machine."""

    symbol: NDArray[np.int32]
    enters_label: NDArray[np.bool_]
    terminated: NDArray[np.bool_]
    markovian_reward: NDArray[np.float64]
    markovian_termination: NDArray[np.bool_]


class GoalSet:
    def __init__(
        self, machine: RewardMachine, alphabet: Sequence[Label], gamma: float, config: GoalConfig
    ) -> None:
        self.machine = machine
        self.table = machine.table(alphabet)
        self.gamma = gamma
        self.config = config
        self.state_count = len(machine)
        self.symbol_count = len(alphabet)
        self.skill_count = min(self.symbol_count, config.max_skills)
        self.goal_count = self.state_count + self.skill_count
        label_values = self._compute_label_values()
        values = label_values.max(axis=1, initial=0)
        self.max_value = float(values.max())
        # Nonpositive, so that an untrained network underestimates every state equally: values
        # then rise from the rewards, which is much faster than falling everywhere else.
        self.potential = values - self.max_value
        # For each machine state, the symbol of highest value, or -1 if no reward is reachable.
        self.best_symbol = np.where(values > 0, label_values.argmax(axis=1), -1)

    def compute_task_targets(
        self,
        machine_states: NDArray[np.int64],
        batch: TransitionBatch,
        reward_scale: float,
        warmup_weight: float,
    ) -> Targets:
        """The counterfactual outcome of each transition, starting from `machine_states`.

        A reward of `reward_scale` becomes `goal_value`. The shaping is potential-based, with zero
        potential after termination, so it keeps the optimal policy (Ng, Harada and Russell 1999).

        Early approximation errors would accumulate over the whole horizon. So `warmup_weight`,
        which decays from 1 to exactly 0, trains a machine state like a skill: with `skill_gamma`,
        and with the potential as an estimate of the next machine state's value.
        """
        cells = machine_states, batch.symbol
        next_states = self.table.next[cells]
        discount = self.gamma * ~(self.table.ends[cells] | batch.markovian_termination)
        changes_state = next_states != machine_states
        gamma_gap = max(0.0, self.gamma - self.config.skill_gamma)
        discount *= 1 - warmup_weight * gamma_gap * ~changes_state
        shaping = discount * self.potential[next_states] - self.potential[machine_states]
        estimate_weight = warmup_weight * discount * changes_state
        reward = self.table.reward[cells] + batch.markovian_reward + shaping
        reward += estimate_weight * self.max_value
        scale = self.config.goal_value / reward_scale
        return next_states, reward * scale, discount - estimate_weight

    def compute_skill_targets(self, symbols: NDArray[np.int64], batch: TransitionBatch) -> Targets:
        """The outcome of each transition for the skill that reaches its entry of `symbols`."""
        config = self.config
        reached = batch.symbol == symbols
        discount = config.skill_gamma * np.where(batch.enters_label, config.other_label_discount, 1)
        discount *= ~(reached | batch.terminated)
        return self.state_count + symbols, config.goal_value * reached, discount

    def is_same_task(self, other: "GoalSet") -> bool:
        """Whether the machines differ only by small rewards, as estimated means do."""
        tolerance = self.config.reward_tolerance * self.max_value
        return (
            np.array_equal(self.table.next, other.table.next)
            and np.array_equal(self.table.ends, other.table.ends)
            and bool(np.abs(self.table.reward - other.table.reward).max() <= tolerance)
        )

    def find_source_goals(self, old: "GoalSet") -> list[int]:
        """For each goal, the goal of `old` whose weights initialize it.

        A machine state uses the corresponding old state or, if its `best_symbol` has changed, the
        skill for that symbol. A new skill uses the skill for the empty label.
        """
        sources = []
        for state, old_state in enumerate(_align_states(old.table, self.table)):
            symbol = int(self.best_symbol[state])
            uses_skill = 0 <= symbol < old.skill_count and symbol != old.best_symbol[old_state]
            sources.append(old.state_count + symbol if uses_skill else old_state)
        skills = (symbol if symbol < old.skill_count else 0 for symbol in range(self.skill_count))
        return sources + [old.state_count + skill for skill in skills]

    def _compute_label_values(self) -> NDArray[np.float64]:
        """Value iteration on the machine alone, with the labels as actions."""
        table, values = self.table, self.table.reward
        discount = self.gamma**self.config.steps_per_event * ~table.ends
        for _ in range(self.config.potential_iterations):
            values = table.reward + discount * values.max(axis=1, initial=0)[table.next]
        return values


def _align_states(old: MachineTable, new: MachineTable) -> list[int]:
    """For each state of `new`, the state of `old` after its shortest access word.

    Only the symbols of `old` are used.
    """
    old_states = {0: 0}
    queue = deque([0])
    while queue:
        state = queue.popleft()
        for target, old_target in zip(new.next[state], old.next[old_states[state]], strict=False):
            if target not in old_states:
                old_states[int(target)] = int(old_target)
                queue.append(int(target))
    return [old_states.get(state, 0) for state in range(len(new.next))]
