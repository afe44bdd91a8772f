"""Continues a stored tabular model in a new run, and discards what the new steps contradict."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.agents.agent import Agent
from larl.agents.plan import PlanAgent, create_policy
from larl.agents.policy import Policy
from larl.automata import RewardMachine, format_label
from larl.data.dataset import TransitionDataset
from larl.data.observations import StateIndex
from larl.data.snapshot import DatasetSnapshot
from larl.limits import MAX_ACTIONS
from larl.training.methods import Method
from larl.training.settings import Settings
from larl.training.transfer.snapshots import (
    concatenate_snapshots,
    create_dataset,
    replace_columns,
    select_steps,
)
from larl.world_models import run_value_iteration
from larl.world_models.change_detection import ChangeConfig, ChangeDetector

_TRANSITION_COLUMNS = "state", "action", "next_state", "symbol"

type Pair = tuple[int, int]


class Change(NamedTuple):
    """Each outcome is a next state and a label's symbol."""

    pair: Pair
    stored_outcome: Pair
    new_outcome: Pair


class StoredTransitions:
    """`has_context` marks the steps whose outcome depends on earlier labels; none is tested."""

    def __init__(self, snapshot: DatasetSnapshot, has_context: NDArray[np.bool_]) -> None:
        self._snapshot, self._has_flags = snapshot, has_context.any()
        self._config = ChangeConfig()
        self._is_kept = np.ones(len(has_context), np.bool_)
        self._change_count = 0
        counts: defaultdict[Pair, Counter[Pair]] = defaultdict(Counter)
        columns = (snapshot.arrays[name][~has_context].tolist() for name in _TRANSITION_COLUMNS)
        for state, action, next_state, symbol in zip(*columns, strict=True):
            counts[state, action][next_state, symbol] += 1
        self._detector = ChangeDetector(counts, self._config)

    def get_snapshot(self) -> DatasetSnapshot:
        """The steps that are not discarded."""
        return select_steps(self._snapshot, np.flatnonzero(self._is_kept))

    def check_steps(self, columns: Mapping[str, NDArray[Any]]) -> Change | None:
        """Test new steps, and return the last change that they show."""
        change = None
        steps = zip(*(columns[name].tolist() for name in _TRANSITION_COLUMNS), strict=True)
        for state, action, next_state, symbol in steps:
            if outcomes := self._detector.add_outcome((state, action), (next_state, symbol)):
                change = Change((state, action), *outcomes)
                self._discard_pairs(change)
        return change

    def _discard_pairs(self, change: Change) -> None:
        """Discard the pairs near the change, and all blocked ones: a wall may have moved away.

        A pair loses all its steps, since the remaining outcomes would be a biased sample.
        """
        self._change_count += 1
        states, actions, next_states, _ = (self._snapshot.arrays[x] for x in _TRANSITION_COLUMNS)
        _, first_steps, pairs = np.unique(
            states.astype(np.int64) * MAX_ACTIONS + actions, return_index=True, return_inverse=True
        )
        nearby = change.pair[0], change.stored_outcome[0]
        is_suspect = np.bincount(pairs, np.isin(states, nearby) | np.isin(next_states, nearby)) > 0
        is_suspect |= np.bincount(pairs, states == next_states) >= np.bincount(pairs) / 2
        # Context flags are computed from whole episodes.
        is_suspect |= self._has_flags or self._change_count >= self._config.max_changes
        self._is_kept &= ~is_suspect[pairs]
        for step in first_steps[is_suspect]:
            self._detector.discard_pair((int(states[step]), int(actions[step])))


class TabularTransfer:
    """The agent's model reads the stored steps and then the run's; inference reads only the run's.

    Both datasets share their states and labels. A stored step has the reward NaN.
    """

    def __init__(
        self, stored: StoredTransitions, dataset: TransitionDataset, settings: Settings
    ) -> None:
        self._stored, self._dataset, self._settings = stored, dataset, settings
        self._model_dataset: TransitionDataset | None = None
        self._read_count = 0
        if not len(dataset.observations):
            snapshot = stored.get_snapshot()
            nodes = snapshot.stores["observations"]
            dataset.observations = StateIndex(snapshot.keys, snapshot.layouts, nodes)
            dataset.alphabet[:] = snapshot.alphabet

    def build_agent(self) -> Agent:
        dataset, settings = self._dataset, self._settings
        options = {**settings.options, "model_dataset": self._merge_datasets()}
        method = Method("larl.agents.plan:PlanAgent", "auto")
        agent = method.build_agent(dataset, settings.gamma, settings.seed, options)
        assert isinstance(agent, PlanAgent)
        self._model = agent.model
        return agent

    def plan_machine(self, machine: RewardMachine) -> Policy:
        model = self._model.copy_updated()
        table = model.to_table(model.estimate_prior_confidence())
        return create_policy(
            model, machine, run_value_iteration(table, machine, self._settings.gamma).actions
        )

    def check_new_steps(self) -> str | None:
        dataset, merged, first = self._dataset, self._model_dataset, self._read_count
        names = *_TRANSITION_COLUMNS, "reward", "terminated"
        columns = {name: dataset.columns[name].array[first:] for name in names}
        self._read_count = dataset.steps
        if merged is not None:
            if first == dataset.finished_steps:
                merged.finish_episode()
            for step in zip(*(column.tolist() for column in columns.values()), strict=True):
                merged.add_transition(*step)
        change = self._stored.check_steps(columns)
        return change and self._describe_change(change)

    def _merge_datasets(self) -> TransitionDataset:
        dataset, settings, stored = self._dataset, self._settings, self._stored.get_snapshot()
        stored = replace_columns(stored, reward=np.full(stored.bounds[-1], np.nan))
        snapshot = concatenate_snapshots(stored, dataset.create_snapshot())
        self._model_dataset = merged = create_dataset(snapshot, dataset.actions, settings.spaces)
        merged.observations, merged.alphabet = dataset.observations, dataset.alphabet
        return merged

    def _describe_change(self, change: Change) -> str:
        dataset, (state, action) = self._dataset, change.pair
        stored, new = (
            f"{self._format_state(next_state)} with the label {format_label(dataset.alphabet[s])}"
            for next_state, s in (change.stored_outcome, change.new_outcome)
        )
        return (
            f"action {dataset.get_action(action)} at {self._format_state(state)} led to {stored}, "
            f"and now leads to {new}. The affected transitions are learned again."
        )

    def _format_state(self, state: int) -> str:
        if not self._dataset.has_raw_observations:
            return f"state {state}"
        return f"{self._dataset.get_observation(state)!r:.60}"
