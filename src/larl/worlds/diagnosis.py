"""Detects, from a run's own steps, the environments on which training cannot succeed."""

from dataclasses import dataclass

import numpy as np

from larl.data.dataset import TransitionDataset
from larl.data.labeling import MAX_STEPS_WITHOUT_LABELS, make_missing_labels_error
from larl.errors import LarlError
from larl.limits import MAX_STATE_ACTION_PAIRS
from larl.worlds.adapter import EnvironmentAdapter


@dataclass(frozen=True)
class DiagnosisConfig:
    max_distinct_fraction: float = 0.95
    """Observations do not repeat if there are more distinct ones per step than this."""
    min_steps_if_fractional: int = 200
    min_steps_if_integral: int = 3_000
    min_visits: int = 10
    """A state-action pair counts as explored after this many visits."""


_CONFIG = DiagnosisConfig()


def diagnose_environment(
    adapter: EnvironmentAdapter, is_final: bool, uses_table: bool = True
) -> None:
    """Raise a `LarlError` if the steps so far show that training cannot succeed."""
    dataset = adapter.dataset
    if uses_table and (obstacle := find_tabular_obstacle(dataset)):
        raise LarlError(obstacle)
    may_change = adapter.learns_labels or adapter.label_reader.has_probabilities
    if len(dataset.alphabet) > 1 or dataset.steps == 0 or may_change:
        return
    is_overdue = is_final or dataset.steps >= MAX_STEPS_WITHOUT_LABELS
    never_fires = is_fully_explored(dataset) or (is_overdue and _has_reached_goal(dataset))
    if not adapter.label_reader.has_source and (is_overdue or never_fires):
        raise make_missing_labels_error(dataset.env_steps)
    if never_fires:
        raise LarlError(
            f"The labelling never fires: all {dataset.env_steps:,} steps had the empty label, so "
            "no reward machine can be learned. Check that it returns the names that are true."
        )


def find_tabular_obstacle(dataset: TransitionDataset) -> str | None:
    """Why a tabular method cannot learn from this dataset, if it is tabular."""
    keys = dataset.index.keys if dataset.tabular else []
    if len(keys) * len(dataset.actions) > MAX_STATE_ACTION_PAIRS:
        return (
            f"{len(keys):,} distinct observations with {len(dataset.actions)} actions pass "
            f'the limit of {MAX_STATE_ACTION_PAIRS:,} table cells. Use method="deep".'
        )
    if not keys or len(keys) < _CONFIG.max_distinct_fraction * dataset.steps:
        return None
    is_fractional = isinstance(keys[-1], tuple) and any(number % 1 for number in keys[-1])
    min_steps = _CONFIG.min_steps_if_fractional if is_fractional else _CONFIG.min_steps_if_integral
    if dataset.steps < min_steps:
        return None
    # The index also holds the states of a given world model, and of other actors' episodes.
    visited_states = np.union1d(dataset.state.array, dataset.next_state.array)
    if len(visited_states) < _CONFIG.max_distinct_fraction * dataset.steps:
        return None
    return (
        f"The observations are continuous or never repeat: {len(keys):,} distinct ones in "
        f'{dataset.env_steps:,} steps. Use method="deep", or observe only what matters.'
    )


def _has_reached_goal(dataset: TransitionDataset) -> bool:
    """An episode terminated with a reward, and states recur too often for a label to be unseen."""
    if dataset.tabular and dataset.steps < _CONFIG.min_visits * len(dataset.index):
        return False
    return bool(np.any((dataset.reward.array > 0) & (dataset.terminated.array == 1)))


def is_fully_explored(dataset: TransitionDataset) -> bool:
    if not dataset.tabular:
        return False
    visits = np.zeros((len(dataset.index), len(dataset.actions)), np.int64)
    np.add.at(visits, (dataset.state.array, dataset.action.array), 1)
    nonterminal = dataset.next_state.array[dataset.terminated.array == 0]
    return bool(visits[np.union1d(dataset.state.array, nonterminal)].min() >= _CONFIG.min_visits)
