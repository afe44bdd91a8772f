"""How well a lookup table predicts steps before it has counted them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from larl.data.dataset import TransitionDataset

type Indices = NDArray[np.integer]


@dataclass(frozen=True)
class HeldOutConfig:
    held_out_share: float = 0.25
    """The latest part of a run, on which its predictions are judged."""
    min_steps: int = 1_000
    min_episodes: int = 10
    max_error_rate: float = 0.5


def find_tabular_errors(dataset: TransitionDataset) -> NDArray[np.bool_]:
    """By step, whether its state, action and next state occur together for the first time."""
    pairs = dataset.state.array.astype(np.int64) * len(dataset.actions) + dataset.action.array
    pairs = np.unique(pairs, return_inverse=True)[1]
    triples = pairs * len(dataset.observations) + dataset.next_state.array
    errors = np.zeros(len(triples), np.bool_)
    errors[np.unique(triples, return_index=True)[1]] = True
    return errors


def find_inconsistent_steps(dataset: TransitionDataset) -> NDArray[np.bool_]:
    """By step, whether its state and action led to another state the time before."""
    pairs = dataset.state.array.astype(np.int64) * len(dataset.actions) + dataset.action.array
    order = np.argsort(pairs, kind="stable")
    is_inconsistent = np.zeros(len(pairs), np.bool_)
    differs = np.diff(dataset.next_state.array[order]) != 0
    is_inconsistent[order[1:]] = differs & (np.diff(pairs[order]) == 0)
    return is_inconsistent


def measure_unseen_share(states: Indices, bounds: Indices, config: HeldOutConfig) -> float:
    """In the latest episodes, the share of states that no earlier episode had; 0 with few steps.

    It is the larger of the shares among all their steps and among their initial states.
    """
    states, starts = states[: bounds[-1]], bounds[:-1]
    if len(states) < config.min_steps or len(starts) < config.min_episodes:
        return 0.0
    _, first_steps, inverse = np.unique(states, return_index=True, return_inverse=True)
    is_unseen = first_steps[inverse] >= np.repeat(starts, np.diff(bounds))
    step_count = int(config.held_out_share * len(states))
    episode_count = max(config.min_episodes // 2, int(config.held_out_share * len(starts)))
    return float(max(is_unseen[-step_count:].mean(), is_unseen[starts[-episode_count:]].mean()))
