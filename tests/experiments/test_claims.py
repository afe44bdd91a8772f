import math

import numpy as np
import pytest

from larl.experiments import (
    Group,
    TrialConfig,
    TrialResult,
    estimate_median,
    estimate_median_ratio,
    evaluate_claims,
)

ADVICE = ("compatible", "incompatible, closed loop", "incompatible, open loop", "none")
STEPS = [100, 140, 90, 300, 120, 110, 200]


def compute_verdicts(compatible, closed_loop, open_loop, steps=STEPS, refuted=1):
    """Each argument scales the steps that no advice takes."""
    scales = dict(zip(ADVICE, (compatible, closed_loop, open_loop, 1), strict=True))
    groups = {}
    for advice, scale in scales.items():
        solved = np.multiply(scale, steps)
        runs = [TrialResult(solved_at=int(step), refuted=refuted, standing=1) for step in solved]
        groups[advice] = Group("task", "paper", advice, dict(enumerate(runs)), TrialConfig(1_000))
    return [claim.verdict for claim in evaluate_claims(groups)]


def test_each_claim_can_hold_and_can_fail():
    assert compute_verdicts(0.6, 0.9, 1.2) == ["holds"] * 4
    assert compute_verdicts(0.8, 1, 1, refuted=0) == ["does not hold"] * 4


def test_a_wide_interval_or_few_runs_are_undecided():
    assert compute_verdicts([0.2, 2, 0.3, 0.2, 2, 0.4, 1.5], 0.9, 1.2)[0] == "undecided"
    assert compute_verdicts(0.6, 0.9, 1.2, steps=STEPS[:2])[0] == "undecided"


def test_the_interval_of_a_median_covers_the_truth_about_95_times_in_100():
    samples = np.random.default_rng(0).lognormal(size=(80, 20))
    covered = [low <= 1 <= high for _, low, high in map(estimate_median, samples.tolist())]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.045)


def test_unsolved_runs_widen_an_interval():
    assert estimate_median([1, 2, 3, math.inf, math.inf]) == (3, 1, math.inf)
    assert (
        estimate_median([1, 2, 3, math.inf, math.inf]).format_interval(".0f") == "3 [1, unsolved]"
    )
    assert estimate_median_ratio([1, 2, math.inf], [2, 4, math.inf]) == (0.5, 0, math.inf)
