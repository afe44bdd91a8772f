"""Evaluation of frozen policies, which selects the one to export and detects a plateau.

Deep Q-learning is not monotonic, so the latest network is not always the best.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence

import numpy as np

from larl.agents.deep.config import SelectionConfig
from larl.data.dataset import TransitionDataset


class EvaluationHistory:
    """A learner's latest evaluation episodes."""

    def __init__(self, dataset: TransitionDataset, gamma: float, size: int) -> None:
        self.dataset, self._gamma = dataset, gamma
        self.episode_count = 0
        self._returns: deque[float] = deque(maxlen=size)
        self._successes: deque[bool] = deque(maxlen=size)

    @property
    def success_rate(self) -> float:
        return sum(self._successes) / max(1, len(self._successes))

    def record_episode(self, rewards: Sequence[float]) -> bool:
        """Returns its success: a positive reward or, in a run without any, termination."""
        succeeded = bool(self.dataset.terminated.array[-1])
        if self.dataset.reward.array.max() > 0:
            succeeded = max(rewards) > 0
        self.episode_count += 1
        self._returns.append(_compute_return(rewards, self._gamma))
        self._successes.append(succeeded)
        return succeeded

    def clear_episodes(self) -> None:
        self._returns.clear()
        self._successes.clear()

    def compare_returns(self, other: "EvaluationHistory") -> float:
        """Positive if the mean return of this history is higher. An empty one has no successes."""
        if self._returns and other._returns:
            return statistics.fmean(self._returns) - statistics.fmean(other._returns)
        return self.success_rate - other.success_rate


def _compute_return(rewards: Sequence[float], gamma: float) -> float:
    return float(np.dot(rewards, gamma ** np.arange(len(rewards))))


class PolicySelector[P]:
    """Evaluates `candidate`, which replaces `best_policy` unless it is significantly worse."""

    def __init__(self, gamma: float, config: SelectionConfig) -> None:
        self.candidate: P | None = None
        self.best_policy: P | None = None
        self._gamma = gamma
        self._config = config
        self._returns: list[float] = []
        self._success_count = 0
        self._best_returns: list[float] = []
        self._best_always_succeeds = False
        self._last_improvement_step = math.inf

    def record_episode(self, rewards: Sequence[float], succeeded: bool, step: int) -> None:
        """Add an evaluation episode of `candidate`, which ended at training step `step`."""
        self._returns.append(_compute_return(rewards, self._gamma))
        self._success_count += succeeded
        is_early = step < self._config.min_steps_to_accept_failures
        is_rejected = not succeeded and (self._best_always_succeeds or is_early)
        config = self._config
        episode_count = (
            config.replacement_episode_count if self.best_policy else config.episode_count
        )
        if is_rejected or len(self._returns) == episode_count:
            if not is_rejected and self._success_count:
                self._update_best(step)
            self.candidate, self._returns, self._success_count = None, [], 0

    def has_plateaued(self, step: int) -> bool:
        """Whether `best_policy` has not improved in the latest half of the run."""
        return step >= 2 * self._last_improvement_step

    def _update_best(self, step: int) -> None:
        comparison = self._compare_returns() if self.best_policy else 1
        if comparison > 0:
            self._last_improvement_step = step
        if comparison >= 0:
            self.best_policy, self._best_returns = self.candidate, self._returns
            self._best_always_succeeds = self._success_count == len(self._returns)

    def _compare_returns(self) -> int:
        """1 if the candidate's mean return is significantly higher, -1 if lower, otherwise 0."""
        new, old = self._returns, self._best_returns
        difference = statistics.fmean(new) - statistics.fmean(old)
        standard_error = math.sqrt(sum(statistics.variance(x) / len(x) for x in (new, old)))
        margin = max(2 * standard_error, self._config.tolerance * abs(statistics.fmean(old)))
        return (difference > margin) - (difference < -margin)
