"""A table over observations and the states of a memory automaton that reads the labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larl.automata import ZERO_MACHINE, RewardMachine
from larl.automata.tables import MachineTable
from larl.world_models.memory.splits import Flag, LeafSplitter, OutcomeTable
from larl.world_models.rules import IntArray, group_rows
from larl.world_models.tabular.reward_estimates import estimate_step_cost
from larl.world_models.transition_table import TABLE_ENTRY, TransitionTable


class MemoryWorldModel:
    """A state is `memory_state * width + observation`; the last observation is any unseen one.

    The memory states are the observed combinations of the flags' machine states. A label that was
    never observed with its combination leads to the nearest one with which it was. `table` has
    whole rewards and terminations, so it is planned on without a reward machine.
    """

    def __init__(self, steps: OutcomeTable, flags: Sequence[Flag]) -> None:
        dataset = steps.dataset
        self.flags, self.step_count = flags or [Flag(ZERO_MACHINE)], dataset.steps
        self.alphabet, self.width = tuple(dataset.alphabet), len(dataset.index) + 1
        self._action_count = len(dataset.actions)
        self._build_memory(steps)
        memory_states = steps.run_machine(self.next_memory)
        values = [column[memory_states] for column in self._flag_values]
        splitter = LeafSplitter(steps, values)
        leaves = self._assign_leaves(splitter, steps)
        pair_count, size = self.width * self._action_count, len(leaves)
        own_pairs = memory_states.astype(np.int64) * pair_count + steps.pairs
        self.table = self._tabulate_leaves(
            leaves, splitter.assign_leaves(steps.pairs, values), own_pairs, steps
        )

        visits = np.bincount(steps.pairs, minlength=pair_count)
        is_event = 2 * np.bincount(steps.pairs, steps.is_event, pair_count) > visits
        pairs = np.arange(size) % pair_count
        self.is_event: NDArray[np.bool_] = is_event[pairs]
        """By pair of `table`, whether it tends to change the label or to terminate."""
        self.visit_keys: IntArray = np.where(self.is_event, np.arange(size), size + pairs)
        """By pair, an index into `visit_counts`. Memory states share it unless `is_event`."""
        self.visit_counts = np.append(np.bincount(own_pairs, minlength=size), visits)
        losses = steps.config.uncertainty_loss / (1 + self.visit_counts[self.visit_keys])
        self.table.entries["probability"] *= (1 - losses).repeat(np.diff(self.table.offsets))
        self.initial_states = np.unique(dataset.state.array[steps.bounds[:-1]])

    def encode_dataset_state(self, state: int, memory_state: int) -> int:
        return memory_state * self.width + min(state, self.width - 1)

    def build_automaton(self) -> RewardMachine:
        """The memory, as a machine without rewards."""
        table = MachineTable.make_zero(*self.next_memory.shape)._replace(next=self.next_memory)
        return RewardMachine.from_table(table, self.alphabet)

    def _build_memory(self, steps: OutcomeTable) -> None:
        machines = list(dict.fromkeys(flag.machine for flag in self.flags))
        tables = [machine.table(self.alphabet).next for machine in machines]
        # Both ends of each step. The label is the one that led to the state, or -1.
        before = np.column_stack([steps.run_machine(table) for table in tables])
        rows = group_rows(np.column_stack([before, steps.symbols]))[0]
        after = [table[rows[:, index], rows[:, -1]] for index, table in enumerate(tables)]
        states, targets = group_rows(np.vstack([np.transpose(after), before[:1]]))
        self._is_observed = np.zeros((len(states), len(self.alphabet)), np.bool_)
        """By memory state, the labels that have led to it."""
        self._is_observed[targets[:-1], rows[:, -1]] = True
        successors = np.stack([table[states[:, i]] for i, table in enumerate(tables)], axis=2)
        distances = (successors[:, :, None] != states).sum(axis=3)
        distances += ~self._is_observed.T * (len(tables) + 1)
        self.next_memory: NDArray[np.int32] = distances.argmin(axis=2).astype(np.int32)
        self._flag_values = [states[:, machines.index(x)] == state for x, state in self.flags]

    def _assign_leaves(self, splitter: LeafSplitter, steps: OutcomeTable) -> IntArray:
        """By pair of the table, its leaf. A state that cannot occur has an empty one."""
        dataset = steps.dataset
        has_label = np.zeros((len(self.alphabet), self.width), np.bool_)
        has_label[steps.symbols, dataset.next_state.array] = True
        is_possible = self._is_observed @ has_label
        is_possible[0, dataset.state.array[steps.bounds[:-1]]] = True
        memory_states, pairs = np.nonzero(is_possible.repeat(self._action_count, axis=1))
        found = splitter.assign_leaves(pairs, [x[memory_states] for x in self._flag_values])
        leaves = np.full((len(is_possible), self.width * self._action_count), splitter.leaf_count)
        leaves[memory_states, pairs] = found
        return leaves.ravel()

    def _tabulate_leaves(
        self, leaves: IntArray, step_leaves: IntArray, own_pairs: IntArray, steps: OutcomeTable
    ) -> TransitionTable:
        """A leaf is the prior of its pairs, so a policy cannot exploit a missing split for long."""
        dataset, keys = steps.dataset, step_leaves * self.step_count + steps.outcomes
        _, examples, inverse, counts = np.unique(keys, True, True, True)
        owners = step_leaves[examples]
        outcomes = np.zeros(len(examples), TABLE_ENTRY)
        outcomes["count"] = counts
        outcomes["probability"] = counts / np.bincount(step_leaves)[owners]
        outcomes["reward"] = (np.bincount(inverse, dataset.reward.array) / counts)[:, None]
        outcomes["termination"] = dataset.terminated.array[examples]
        outcomes["next_state"] = dataset.next_state.array[examples]
        outcomes["symbol"] = steps.symbols[examples]

        firsts = np.searchsorted(owners, np.arange(leaves.max() + 2))
        sizes = np.diff(firsts)[leaves]
        offsets = np.append(0, sizes.cumsum())
        pairs = np.arange(len(leaves)).repeat(sizes)
        entries = outcomes[firsts[leaves[pairs]] + np.arange(len(pairs)) - offsets[pairs]]
        own_entries = offsets[own_pairs] + inverse - firsts[step_leaves]
        weights = steps.config.leaf_weight * entries["probability"]
        weights += np.bincount(own_entries, minlength=len(entries))
        entries["probability"] = weights / np.bincount(pairs, weights)[pairs]
        memory_states = pairs // (self.width * self._action_count)
        edges = memory_states, entries["symbol"]
        entries["next_state"] += self.width * self.next_memory[edges]
        is_observed = np.zeros(self.next_memory.shape, np.bool_)
        is_observed[own_pairs // (self.width * self._action_count), steps.symbols] = True
        entries["probability"][~is_observed[edges]] *= steps.config.unobserved_value
        step_cost = estimate_step_cost(dataset.reward.array)
        return TransitionTable(
            entries, offsets.astype(np.int32), self._action_count, self.alphabet, step_cost
        )
