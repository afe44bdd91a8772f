"""What a plan is for, as a product of automata over the labels that the rules predict."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from larl.automata import Dfa, Label, RewardMachine
from larl.automata.tables import DfaTable
from larl.errors import LarlError
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.flags import advance_flags
from larl.world_models.grid.program import RuleCompiler
from larl.world_models.grid.search_types import GoalTable


@dataclass(frozen=True)
class LabelSet:
    """The subgoal of observing one of `labels`, exactly."""

    labels: frozenset[Label]
    avoid_others: bool = False


@dataclass(frozen=True, eq=False)
class Goal:
    """The rewards of `machine` and of the model; or `subgoal`, avoiding their terminations."""

    machine: RewardMachine
    subgoal: Dfa | LabelSet | None = None
    seeks_reward: bool = True
    """Without it and without a subgoal, a plan only explores."""


class CompiledGoal:
    """A state is `(machine_state * subgoal_size + subgoal_state) << flag_count | flags`."""

    def __init__(
        self, goal: Goal, dynamics: GridDynamics, rules: RuleCompiler, gamma: float, edge_steps: int
    ) -> None:
        self.goal, self._dynamics, self._rules = goal, dynamics, rules
        self._gamma, self._edge_discount = gamma, gamma**edge_steps
        names = {*goal.machine.names, *(f.set_by for f in dynamics.flags)}
        names.update(filter(None, (flag.cleared_by for flag in dynamics.flags)))
        if goal.subgoal is not None:
            is_dfa = isinstance(goal.subgoal, Dfa)
            names.update(goal.subgoal.names if is_dfa else dynamics.label_rules)  # type: ignore[union-attr]
        self._names = sorted(names & dynamics.label_rules.keys())
        if len(self._names) >= np.iinfo(np.int64).bits:
            raise LarlError(
                f"The grid planner reads at most 63 propositions; the task has {len(self._names)}."
            )
        self._subgoal_size = len(goal.subgoal) if isinstance(goal.subgoal, Dfa) else 2
        self._masks = {0, *(1 << bit for bit in range(len(self._names)))}
        self.add_label_masks(map(self._encode_label, dynamics.alphabet))

    def encode_state(self, machine_state: str, subgoal_state: int, flags: int) -> int:
        index = self.goal.machine.states.index(machine_state) * self._subgoal_size + subgoal_state
        return index << len(self._dynamics.flags) | flags

    def get_table(self, state: int) -> GoalTable:
        """The table, with the bound on values that holds from `state`."""
        return self._table._replace(max_value=float(self._bounds[state]) or 1.0)

    def add_label_masks(self, masks: Iterable[int]) -> None:
        """Tabulate the automata again, with these combinations of propositions as well."""
        self._masks.update(masks)
        goal, dynamics, ordered = self.goal, self._dynamics, sorted(self._masks)
        labels = [
            frozenset(name for bit, name in enumerate(self._names) if mask >> bit & 1)
            for mask in ordered
        ]
        machine, subgoal = goal.machine.table(labels), self._tabulate_subgoal(labels)
        flag_count = len(dynamics.flags)
        next_flags = np.array(
            [
                [advance_flags(dynamics.flags, bits, [label]) for label in labels]
                for bits in range(1 << flag_count)
            ]
        )
        sizes = len(machine.next), self._subgoal_size, len(next_flags)
        machine_states, subgoal_states, flags = np.indices(sizes).reshape(3, -1)
        next_subgoal = subgoal.next[subgoal_states].astype(np.int64)
        next_states = machine.next[machine_states] * self._subgoal_size + next_subgoal
        next_states = next_states << flag_count | next_flags[flags]
        ends = machine.ends[machine_states]
        seeks_reward = goal.seeks_reward and goal.subgoal is None
        # A constant reward per step is equivalent to one reward at termination.
        idle_reward = machine.reward[0, 0]
        step_reward = seeks_reward * (idle_reward + dynamics.reward_levels[0])
        termination_reward = -step_reward * self._gamma / (1 - self._gamma)
        reward = seeks_reward * (machine.reward[machine_states] - idle_reward)
        if goal.subgoal is not None:
            reward = subgoal.accepting[next_subgoal] * 1.0
            if isinstance(goal.subgoal, LabelSet) and goal.subgoal.avoid_others:
                is_other = (reward == 0) & (np.array(ordered) != 0)
                reward -= is_other * (1 - self._edge_discount)
            ends = ends | (reward > 0)
        outcomes = self._rules.program.outcomes
        world_reward = seeks_reward * (outcomes[:, 0] + outcomes[:, 1] * termination_reward).max()
        gains = np.maximum(0, reward + ends * termination_reward)
        values = np.full(len(gains), world_reward)
        for _ in range(len(values) + int(5 / (1 - self._edge_discount))):
            edge_values = gains + ~ends * values[next_states]
            previous = values
            values = np.maximum(world_reward, self._edge_discount * edge_values.max(axis=1))
            if (values == previous).all():
                break
        bounds = np.maximum(world_reward, edge_values.max(axis=1))
        while ((wider := np.maximum(bounds, (~ends * bounds[next_states]).max(1))) > bounds).any():
            bounds = wider
        self._bounds = bounds
        self._table = GoalTable(
            label_roots=np.array([self._rules.label_roots[n] for n in self._names], np.int64),
            label_masks=np.array(ordered),
            next=next_states,
            reward=reward,
            ends=ends,
            flags=flags.copy(),
            values=values,
            max_value=1.0,
            world_reward_weight=float(seeks_reward),
            termination_reward=float(termination_reward),
            gamma=self._gamma,
        )

    def _encode_label(self, label: Iterable[str]) -> int:
        return sum(1 << self._names.index(name) for name in label if name in self._names)

    def _tabulate_subgoal(self, labels: list[Label]) -> DfaTable:
        subgoal = self.goal.subgoal
        if isinstance(subgoal, Dfa):
            return subgoal.table(labels)
        is_member = [subgoal is not None and label in subgoal.labels for label in labels]
        return DfaTable(np.array([is_member] * 2, np.int32), np.array([False, True]))
