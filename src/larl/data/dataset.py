"""Every raw transition of a run. All that is learned can be computed again from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from larl.automata import EMPTY, Label, Sample
from larl.data.actions import as_env_action, list_actions
from larl.data.dynamic_array import DynamicArray
from larl.data.labeling import LabelingFunction, LabelReader
from larl.data.observations import StateIndex, VectorStore
from larl.data.peers import PeerView
from larl.data.projection import LabelProjection
from larl.data.snapshot import COLUMN_DTYPES, DatasetSnapshot
from larl.data.values import OMITTED, InfoStore, Node, freeze_value, thaw_node
from larl.errors import LarlError


class TransitionDataset:
    """Transitions as columns of indices, and the values that they index.

    Episode e is steps `bounds[e]` to `bounds[e + 1]`; steps after the last bound belong to the
    episode in progress. States index `observations`. Actions index `actions`, or
    `action_vectors` if the space is continuous. Symbols index `alphabet`, and `info` indexes
    `infos`. `truncated` is the environment's own flag.

    If `env.reset` reports a nonempty label, the episode starts with a reset step: it has that
    label and reward 0, ignores its action, and leads from an alias of the start state to the start
    state. `reset_steps` lists these steps. `steps` counts them, and `env_steps` does not.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any], tabular: bool
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.tabular = tabular
        self.observations = StateIndex() if tabular else VectorStore(observation_space)
        self.actions = list_actions(action_space, integer_box=tabular) or []
        self.action_vectors = VectorStore(action_space)
        if tabular and not self.actions:
            raise LarlError(f'The actions are continuous ({action_space}). Use method="deep".')
        self.infos = InfoStore([freeze_value({})])
        self.alphabet: list[Label] = [EMPTY]
        self._symbols: dict[Label, int] = {}

        self.columns = {name: DynamicArray(dtype) for name, dtype in COLUMN_DTYPES.items()}
        self.state, self.action, self.next_state, self.symbol, *outputs = self.columns.values()
        self.reward, self.terminated, self.truncated, self.info = outputs
        self.bounds = DynamicArray(np.int64, [0])
        self.reset_steps = DynamicArray(np.int64)
        self.steps = self.env_steps = self.episodes = self.finished_steps = 0
        self.peers = PeerView()
        self.projection: LabelProjection | None = None

    @property
    def index(self) -> StateIndex:
        assert isinstance(self.observations, StateIndex), "only a tabular dataset has an index"
        return self.observations

    @property
    def has_raw_observations(self) -> bool:
        """False after resuming from a version 1 checkpoint, until all its states have recurred."""
        return OMITTED not in self.observations.nodes

    def get_observation(self, state: int) -> Any:
        """A copy of the observation, in the form in which the environment first returned it."""
        node = self.observations.nodes[state]
        if node == OMITTED:
            raise LarlError(
                f"The raw observation of state {state:,} is not stored: it is not plain data, or "
                "it comes from a version 1 checkpoint. Train a new run."
            )
        return thaw_node(node)

    def get_action(self, action: int) -> Any:
        """The action with this index, as `env.step` takes it."""
        if self.actions:
            return as_env_action(self.actions[action])
        return thaw_node(self.action_vectors.nodes[action])

    def get_info(self, step: int) -> dict[str, Any]:
        """A copy of the entries of the step's `info` that are plain data."""
        return thaw_node(self.infos.nodes[self.info.array[step]]) or {}

    def add_label(self, label: Label) -> int:
        """The label's symbol. A new label extends the alphabet."""
        if label not in self._symbols:
            known_count = len(self._symbols)
            self._symbols |= {k: s for s, k in enumerate(self.alphabet[known_count:], known_count)}
            if self._symbols.setdefault(label, len(self.alphabet)) == len(self.alphabet):
                self.alphabet.append(label)
        return self._symbols[label]

    def observe_label(self, label: Label) -> int:
        """The symbol for the label of the step that is recorded next."""
        return self.add_label(self.projection.add_label(label) if self.projection else label)

    def project_labels(self, names: frozenset[str] | None) -> None:
        """Show learners only `names`, or for None all. Snapshots keep the labels as observed."""
        projection = self.projection or LabelProjection(self.alphabet, self.symbol.array)
        self.projection, projection.names = None if names is None else projection, names
        self.alphabet, self._symbols = [EMPTY], {}
        symbols = [self.add_label(projection.project_label(x)) for x in projection.alphabet]
        self.symbol.replace_values(np.take(symbols, projection.symbol.array[: self.steps]))

    @property
    def observed(self) -> TransitionDataset | LabelProjection:
        """Has the `alphabet` and the `symbol` column before any projection."""
        return self.projection or self

    def add_transition(
        self,
        state: int,
        action: int,
        next_state: int,
        symbol: int,
        reward: float,
        terminated: bool,
        truncated: bool = False,
        info: dict[str, Any] | None = None,
    ) -> None:
        self.info.append(self.infos.add_info(info) if info else 0)
        self.state.append(state)
        self.action.append(action)
        self.next_state.append(next_state)
        self.symbol.append(symbol)
        self.reward.append(reward)
        self.terminated.append(terminated)
        self.truncated.append(truncated)
        self.steps += 1
        self.env_steps += 1

    def add_reset_state(self, state: int) -> int:
        """The source of a reset step into `state`. In a vector dataset that is `state` itself."""
        return self.index.add_alias(state) if self.tabular else state

    def add_reset_step(
        self, reset_state: int, action: int, state: int, symbol: int, info: dict[str, Any]
    ) -> None:
        self.reset_steps.append(self.steps)
        self.add_transition(reset_state, action, state, symbol, 0.0, False, False, info)
        self.env_steps -= 1

    def finish_episode(self) -> None:
        """Close the episode in progress, if it has a step."""
        if self.steps > self.finished_steps:
            self.bounds.append(self.steps)
            self.finished_steps = self.steps
            self.episodes += 1

    def to_sample(self) -> Sample:
        """The finished episodes as they were observed."""
        columns = self.symbol, self.reward, self.terminated
        symbols, rewards, ends = (column.array[: self.finished_steps] for column in columns)
        return Sample(self.alphabet, symbols, rewards, ends, self.bounds.array)

    def relabel_transitions(self, function: LabelingFunction | None) -> TransitionDataset:
        """An independent copy with the labels that `function` gives, or else `info["labels"]`."""
        snapshot, reader = self.create_snapshot(), LabelReader(function)
        dataset = TransitionDataset(self.observation_space, self.action_space, self.tabular)
        starts, reset_steps = set(snapshot.bounds.tolist()), set(self.reset_steps.array.tolist())
        columns = (snapshot.arrays[name].tolist() for name in ("state", "action", "next_state"))
        symbols = np.zeros(self.steps, np.int32)
        for step, (state, action, next_state) in enumerate(zip(*columns, strict=True)):
            info = self.get_info(step)
            if step in starts:
                label = reader.begin_episode(self.get_observation(state), info)
            if step not in reset_steps:
                label = reader.read_label(
                    self.get_action(action), self.get_observation(next_state), info
                )
            symbols[step] = dataset.add_label(label)
        arrays = snapshot.arrays | {"symbol": symbols, "bounds": self.bounds.array}
        dataset.restore_snapshot(replace(snapshot, arrays=arrays, alphabet=dataset.alphabet))
        return dataset

    def replace_labels(self, labels: Sequence[Label]) -> None:
        """Give each step a new label, in place. Whatever holds symbols must be built again."""
        self.alphabet, self._symbols = [EMPTY], {}
        self.symbol.replace_values(np.array(list(map(self.add_label, labels))))

    def create_snapshot(self) -> DatasetSnapshot:
        """An episode in progress counts as finished, and a partly recorded step is left out."""
        arrays = {name: column.array[: self.steps] for name, column in self.columns.items()}
        arrays["symbol"] = self.observed.symbol.array[: self.steps]
        arrays["bounds"] = np.union1d(self.bounds.array, [self.steps])
        arrays["reset_steps"] = self.reset_steps.array[self.reset_steps.array < self.steps]
        index = self.index if self.tabular else StateIndex()
        stores = {
            "observations": list(self.observations.nodes),
            "action_vectors": list(self.action_vectors.nodes),
            "infos": list(self.infos.nodes),
        }
        keys = index.keys[: len(stores["observations"])]
        return DatasetSnapshot(
            arrays, list(self.observed.alphabet), keys, list(index.layouts), stores
        )

    def restore_snapshot(self, snapshot: DatasetSnapshot) -> None:
        """Fill this dataset, which must be empty."""
        observations, actions, infos = snapshot.stores.values()
        if snapshot.is_flattened:
            observations = _unflatten_nodes(self.observation_space, observations)
            actions = _unflatten_nodes(self.action_space, actions)
        if self.tabular:
            self.observations = StateIndex(snapshot.keys, snapshot.layouts, observations)
        else:
            self.observations = VectorStore(self.observation_space, observations)
        self.action_vectors = VectorStore(self.action_space, actions)
        self.infos = InfoStore(infos)
        self.alphabet[:] = snapshot.alphabet
        for name, column in self.columns.items():
            column.extend(snapshot.arrays[name])
        self.bounds.extend(snapshot.bounds[1:])
        self.steps, self.episodes = len(self.state.array), len(snapshot.bounds) - 1
        self.finished_steps = int(snapshot.bounds[-1])
        self.reset_steps.extend(snapshot.arrays["reset_steps"])
        self.env_steps = self.steps - len(self.reset_steps.array)


def _unflatten_nodes(space: spaces.Space[Any], nodes: list[Node]) -> list[Node]:
    return [freeze_value(spaces.unflatten(space, thaw_node(node))) for node in nodes]
