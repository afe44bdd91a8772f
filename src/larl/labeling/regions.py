"""Candidate predicates for continuous observations: discs and boxes, fitted by local search."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import ensure_capacity
from larl.data.values import thaw_node
from larl.labeling.candidates import Candidates, flatten_features
from larl.labeling.config import RegionConfig
from larl.labeling.kernels import Floats, pack_region
from larl.labeling.search import Explanation, ExplanationSearch


class FeatureMatrix:
    """The first numbers of each stored observation, by the subscripts of the first observation."""

    def __init__(self, dataset: TransitionDataset, max_features: int) -> None:
        self.dataset, self._max_features = dataset, max_features
        self.paths: list[str] = []
        self._rows, self._row_count = np.zeros((0, 0)), 0

    def read_rows(self) -> Floats:
        """One row for each state. A missing number is NaN."""
        for node in self.dataset.observations.nodes[self._row_count :]:
            values = dict(islice(flatten_features(thaw_node(node)), self._max_features))
            if not self._row_count:
                self.paths = [path for path, value in values.items() if not isinstance(value, str)]
                self._rows = np.zeros((0, len(self.paths)))
            self._rows = ensure_capacity(self._rows, self._row_count + 1)
            self._rows[self._row_count] = [values.get(path, np.nan) for path in self.paths]
            self._row_count += 1
        return self._rows[: self._row_count]


@dataclass(frozen=True)
class Region:
    """A box over one or two features, or a disc over two, whose `radii` are then equal."""

    features: tuple[int, ...]
    center: tuple[float, ...]
    radii: tuple[float, ...]
    is_disc: bool

    def replace_geometry(self, center: Floats, radii: Floats) -> Self:
        """Both are rounded to a thousandth of the smallest radius, or finer."""
        radii = np.full(len(radii), radii.mean()) if self.is_disc else radii
        digits = 3 - int(np.floor(np.log10(radii.min())))
        center, radii = center.round(digits), radii.round(digits)
        return replace(self, center=tuple(center.tolist()), radii=tuple(radii.tolist()))

    def format_expression(self, paths: list[str]) -> str:
        names = [f"next_obs{paths[feature]}" for feature in self.features]
        if self.is_disc:
            return f"norm(({', '.join(names)}) - array({self.center})) < {self.radii[0]}"
        return " and ".join(
            f"abs({name} {'-+'[center < 0]} {abs(center)}) < {radius}"
            for name, center, radius in zip(names, self.center, self.radii, strict=True)
        )


class RegionPredicates:
    """Samples regions around observed points, and moves those that an explanation uses."""

    def __init__(
        self, matrix: FeatureMatrix, config: RegionConfig, rng: np.random.Generator
    ) -> None:
        self._matrix, self._config, self._rng = matrix, config, rng
        self._regions: dict[str, Region] = {}

    def generate_families(self, previous: Explanation, is_event: NDArray[np.bool_]) -> Candidates:
        """The regions of `previous`, and new ones in the episodes of the steps `is_event`."""
        dataset, config, rng = self._matrix.dataset, self._config, self._rng
        rows = self._matrix.read_rows()[dataset.next_state.array]
        self._columns = np.ascontiguousarray(rows.T)
        spans = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        regions = [self._regions[text] for text in previous.texts if text in self._regions]
        varying, events = np.flatnonzero(spans > 0), np.flatnonzero(is_event)
        count = config.sample_count if len(varying) and len(events) else 0
        ends, bounds = rng.choice(events, count), dataset.bounds.array
        starts = bounds[bounds.searchsorted(ends, side="right") - 1]
        # An event occurs in a region, and depends on regions that were entered before it.
        steps = np.where(
            rng.random(count) < config.event_share, ends, rng.integers(starts, ends + 1)
        )
        for step, shape in zip(steps, rng.choice(3, count, p=config.shape_shares), strict=True):
            features = np.sort(rng.permutation(varying)[: 1 + (shape > 0)])
            is_disc = bool(shape == len(features) == 2)
            low, high = np.log(config.relative_radii)
            sizes = np.exp(rng.uniform(low, high, len(features)))
            radii = sizes * (spans[features].min() if is_disc else spans[features])
            center = rows[step, features] + radii * rng.uniform(-1, 1, len(features))
            if np.isfinite(center).all():
                region = Region(tuple(features.tolist()), (), (), is_disc)
                regions.append(region.replace_geometry(center, radii))
        self._feature_bits = float(np.log2(max(len(varying), 1)))
        self._regions = {}
        return self._build_candidates(regions)

    def fit_regions(
        self, search: ExplanationSearch, explanation: Explanation, candidates: Candidates
    ) -> tuple[Explanation, Candidates]:
        """Returns the explanation with its regions moved, and `candidates` with those added.

        A random walk never lengthens the description. Where it has long stayed at one length, its
        mean is taken, which is the Bayes point and keeps clear of the nearest counterexamples.
        """
        used = candidates.select_texts(explanation.texts)
        regions = {i: self._regions[x] for i, x in enumerate(used.texts) if x in self._regions}
        compute_bits = search.bind_explanation(explanation, used)
        bits, rng = compute_bits(), self._rng
        walks = {index: [region] for index, region in regions.items()}

        def try_region(index: int, region: Region) -> None:
            nonlocal bits
            previous = used.bitsets[index].copy(), used.costs[index]
            used.bitsets[index], used.costs[index] = (
                self._pack_region(region),
                self._get_cost(region),
            )
            if (new_bits := compute_bits()) > bits + 1e-9:
                used.bitsets[index], used.costs[index] = previous
                return
            is_restart = new_bits < bits - self._config.plateau_bits
            walks[index] = [region] if is_restart else [*walks[index], region]
            bits = new_bits

        for index in [*regions] * self._config.iterations_per_region:
            try_region(index, self._perturb_region(walks[index][-1], rng))
        for index, walk in list(walks.items()):
            center = np.mean([region.center for region in walk], axis=0)
            radii = np.mean([region.radii for region in walk], axis=0)
            try_region(index, walk[-1].replace_geometry(center, radii))
        moved = self._build_candidates([walk[-1] for walk in walks.values()])
        renaming = {
            used.texts[index]: walk[-1].format_expression(self._matrix.paths)
            for index, walk in walks.items()
        }
        candidates = candidates.add_families([moved])
        return search.rescore_explanation(
            explanation.rename_texts(renaming), candidates
        ), candidates

    def _perturb_region(self, region: Region, rng: np.random.Generator) -> Region:
        center, radii, config = np.array(region.center), np.array(region.radii), self._config
        if len(radii) == 2 and rng.random() < config.shape_change_probability:
            region = replace(region, is_disc=not region.is_disc)
        scale = np.exp(rng.uniform(*np.log(config.relative_steps)))
        shift, growth = scale * rng.normal(size=(2, len(radii)))
        return region.replace_geometry(center + radii * shift, radii * np.exp(growth))

    def _build_candidates(self, regions: list[Region]) -> Candidates:
        by_text = {region.format_expression(self._matrix.paths): region for region in regions}
        self._regions |= by_text
        bitsets = np.array(list(map(self._pack_region, by_text.values())), np.uint64)
        costs = np.array(list(map(self._get_cost, by_text.values())))
        word_count = self._matrix.dataset.steps // 64 + 1
        return Candidates(list(by_text), bitsets.reshape(-1, word_count), costs)

    def _pack_region(self, region: Region) -> NDArray[np.uint64]:
        """An interval is a box over the same feature twice."""
        first, second = (
            (self._columns[region.features[i]], region.center[i], region.radii[i]) for i in (0, -1)
        )
        return pack_region(*first, *second, region.is_disc)

    def _get_cost(self, region: Region) -> float:
        size, config = len(region.features), self._config
        parameter_count = 2 * size - region.is_disc
        return config.parameter_bits * (1 + parameter_count) + size * self._feature_bits
