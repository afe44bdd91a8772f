"""A stored tabular world model: its transitions, from which the counts are fitted again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from larl.agents.plan import create_policy
from larl.automata import EMPTY, Nfa, RewardMachine
from larl.data.archive import read_archive
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.data.observations import compute_key
from larl.data.snapshot import DatasetSnapshot, SnapshotDocument
from larl.formatting import format_count
from larl.training.settings import Settings
from larl.training.transfer.model import LearnedWorldModel, ModelInfo, Plan
from larl.training.transfer.snapshots import (
    concatenate_snapshots,
    create_dataset,
    remove_task,
    replace_columns,
)
from larl.training.transfer.tabular_transfer import StoredTransitions, TabularTransfer
from larl.world_models import TransitionTable, run_value_iteration
from larl.world_models.planning import Solution
from larl.world_models.tabular import TabularModelConfig, TabularWorldModel, select_context_flags


class _Document(TypedDict):
    info: ModelInfo
    history: SnapshotDocument


class TabularModel(LearnedWorldModel):
    kind = "tabular_world_model"

    def __init__(self, snapshot: DatasetSnapshot, actions: Sequence[Any], info: ModelInfo) -> None:
        """`snapshot` must be a result of `remove_task`."""
        self.info, self._snapshot, self._actions = info, snapshot, list(actions)
        dataset = create_dataset(snapshot, actions, info.spaces)
        self._predictor = self._model = model = TabularWorldModel(dataset, TabularModelConfig())
        select_context_flags(model)
        self._table = model.to_table(model.estimate_prior_confidence())
        self._initial_states = dataset.state.array[snapshot.bounds[:-1]]

    @classmethod
    def from_run(
        cls, policy: Any, history: DatasetSnapshot, info: ModelInfo, prior: LearnedWorldModel | None
    ) -> Self:
        if isinstance(prior, TabularModel):
            stored = prior._select_transitions(policy.actions)
            stored.check_steps(history.arrays)
            history = concatenate_snapshots(stored.get_snapshot(), history)
        return cls(remove_task(history), policy.actions, info)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        with read_archive(path, cls.kind, _Document) as (document, arrays):
            snapshot = DatasetSnapshot.from_document(document["history"], arrays)
            actions = arrays.get("actions", np.empty(0))
            if not (snapshot.keys and snapshot.bounds[-1] and snapshot.alphabet[0] == EMPTY):
                raise ValueError("the observations, the steps or the empty label are missing")
            if not actions.ndim or len(actions) <= snapshot.arrays["action"].max():
                raise ValueError("a step has an action index out of range")
        listed = actions.tolist() if actions.ndim == 1 else list(actions)
        return cls(snapshot, listed, document["info"])

    def to_archive(self) -> tuple[Mapping[str, Any], Arrays]:
        history, arrays = self._snapshot.to_document()
        return {"history": history}, arrays | {"actions": np.array(self._actions)}

    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan:
        solution, values = solve_table(self._table, machine, gamma)
        is_reset = np.isin(self._snapshot.bounds[:-1], self._snapshot.arrays["reset_steps"])
        value = np.mean(
            values[self._initial_states] / gamma**is_reset
        )  # A reset step takes no time.
        return Plan(create_policy(self._model, machine, solution.actions), float(value))

    def to_nfa(self) -> Nfa:
        table, entries = self._table, self._table.entries
        sources = np.arange(table.state_count).repeat(np.diff(table.offsets[:: table.action_count]))
        targets = np.where(entries["termination"] < 1, entries["next_state"], -1)
        edges = np.unique(np.column_stack([sources, entries["symbol"], targets]), axis=0).tolist()
        return Nfa(
            np.unique(self._initial_states).tolist(),
            ((source, table.alphabet[symbol], target) for source, symbol, target in edges),
        )

    def begin_transfer(self, dataset: TransitionDataset, settings: Settings) -> TabularTransfer:
        self._check_spaces(dataset, settings.spaces)
        return TabularTransfer(self._select_transitions(dataset.actions), dataset, settings)

    def __str__(self) -> str:
        arrays, state_count = self._snapshot.arrays, self._model.state_count
        pairs = arrays["state"].astype(np.int64) * len(self._actions) + arrays["action"]
        return (
            f"A tabular world model from {format_count(self.step_count, 'step')}: "
            f"{format_count(state_count, 'observation')}, {len(np.unique(pairs)):,} of "
            f"{state_count * len(self._actions):,} state-action pairs sampled.\n"
            f"Propositions: {', '.join(self.info.propositions) or 'none'}."
        )

    def _check_spaces(self, dataset: TransitionDataset, spaces: str) -> None:
        if not self._fits_spaces(dataset, spaces):
            raise self.make_spaces_error(spaces)

    def _fits_spaces(self, dataset: TransitionDataset, spaces: str) -> bool:
        if self.info.spaces:
            return spaces == self.info.spaces
        space, logged = dataset.observation_space, self._model.dataset
        observations = list(map(logged.get_observation, range(len(logged.observations))))
        # A log does not keep dtypes, which a Box would check.
        if space.shape:
            observations = [np.asarray(each).astype(space.dtype) for each in observations]
        has_actions = _index_actions(self._actions).keys() <= _index_actions(dataset.actions).keys()
        return has_actions and all(map(space.contains, observations))

    def _select_transitions(self, actions: Sequence[Any]) -> StoredTransitions:
        """The transitions, with indices into `actions`."""
        indices, model = _index_actions(actions), self._model
        renumbering = np.array([indices[key] for key in _index_actions(self._actions)], np.int32)
        states, stored_actions = self._snapshot.arrays["state"], self._snapshot.arrays["action"]
        snapshot = replace_columns(self._snapshot, action=renumbering[stored_actions])
        return StoredTransitions(snapshot, model.pairs["context_mask"][states, stored_actions] != 0)


def solve_table(
    table: TransitionTable, machine: RewardMachine, gamma: float
) -> tuple[Solution, NDArray[np.float64]]:
    """The solution, and by model state the discounted return from the machine's initial state."""
    # Without this, an unknown transition would look like an escape from the cost of a step.
    step_cost = min(0.0, float(machine.table([EMPTY]).reward.min()))
    solution = run_value_iteration(replace(table, step_cost=step_cost), machine, gamma)
    return solution, solution.values[0] + step_cost / (1 - gamma)


def _index_actions(actions: Sequence[Any]) -> dict[object, int]:
    return {compute_key(action): index for index, action in enumerate(actions)}
