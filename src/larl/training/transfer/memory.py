"""The memory world model as users get it: the stored steps, planned on with a learned memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from larl.agents.memory import MemoryPolicy
from larl.automata import ZERO_MACHINE, Label, RewardMachine
from larl.formatting import format_count
from larl.training.transfer.model import Plan
from larl.training.transfer.tabular import TabularModel
from larl.world_models import Outcome, run_value_iteration
from larl.world_models.memory import (
    MemoryModelConfig,
    MemoryWorldModel,
    OutcomeTable,
    select_flags,
)


class MemoryModel(TabularModel):
    kind = "memory_world_model"

    @cached_property
    def _memory_model(self) -> MemoryWorldModel:
        steps = OutcomeTable(self._model.dataset, MemoryModelConfig())
        return MemoryWorldModel(steps, select_flags(steps, ZERO_MACHINE))

    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan:
        model, dataset = self._memory_model, self._model.dataset
        solution = run_value_iteration(model.table, machine, gamma)
        memory, choices = [machine, model.build_automaton()], solution.actions
        policy = MemoryPolicy(
            memory, choices.reshape(-1, model.width), dataset.index, self._actions
        )
        return Plan(policy, float(solution.values[0, self._initial_states].mean()))

    def encode_state(self, observation: Any, history: Sequence[Label] = ()) -> int:
        model, memory_state = self._memory_model, 0
        for label in filter(model.alphabet.__contains__, history):
            memory_state = int(model.next_memory[memory_state, model.alphabet.index(label)])
        state = self._model.dataset.index.find_state(observation)
        return model.encode_dataset_state(state, memory_state) if state >= 0 else -1

    def predict_outcomes(self, state: int, action: int) -> Sequence[Outcome[int]]:
        return self._memory_model.table.list_outcomes(state, action) if state >= 0 else []

    def __str__(self) -> str:
        model = self._memory_model
        lines = [f"Memory: {format_count(len(model.next_memory), 'state')}, from these flags."]
        for flag in model.flags:
            verbs = zip(("set by", "cleared by"), flag.machine.edges, strict=False)
            lines.append("  " + "; ".join(f"{verb} {edge.when}" for verb, edge in verbs))
        return "\n".join([super().__str__(), *lines])
