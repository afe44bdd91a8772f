"""State abstraction for a log: tabular planning on the features that the outputs depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from larl.agents.factored import FactoredPolicy
from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.data.observations import StateIndex
from larl.errors import LarlError
from larl.training.offline.config import OfflineConfig
from larl.training.offline.inference import OfflineHypothesis
from larl.training.offline.spaces import infer_space
from larl.training.offline.tabular import TabularPlanner
from larl.training.transfer.snapshots import create_dataset, replace_columns
from larl.world_models.factored import (
    FactoredWorldModel,
    Feature,
    StateSpace,
    list_features,
    read_features,
)
from larl.world_models.factored.config import FactoredModelConfig


@dataclass(kw_only=True)
class FactoredPlanner(TabularPlanner):
    """The observations of `dataset` are states of `space`, which has some of `features`."""

    features: Sequence[Feature]
    space: StateSpace

    def plan_policy(self, hypothesis: OfflineHypothesis) -> FactoredPolicy:
        policy = super().plan_policy(hypothesis)
        columns = [policy.index.states.get(state, -1) for state in range(self.space.size)]
        choices = policy.choices[:, columns]
        return FactoredPolicy(policy.memory, choices, self.features, self.space, policy.actions)


def fit_factored_planner(
    dataset: TransitionDataset, prefix: TransitionDataset, gamma: float, config: OfflineConfig
) -> FactoredPlanner | None:
    """None unless the factored model of `prefix` finds a feature irrelevant."""
    max_count = FactoredModelConfig().max_features
    if not list_features(infer_space([dataset.get_observation(0)]), max_count):
        return None
    observations = list(map(dataset.get_observation, range(len(dataset.observations))))
    if not (features := list_features(infer_space(observations), max_count)):
        return None
    try:
        vectors = np.array([read_features(features, each) for each in observations])
        bounds = zip(features, vectors.min(0).tolist(), vectors.max(0).tolist(), strict=True)
        features = [Feature(feature.path, low, high) for feature, low, high in bounds]
        model = FactoredWorldModel(features)
        model.fit_dataset(prefix, ZERO_MACHINE)
        projection, _ = model.tabulate_relevant_features()
    except LarlError:  # The values are too large, or the relevant features too many.
        return None
    if not 0 < len(projection.indices) < len(features):
        return None
    space = StateSpace(tuple(features[index] for index in projection.indices))
    if space.size > model.config.max_table_entries:
        return None
    codes = space.encode_columns(list(vectors.T[list(projection.indices)]), len(vectors))
    abstract = _merge_states(dataset, codes.tolist())
    return FactoredPlanner(abstract, gamma, config, features=features, space=space)


def _merge_states(dataset: TransitionDataset, codes: list[int]) -> TransitionDataset:
    """The dataset with the observation `codes[i]` in place of state i."""
    index, snapshot = StateIndex(), dataset.create_snapshot()
    mapping = np.array(list(map(index.add_observation, codes)), np.int32)
    states, next_states = (mapping[snapshot.arrays[name]] for name in ("state", "next_state"))
    resets = snapshot.arrays["reset_steps"]
    states[resets] = list(map(index.add_alias, states[resets].tolist()))
    snapshot = replace_columns(snapshot, state=states, next_state=next_states)
    stores = snapshot.stores | {"observations": index.nodes}
    snapshot = replace(snapshot, keys=index.keys, layouts=index.layouts, stores=stores)
    return create_dataset(snapshot, dataset.actions)
