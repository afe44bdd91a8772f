"""A sequential Bayes factor test of whether a state-action pair's outcomes have changed."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class ChangeConfig:
    significance: float = 0.05
    """Bounds the probability of any false detection (Ville's inequality, Bonferroni)."""
    base_probability: float = 0.25
    """Of one particular outcome, given that it is new to its pair."""
    max_changes: int = 6
    """After this many, no stored transition is kept."""


def estimate_concentration(sample_counts: ArrayLike, outcome_counts: ArrayLike) -> float:
    """The parameter c of a Dirichlet process: after n samples, P(new outcome) = c / (n + c).

    Both arguments have one entry for each sampled pair. It is near 0 for deterministic dynamics.
    """
    samples = np.asarray(sample_counts, np.float64)
    harmonic_numbers = np.log(samples - 0.5) + np.euler_gamma
    novel_count = np.sum(np.asarray(outcome_counts) - 1)
    return float((novel_count + 0.5) / (harmonic_numbers[samples > 1].sum() + 1))


class ChangeDetector[P: Hashable, T: Hashable]:
    """Compares two predictions of each new outcome: with the stored counts, and without them."""

    def __init__(self, stored: Mapping[P, Counter[T]], config: ChangeConfig) -> None:
        self._stored, self._config = dict(stored), config
        self._new: defaultdict[P, Counter[T]] = defaultdict(Counter)
        self._log_factors: defaultdict[P, float] = defaultdict(float)
        self._concentration = estimate_concentration(
            [counts.total() for counts in stored.values()], list(map(len, stored.values()))
        )
        self._threshold = math.log((1 + len(stored)) / config.significance)

    def add_outcome(self, pair: P, outcome: T) -> tuple[T, T] | None:
        """If this shows that `pair` has changed, return its commonest stored and new outcomes."""
        stored = self._stored.get(pair)
        if stored is None:
            return None
        new, base = self._new[pair], self._config.base_probability
        changed = (new[outcome] + base) / (new.total() + 1)
        unchanged = stored[outcome] + new[outcome] + self._concentration * base
        unchanged /= stored.total() + new.total() + self._concentration
        new[outcome] += 1
        self._log_factors[pair] += math.log(changed / unchanged)
        if self._log_factors[pair] < self._threshold:
            return None
        return self._stored.pop(pair).most_common(1)[0][0], new.most_common(1)[0][0]

    def discard_pair(self, pair: P) -> None:
        self._stored.pop(pair, None)
