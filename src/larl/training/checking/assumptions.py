"""The paper's assumptions, each tested on the steps of a random walk."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.data.labeling import make_missing_labels_error
from larl.errors import LarlError
from larl.inference import find_contradiction
from larl.training.generalization import describe_generalization_failure
from larl.world_models.factored import FactoredModelConfig, FactoredWorldModel, list_features
from larl.world_models.factored.variables import FeatureCache, StepColumns
from larl.world_models.grid import GridWorldModel, find_grid
from larl.world_models.held_out import HeldOutConfig
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.diagnosis import find_tabular_obstacle

TABULAR_ASSUMPTION = "Observations repeat and actions are finite"


@dataclass(frozen=True)
class Assumption:
    name: str
    holds: bool | None
    """None if the walk is inconclusive."""
    detail: str


def check_labels_occur(adapter: EnvironmentAdapter) -> Assumption:
    name, dataset = "The labelling fires", adapter.dataset
    if not adapter.label_reader.has_source:
        return Assumption(name, False, str(make_missing_labels_error(dataset.env_steps)))
    if label_count := np.count_nonzero(np.delete(dataset.symbol.array, dataset.reset_steps.array)):
        return Assumption(name, True, f"On {label_count:,} of {dataset.env_steps:,} steps.")
    remedy = "Check that it returns the names that are true, or walk for more steps."
    return Assumption(name, False, f"It never fired: every label was empty. {remedy}")


def check_observations_repeat(dataset: TransitionDataset) -> Assumption:
    observations = len(dataset.index)
    detail = f"{observations:,} distinct observations and {len(dataset.actions):,} actions."
    if 2 * observations > dataset.env_steps:
        remedy = 'Most were seen once; if a longer walk shows the same, use method="deep".'
        return Assumption(TABULAR_ASSUMPTION, None, f"{detail} {remedy}")
    return Assumption(TABULAR_ASSUMPTION, True, detail)


def check_model_generalizes(dataset: TransitionDataset) -> Assumption | None:
    """None if the initial observation is fixed, or if a table is the only model and suffices."""
    name = "A world model predicts unseen episodes"
    states, bounds = dataset.state.array, dataset.bounds.array
    if (error := _measure_factored_error(dataset)) is not None:
        detail = f"The factored world model predicts {1 - error:.0%} of held-out steps."
        return Assumption(name, True, detail)
    if len(np.unique(states[bounds[:-1]])) < 2:
        return None
    if codec := find_grid(dataset.observation_space):
        model = GridWorldModel(codec, dataset.actions)
        model.fit_dataset(dataset, ZERO_MACHINE)
        error = model.error_rate if model.dynamics else None
    if error is not None and not describe_generalization_failure(error, states, bounds):
        detail = f"The grid world model predicts {1 - error:.0%} of held-out steps."
        return Assumption(name, True, detail)
    if describe_generalization_failure(None, states, bounds) and not find_tabular_obstacle(dataset):
        return Assumption(name, False, str(describe_generalization_failure(error, states, bounds)))
    return None


def _measure_factored_error(dataset: TransitionDataset) -> float | None:
    """None unless a table does not generalize and the factored model does."""
    states, bounds = dataset.state.array, dataset.bounds.array
    features = list_features(dataset.observation_space, FactoredModelConfig().max_features)
    if not features or find_grid(dataset.observation_space):
        return None
    if not (
        find_tabular_obstacle(dataset) or describe_generalization_failure(None, states, bounds)
    ):
        return None
    model, config = FactoredWorldModel(features), HeldOutConfig()
    first = int((1 - config.held_out_share) * dataset.steps)
    with suppress(LarlError):
        model.fit_steps(StepColumns(FeatureCache(dataset, features), ZERO_MACHINE, range(first)))
        error = model.find_errors(model.columns.select_steps(range(first, dataset.steps))).mean()
        if model.controllable and error <= config.max_error_rate:
            return float(error)
    return None


def check_episodes_end(dataset: TransitionDataset, limit: int) -> Assumption:
    name, bounds = "Episodes end", dataset.bounds.array
    lengths, terminated = (
        np.diff(dataset.create_snapshot().env_step_bounds),
        dataset.terminated.array[bounds[1:] - 1] == 1,
    )
    truncated = ~terminated[:-1] & (lengths[:-1] < limit)
    detail = (
        f"{terminated.sum():,} of {len(lengths):,} terminated; the longest had "
        f"{lengths.max():,} steps."
    )
    if terminated.any() or truncated.any():
        return Assumption(name, True, detail)
    return Assumption(name, None, f"{detail} Training sets its own limit where there is none.")


def check_rewards_occur(dataset: TransitionDataset) -> Assumption:
    name = "A reward occurs"
    if reward_count := np.count_nonzero(dataset.reward.array):
        return Assumption(name, True, f"{reward_count:,} steps had a reward other than 0.")
    return Assumption(name, None, "Random actions got no reward. Training explores further.")


def check_labels_explain_rewards(
    dataset: TransitionDataset, findings: Sequence[dict[str, Any]]
) -> Assumption:
    name = "The labels' history decides rewards and termination"
    if findings:
        return Assumption(name, False, "Training handles this; see below.")
    if contradiction := find_contradiction(dataset.to_sample()):
        first, second = contradiction.episodes
        conflict = f"Episodes {first} and {second} agree in labels to step {contradiction.step}"
        return Assumption(name, False, f"{conflict}, and differ there in reward or termination.")
    if dataset.reward.array.any() or dataset.terminated.array.any():
        return Assumption(name, True, "No two episodes contradict each other.")
    return Assumption(name, None, "There was no reward and no termination to explain.")
