"""Finds a proposition's regions: sequential covering, with stepwise selection of features.

Every choice minimizes the description length of the regions and the labels.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from larl.world_models.neural.region_fitting import (
    TIMINGS,
    Region,
    RegionFitter,
    Timing,
    close_region,
)
from larl.world_models.neural.transitions import Floats, Integers


class RegionSet(NamedTuple):
    """One proposition's regions, which share a timing."""

    regions: Sequence[Region] = ()
    searched_count: int = 0
    """The number of positive examples at the latest search."""
    timing_lengths: Sequence[float] = (0.0,) * len(TIMINGS)
    """The description length under each of `TIMINGS`, at the latest search."""
    shared_timing: Timing = TIMINGS[0]
    """What that search assumed of the other propositions."""


def select_shared_timing(region_sets: Iterable[RegionSet], cost: float) -> Timing:
    """Propositions usually share a timing, and each one alone may have too few examples for it."""
    costs = cost * np.array([[x.count_differences(y) for x in TIMINGS] for y in TIMINGS])
    totals = costs[0] + sum((costs + x.timing_lengths).min(axis=1) for x in region_sets)
    return TIMINGS[int(totals.argmin())]


class RegionSearch:
    def __init__(self, fitter: RegionFitter, shared_timing: Timing) -> None:
        self._fitter, self._config, self._shared_timing = fitter, fitter.config, shared_timing
        self._feature_cost = math.log(fitter.frames.shape[1])
        self._null_loss = fitter.compute_loss(np.zeros(len(fitter.targets)))
        self._is_small = 0 < len(fitter.state_features) <= fitter.config.max_features
        self._bins: dict[int, Integers] = {}

    def update_regions(self, previous: RegionSet, needs_region: bool) -> RegionSet:
        """Refit the previous regions, and search again once there are more positive examples.

        With `needs_region`, even one positive example gets a region, which a planner can test.
        """
        positive_count = int(self._fitter.targets.sum())
        if needs_region and self._is_small and positive_count < self._config.min_search_examples:
            return RegionSet(self._surround_examples())
        previous = previous if previous.searched_count else RegionSet()
        regions = self._refit_regions(previous.regions)
        is_due = positive_count >= self._config.search_growth * previous.searched_count
        is_unusual = any(x.timing != self._shared_timing for x in regions)
        is_due |= is_unusual and previous.shared_timing != self._shared_timing
        if not is_due and regions and self._measure_length(regions) < self._null_loss:
            return previous._replace(regions=regions)
        regions = self._extend_regions(self._revise_regions(regions), TIMINGS, needs_region)
        has_grown = len(regions) > len(previous.regions)
        if previous.regions and (is_unusual or has_grown or not self._is_accurate(regions)):
            restarted = self._extend_regions([], [self._shared_timing], needs_region)
            regions = min(filter(None, [regions, restarted]), key=self._score_regions, default=[])
        variants = [self._change_timing(regions, timing) for timing in TIMINGS]
        lengths = list(map(self._measure_length, variants))
        regions = min(variants, key=self._score_regions)
        return RegionSet(regions, positive_count, lengths, self._shared_timing)

    def sample_members(self, regions: Sequence[Region], count: int) -> list[Region]:
        fitter = self._fitter
        return [
            fitter.sample_members(
                x, fitter.predict_union([y for y in regions if y is not x]), count
            )
            for x in regions
        ]

    def _surround_examples(self) -> list[Region]:
        """So few examples do not show which features matter, so each region has them all."""
        fitter, regions = self._fitter, list[Region]()
        for step in np.flatnonzero(fitter.targets)[:, None]:
            if (others := fitter.predict_union(regions))[step] < 0.5:
                region = fitter.create_region(self._shared_timing, fitter.state_features, step)
                region = fitter.fit_region(region, others)
                regions.append(close_region(region, self._config.min_curvature))
        return regions

    def _change_timing(self, regions: list[Region], timing: Timing) -> list[Region]:
        if all(region.timing == timing for region in regions):
            return regions
        create_region = self._fitter.create_region
        return self._refit_regions(
            [create_region(timing, x.features, self._find_examples(x)) for x in regions], False
        )

    def _find_examples(self, region: Region) -> Integers:
        """The positive examples that `region` explains."""
        probabilities = self._fitter.predict_region(region)[self._fitter.targets]
        return np.flatnonzero(self._fitter.targets)[probabilities >= probabilities.max() / 20]

    def _compute_timing_cost(self, timing: Timing) -> float:
        return self._config.timing_cost * timing.count_differences(self._shared_timing)

    def _score_regions(self, regions: Sequence[Region]) -> float:
        timing_cost = sum(self._compute_timing_cost(region.timing) for region in regions[:1])
        return self._measure_length(regions) + timing_cost

    def _is_accurate(self, regions: Sequence[Region]) -> bool:
        loss = self._fitter.compute_loss(self._fitter.predict_union(regions))
        return loss < self._config.tolerance * self._null_loss

    def _refit_regions(self, regions: Sequence[Region], may_soften: bool = True) -> list[Region]:
        """A sharp boundary gets no gradient from a distant example, so a soft one is tried too."""
        fitter, fitted = self._fitter, list(regions)
        for index, region in enumerate(regions):
            others = fitter.predict_union(fitted[:index] + fitted[index + 1 :])
            trials = [fitter.fit_region(region, others)]
            probabilities = np.maximum(others, fitter.predict_region(trials[0]))
            if may_soften and np.abs(fitter.targets - probabilities).max() > 0.9:
                softened = fitter.soften_region(region, self._find_examples(trials[0]))
                trials.append(fitter.fit_region(softened, others))
            fitted[index] = min(trials, key=partial(self._score_region, others=others))
        return fitted

    def _revise_regions(self, regions: Sequence[Region]) -> list[Region]:
        """Select each region's features again, and drop it if it is not worth its cost."""
        fitter, revised = self._fitter, list[Region]()
        for index, region in enumerate(regions):
            others = fitter.predict_union([*revised, *regions[index + 1 :]])
            region = self._select_features(region, others)
            if self._score_region(region, others) < fitter.compute_loss(others):
                revised.append(region)
        return self._merge_regions(revised)

    def _merge_regions(self, regions: list[Region]) -> list[Region]:
        """Replace two regions by one, on the features of the simpler, where that is shorter."""
        fitter, length = self._fitter, self._measure_length(regions)
        for pair in itertools.combinations(regions, 2):
            simpler, other = sorted(pair, key=lambda region: len(region.features))
            if set(simpler.features) <= set(other.features):
                steps = np.union1d(*map(self._find_examples, pair))
                rest = [region for region in regions if region not in pair]
                merged = fitter.create_region(simpler.timing, simpler.features, steps)
                merged = fitter.fit_region(merged, fitter.predict_union(rest))
                if self._is_reachable(merged) and self._measure_length([*rest, merged]) < length:
                    return self._merge_regions([*rest, merged])
        return regions

    def _extend_regions(
        self, regions: list[Region], timings: list[Timing], needs_region: bool
    ) -> list[Region]:
        fitter = self._fitter
        for _ in range(self._config.max_regions - len(regions)):
            others = fitter.predict_union(regions)
            region = self._propose_region([x.timing for x in regions[:1]] or timings, others)
            if region is None:
                break
            if self._score_region(region, others) >= fitter.compute_loss(others):
                return regions or [region] * needs_region
            regions = self._refit_regions([*regions, region]) if regions else [region]
            regions = self._merge_regions(regions)
        return regions

    def _propose_region(self, timings: list[Timing], others: Floats) -> Region | None:
        fitter = self._fitter
        rows = np.flatnonzero(others < 0.5)
        boxes = {delay: self._find_box(delay, rows) for delay in {x.delay for x in timings}}
        regions = []
        for timing in timings:
            features, steps = boxes[timing.delay]
            # Entries lie on a region's boundary, of which a box may hold only one arc.
            starts = [steps, rows[fitter.targets[rows]]][: 1 + timing.on_entry]
            for start in starts if features else ():
                region = fitter.create_region(timing, features, start)
                regions.append(fitter.fit_region(region, others))
        if not regions:
            return None
        scores = [
            self._score_region(x, others) + self._compute_timing_cost(x.timing) for x in regions
        ]
        best = self._select_features(regions[np.argmin(scores)], others)
        if not self._is_small or len(best.features) == len(fitter.state_features) <= 2:
            return best
        # Backward elimination finds features that matter only together.
        timing = min(timings, key=self._compute_timing_cost)
        full = fitter.create_region(timing, fitter.state_features, rows[fitter.targets[rows]])
        pruned = self._select_features(fitter.fit_region(full, others), others)
        return min(
            best,
            pruned,
            key=lambda x: self._score_region(x, others) + self._compute_timing_cost(x.timing),
        )

    def _select_features(self, region: Region, others: Floats) -> Region:
        """Add or remove one feature at a time, while the description length decreases."""
        fitter, score = self._fitter, self._score_region(region, others)
        for _ in range(self._config.max_features):
            features, steps = region.features, self._find_examples(region)
            trials = [
                fitter.create_region(region.timing, [x for x in features if x != removed], steps)
                for removed in features * (len(features) > 1)
            ]
            if len(features) < self._config.max_features:
                added = fitter.rank_features(region, others, steps)[:2]
                trials += [fitter.add_feature(region, feature, steps) for feature in added]
            trials = [fitter.fit_region(trial, others) for trial in trials]
            if self._is_reachable(region):
                trials = list(filter(self._is_reachable, trials))
            scores = [self._score_region(trial, others) for trial in trials]
            if not trials or min(scores) >= score:
                break
            region, score = trials[np.argmin(scores)], min(scores)
        return region

    def _is_reachable(self, region: Region) -> bool:
        """A planner can aim only at a region in which the label is likely."""
        return bool(self._fitter.predict_region(region).max() > 0.5)

    def _find_box(self, delay: int, rows: Integers) -> tuple[list[int], Integers]:
        """Greedily intersect the intervals of highest likelihood ratio, as in rule induction.

        Returns their features, and the positive examples within them.
        """
        targets, bins, features = self._fitter.targets, self._get_bins(delay), list[int]()
        bin_count = self._config.bin_count
        while targets[rows].any() and len(features) < self._config.max_box_features:
            positives, totals = (
                _count_intervals(bins[:, each], bin_count) for each in (rows[targets[rows]], rows)
            )
            positive_count, row_count = int(targets[rows].sum()), len(rows)
            gains = _compute_likelihood(positives, totals)
            gains += _compute_likelihood(positive_count - positives, row_count - totals)
            gains -= _compute_likelihood(np.array(positive_count), np.array(row_count))
            gains[positives * row_count <= positive_count * totals] = 0
            feature, first, last = map(int, np.unravel_index(gains.argmax(), gains.shape))
            if gains.max() <= (self._feature_cost if features else 0):
                break
            rows = rows[(first <= bins[feature, rows]) & (bins[feature, rows] <= last)]
            features += [feature] * (feature not in features)
        return features, rows[targets[rows]]

    def _get_bins(self, delay: int) -> Integers:
        if delay not in self._bins:
            frame = self._fitter.frames[2 - delay]
            quantiles = np.linspace(0, 1, self._config.bin_count + 1)[1:-1]
            edges = np.quantile(frame, quantiles, axis=1).T
            self._bins[delay] = np.array(list(map(np.searchsorted, edges, frame)))
        return self._bins[delay]

    def _compute_cost(self, region: Region) -> float:
        weight_cost = self._config.parameter_cost * len(region.weights)
        return weight_cost + self._feature_cost * len(region.features)

    def _score_region(self, region: Region, others: Floats) -> float:
        union = 1 - (1 - others) * (1 - self._fitter.predict_region(region))
        return self._fitter.compute_loss(union) + self._compute_cost(region)

    def _measure_length(self, regions: Sequence[Region]) -> float:
        loss = self._fitter.compute_loss(self._fitter.predict_union(regions))
        return loss + sum(map(self._compute_cost, regions))


def _count_intervals(bins: Integers, bin_count: int) -> Integers:
    """`counts[feature, first, last]`: the rows in those bins, or 0 if `last < first`."""
    counts = np.array([np.bincount(row, minlength=bin_count) for row in bins])
    ends = counts.cumsum(axis=1)
    return np.maximum(ends[:, None, :] - (ends - counts)[:, :, None], 0)


def _compute_likelihood(positives: Integers, totals: Integers) -> Floats:
    rates = positives / np.maximum(totals, 1)
    return np.asarray(xlogy(positives, rates) + xlogy(totals - positives, 1 - rates))
