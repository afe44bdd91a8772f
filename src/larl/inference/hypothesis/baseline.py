"""The distribution of the reward on steps without an event."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from larl.inference.hypothesis.arrays import (
    DECIMALS,
    Keys,
    Values,
    count_distinct,
    estimate_robust_std,
    find_mode,
    is_different,
)
from larl.inference.hypothesis.coding import is_incompressible
from larl.inference.hypothesis.steps import StepTable


@dataclass(frozen=True)
class BaselineReward:
    """`std` is 0 unless every step is noisy. `support` is sorted; continuous noise has none."""

    center: float
    std: float
    support: Values

    @classmethod
    def from_steps(cls, steps: StepTable, is_stochastic: bool) -> Self:
        """`is_stochastic`: neither history nor the transition determines unlabeled rewards."""
        indices = steps.get_indices(0)
        unlabeled = steps.rewards[indices]
        rewards = steps.rewards[steps.is_used]
        if is_incompressible(rewards[-1000:]):
            nonterminal = unlabeled[steps.terminations[indices] != 1]
            values = nonterminal if len(nonterminal) >= 5 else rewards
            return cls(float(np.median(values)), _estimate_std(values, nonterminal), np.empty(0))
        support = np.unique(unlabeled.round(DECIMALS))
        if is_stochastic and not _is_localized(unlabeled, steps.transitions[indices]):
            return cls(unlabeled.mean(), unlabeled.std(), support)
        values = unlabeled if len(unlabeled) or not rewards.all() else rewards
        return cls(find_mode(values) if len(values) else 0.0, 0.0, support)

    def adds_noise_to(self, values: Values) -> bool:
        """Whether the rewards of a label include the baseline's noise."""
        return bool(self.std and (len(self.support) or is_incompressible(values[-1000:])))

    def is_within_range(self, values: Values) -> bool:
        if self.std:
            return not self.assign_clusters(values, is_markovian=True).any()
        low, high = self.support[[0, -1]]
        return bool(low <= values.min().round(DECIMALS) and values.max().round(DECIMALS) <= high)

    def assign_clusters(self, values: Values, is_markovian: bool) -> Values:
        """0 for a baseline reward, 1 above it, -1 below it, and NaN where that is ambiguous.

        With `is_markovian` the baseline varies, so any cost counts as a baseline reward.
        """
        deviations = values - self.center
        if not self.adds_noise_to(values):
            if is_markovian:
                return (values > max(self.center, 0)).astype(np.float64)
            return np.sign(deviations) * is_different(values, self.center)
        scores = deviations / self.std
        if len(self.support):
            scores[(self.support[0] <= values) & (values <= self.support[-1])] = 0
        # Above the expected maximum of the noise; large rewards leave room for heavy tails.
        noise_bound = max(4, np.sqrt(2 * np.log(len(values))) + 0.7)
        threshold = np.clip(np.abs(scores).max() / 4, noise_bound, 12)
        clusters = np.zeros(len(values))
        for sign in (1, -1):
            is_member = sign * scores > threshold
            if (sign * scores[is_member] < 1.5 * threshold).any():
                clusters[sign * scores > _estimate_level(sign * scores) - 4] = np.nan
            clusters[is_member] = sign
        return clusters

    def find_offset(self, values: Values) -> float:
        """The Markovian component of a label's rewards. Subtracting it leaves no cost positive."""
        if not is_different(values, self.center).all():
            return self.center
        costs = values[values <= 0]
        return float(costs.max()) if len(costs) else 0.0


def _estimate_level(scores: Values) -> float:
    """EM for the upper mean of a mixture of two unit Gaussians whose lower mean is 0."""
    level, weight = scores.max(), 1 / len(scores)
    for _ in range(10):
        log_odds = level * (scores - level / 2) + np.log(weight / max(1 - weight, 1e-9))
        posteriors = (1 + np.tanh(log_odds / 2)) / 2
        level, weight = posteriors @ scores / posteriors.sum(), posteriors.mean()
    return float(level)


def _estimate_std(values: Values, nonterminal: Values) -> float:
    """At least that of a Gaussian with the same 99% range, since noise may be skewed."""
    if len(values) < 5:
        return np.inf
    tail_range = np.ptp(np.quantile(nonterminal, [0.005, 0.995])) if len(nonterminal) >= 200 else 0
    return max(estimate_robust_std(values), float(tail_range) / 5.15)


def _is_localized(values: Values, transitions: Keys) -> bool:
    """Whether under half as many transitions vary as would under noise on every step."""
    _, visit_counts = np.unique(transitions, return_counts=True)
    rate = is_different(values, find_mode(values)).mean()
    expected = (1 - (1 - rate) ** visit_counts - rate**visit_counts).sum()
    return bool(np.count_nonzero(count_distinct(values, transitions) > 1) < expected / 2)
