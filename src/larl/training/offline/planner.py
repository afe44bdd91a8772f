"""What offline training needs from a world model."""

from typing import Protocol

import numpy as np

from larl.agents.policy import Policy
from larl.data.dataset import TransitionDataset
from larl.training.offline.inference import OfflineHypothesis


class OfflinePlanner(Protocol):
    dataset: TransitionDataset
    """The log over the model's states, from which the machine is inferred."""

    def plan_policy(self, hypothesis: OfflineHypothesis) -> Policy:
        """The policy for the machine, where a step that the log does not support is a failure."""

    def estimate_value(self, rng: np.random.Generator) -> tuple[float, tuple[float, float]]:
        """The discounted return of that policy, and an interval for it."""

    def measure_coverage(self) -> float:
        """The fraction of the model's state-action pairs that have a sample."""


def compute_failure_value(dataset: TransitionDataset, step_cost: float, gamma: float) -> float:
    """Twice the log's worst penalty, and its step cost for ever."""
    worst_penalty = min(0.0, float(dataset.reward.array.min()) - step_cost)
    return 2 * worst_penalty + step_cost / (1 - gamma)
