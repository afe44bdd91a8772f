"""Medians over seeds with 95% bootstrap intervals. An unsolved run counts as infinite."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def to_record(self, name: str) -> dict[str, float | None]:
        numbers = (None if math.isnan(number) else number for number in self)
        return dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))

    def format_interval(self, number_format: str, infinite: str = "unsolved") -> str:
        value, low, high = (
            "?"
            if math.isnan(number)
            else infinite
            if math.isinf(number)
            else format(number, number_format)
            for number in self
        )
        return value if low == high else f"{value} [{low}, {high}]"


def estimate_median(values: Sequence[float]) -> Estimate:
    return _make_estimate(float(np.median(values)), _bootstrap_medians(values))


def estimate_median_ratio(numerator: Sequence[float], denominator: Sequence[float]) -> Estimate:
    """Both lists are by seed, and are resampled in pairs: runs of one seed are correlated."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = float(np.median(numerator) / np.median(denominator))
        return _make_estimate(
            ratio, _bootstrap_medians(numerator) / _bootstrap_medians(denominator)
        )


def _bootstrap_medians(values: Sequence[float]) -> NDArray[np.float64]:
    indices = np.random.default_rng(0).integers(len(values), size=(RESAMPLES, len(values)))
    return np.asarray(np.median(np.asarray(values, np.float64)[indices], axis=1))


def _make_estimate(value: float, resampled: NDArray[np.float64]) -> Estimate:
    # inf / inf could be any ratio, so it widens both bounds.
    unknown = np.isnan(resampled)
    low = np.percentile(np.where(unknown, 0, resampled), 2.5, method="lower")
    high = np.percentile(np.where(unknown, np.inf, resampled), 97.5, method="higher")
    return Estimate(value, float(low), float(high))
