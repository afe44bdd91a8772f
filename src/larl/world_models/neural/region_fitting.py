"""Fits one region: a logistic classifier whose logit is quadratic in a few features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from larl.world_models.neural.config import RegionConfig
from larl.world_models.neural.transitions import Booleans, Floats, Integers


class Timing(NamedTuple):
    """When a region makes its proposition true."""

    delay: int
    """0 if the region is tested on a step's next state, 1 if on its first state."""
    on_entry: bool
    """Whether the state before that one must be outside the region."""

    def count_differences(self, other: "Timing") -> int:
        return (self.delay != other.delay) + (self.on_entry != other.on_entry)


TIMINGS = [Timing(delay, on_entry) for delay in (0, 1) for on_entry in (False, True)]


@dataclass(frozen=True, eq=False)
class Region:
    """The logit is `u @ matrix @ u`, for `u = (1, (x[features] - center) / scale)`."""

    timing: Timing
    features: tuple[int, ...]
    center: Floats
    scale: Floats
    weights: Floats
    """Of the products in the upper triangle of `outer(u, u)`."""


def build_matrices(weights: Floats, size: int) -> Floats:
    """The symmetric matrix of each row of `weights`."""
    matrices = np.zeros((*weights.shape[:-1], size, size))
    rows, columns = _list_pairs(size)
    matrices[..., rows, columns] = weights / 2
    return matrices + matrices.swapaxes(-1, -2)


def close_region(region: Region, min_curvature: float) -> Region:
    """Make the boundary an ellipsoid. A hyperboloid has a second sheet, far from any example."""
    size = len(region.features) + 1
    matrix = build_matrices(region.weights, size)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix[1:, 1:])
    eigenvalues = np.minimum(eigenvalues, -min_curvature * np.abs(eigenvalues).max())
    matrix[1:, 1:] = eigenvectors * eigenvalues @ eigenvectors.T
    return replace(region, weights=(matrix * (2 - np.eye(size)))[_list_pairs(size)])


@cache
def _list_pairs(size: int) -> tuple[Integers, ...]:
    return np.triu_indices(size)


class RegionFitter:
    """A proposition is a noisy OR of its regions and a constant leak probability.

    `frames[time, feature, step]` has the times previous state, state and next state.
    """

    def __init__(
        self, frames: Floats, targets: Booleans, rng: np.random.Generator, config: RegionConfig
    ) -> None:
        self.frames, self.targets, self.config = frames, targets, config
        self.feature_scale = frames[2].std(axis=1, dtype=np.float64)
        # Without evidence to the contrary, a region is about one step wide.
        step_sizes = (frames[2] - frames[1]).std(axis=1, dtype=np.float64)
        self.state_features: list[int] = np.flatnonzero(step_sizes).tolist()
        self._min_scale = np.clip(step_sizes, *np.outer(config.min_scale_range, self.feature_scale))
        self._rng = rng

    def predict_region(self, region: Region) -> Floats:
        """The probability, on each step, that `region` makes the proposition true."""
        matrix = build_matrices(region.weights, len(region.features) + 1)
        logits = [((matrix @ u) * u).sum(axis=0) for u in self._read_inputs(region, slice(None))]
        return self._combine_logits(logits)[0]

    def predict_union(self, regions: Sequence[Region]) -> Floats:
        misses = np.ones(len(self.targets))
        for region in regions:
            misses *= 1 - self.predict_region(region)
        return 1 - misses

    def estimate_leak(self, probabilities: Floats) -> float:
        """By expectation-maximization, with half a pseudocount."""
        positives, step_count = probabilities[self.targets], len(probabilities) + 1
        leak = (len(positives) + 0.5) / step_count
        for _ in range(6):
            leak = (np.sum(leak / (leak + (1 - leak) * positives)) + 0.5) / step_count
        return float(leak)

    def compute_loss(self, probabilities: Floats) -> float:
        """The negative log-likelihood, with the leak."""
        misses = (1 - self.estimate_leak(probabilities)) * (1 - probabilities)
        return -float(np.log(np.where(self.targets, 1 - misses, misses)).sum())

    def create_region(self, timing: Timing, features: Sequence[int], steps: Integers) -> Region:
        """The ellipsoid around the positive examples at `steps`."""
        values = self.frames[2 - timing.delay][np.ix_(features, steps)].astype(np.float64)
        size = len(features) + 1
        weights = np.diag([size, *[-1.0] * len(features)])[_list_pairs(size)]
        scale = np.maximum(values.std(axis=1), self._min_scale[list(features)]) + 1e-12
        return Region(timing, tuple(features), values.mean(axis=1), scale, weights)

    def fit_region(self, region: Region, others: Floats) -> Region:
        """Maximize the posterior, given the probabilities `others` of the remaining regions."""
        for _ in range(self.config.sampling_rounds):
            previous = region.weights
            region = self._run_fisher_scoring(region, *self._sample_rows(region, others))
            if region.weights is previous:
                break
        return region

    def soften_region(self, region: Region, steps: Integers) -> Region:
        """The same boundary, centered on `steps`, and so soft that it is drawn to new examples."""
        centered = self.create_region(region.timing, region.features, steps)
        size = len(region.features) + 1
        transform = np.diag([1, *(centered.scale / region.scale)])
        transform[1:, 0] = (centered.center - region.center) / region.scale
        matrix = transform.T @ build_matrices(region.weights, size) @ transform
        weights = (matrix * (2 - np.eye(size)))[_list_pairs(size)]
        factor = np.linalg.norm(centered.weights) / (np.linalg.norm(weights) + 1e-12)
        return replace(centered, weights=weights * factor)

    def sample_members(self, region: Region, others: Floats, count: int) -> Region:
        """`weights` gets a row for each member: the mode, then samples of the posterior.

        On separable data the Laplace approximation is too wide, so each sample is shrunk toward the
        mode until its loss is plausible.
        """
        rows, row_weights, background = self._sample_rows(region, others)
        terms, targets = self._compute_terms(region, rows), self.targets[rows]
        precision = self._differentiate(region.weights, terms, targets, row_weights, background)[2]
        eigenvalues, eigenvectors = np.linalg.eigh(precision)
        noise = self._rng.normal(size=(count, len(eigenvalues)))
        noise[0] = 0
        offsets = noise / np.sqrt(np.maximum(eigenvalues, self.config.ridge)) @ eigenvectors.T
        for _ in range(self.config.shrink_iterations):
            own = self._combine_logits([(region.weights + offsets) @ each for each in terms])[0]
            misses = (1 - background) * (1 - own)
            losses = -np.log(np.where(targets, 1 - misses, misses)) @ row_weights
            if not (is_implausible := losses > losses[0] + np.square(noise).sum(axis=1) / 2).any():
                break
            offsets[is_implausible] *= self.config.shrink_factor
        return replace(region, weights=region.weights + offsets)

    def rank_features(self, region: Region, others: Floats, steps: Integers) -> list[int]:
        """The unused features by Rao's score test, best first."""
        rows, row_weights, background = self._sample_rows(region, others)
        scores = {}
        for feature in np.setdiff1d(np.flatnonzero(self.feature_scale), region.features).tolist():
            extended = self.add_feature(region, feature, steps)
            terms = self._compute_terms(extended, rows)
            _, gradient, precision = self._differentiate(
                extended.weights, terms, self.targets[rows], row_weights, background
            )
            scores[feature] = gradient @ np.linalg.solve(precision, gradient)
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def add_feature(self, region: Region, feature: int, steps: Integers) -> Region:
        """The same region, with weights of 0 for the terms of `feature`."""
        extended = self.create_region(region.timing, [*region.features, feature], steps)
        extended.center[:-1], extended.scale[:-1] = region.center, region.scale
        extended.weights[:] = 0
        size = len(extended.features) + 1
        extended.weights[_list_pairs(size)[1] < size - 1] = region.weights
        return extended

    def _sample_rows(self, region: Region, others: Floats) -> tuple[Integers, Floats, Floats]:
        """Local case-control sampling: rows, their importance weights and their background."""
        config, own = self.config, self.predict_region(region)
        union = 1 - (1 - others) * (1 - own)
        rates = np.minimum(1, config.oversampling * np.abs(self.targets - union))
        rates *= min(1, config.max_rows / max(1, rates.sum()))
        rates = np.maximum(rates, min(1, config.uniform_rows / len(rates)))
        rows = np.flatnonzero(self._rng.random(len(rates)) < rates)
        return rows, 1 / rates[rows], 1 - (1 - self.estimate_leak(union)) * (1 - others[rows])

    def _run_fisher_scoring(
        self, region: Region, rows: Integers, row_weights: Floats, background: Floats
    ) -> Region:
        arguments = self._compute_terms(region, rows), self.targets[rows], row_weights, background
        weights, step_size = region.weights, 1.0
        loss, gradient, precision = self._differentiate(weights, *arguments)
        for _ in range(self.config.newton_iterations):
            step = np.linalg.solve(precision, gradient)
            if gradient @ step < self.config.newton_tolerance:
                break
            result = self._differentiate(weights + step_size * step, *arguments)
            if result[0] < loss:
                weights, (loss, gradient, precision) = weights + step_size * step, result
                step_size = min(1.0, 2 * step_size)
            else:
                step_size /= 4
        return replace(region, weights=weights)

    def _differentiate(
        self,
        weights: Floats,
        terms: list[Floats],
        targets: Booleans,
        row_weights: Floats,
        background: Floats,
    ) -> tuple[float, Floats, Floats]:
        """The negative log-posterior, the log-posterior's gradient and the Fisher information."""
        ridge = self.config.ridge
        own, slopes = self._combine_logits([weights @ each for each in terms])
        misses = (1 - background) * (1 - own)
        factor = (1 - background) * own
        jacobian = sum(factor * slope * each for slope, each in zip(slopes, terms, strict=True))
        assert isinstance(jacobian, np.ndarray)
        weighted = jacobian * (row_weights / (misses * (1 - misses)))
        loss = -row_weights @ np.log(np.where(targets, 1 - misses, misses))
        return (
            float(loss + ridge / 2 * weights @ weights),
            weighted @ (targets - 1 + misses) - ridge * weights,
            weighted @ jacobian.T + ridge * np.eye(len(weights)),
        )

    def _combine_logits(self, logits: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        """The probability, and the derivative of its logarithm by each logit."""
        inside = expit(logits[0])
        probabilities, slopes = self.config.max_probability * inside, [1 - inside]
        for logit in logits[1:]:
            was_inside = expit(logit)
            probabilities *= 1 - was_inside
            slopes.append(-was_inside)
        return probabilities, slopes

    def _read_inputs(self, region: Region, rows: Integers | slice) -> list[Floats]:
        """`u` at the tested time and, for `on_entry`, at the time before."""
        inputs: list[Floats] = []
        for offset in range(1 + region.timing.on_entry):
            values = self.frames[2 - region.timing.delay - offset, list(region.features)][:, rows]
            homogeneous = np.ones((len(values) + 1, values.shape[1]))
            homogeneous[1:] = (values - region.center[:, None]) / region.scale[:, None]
            inputs.append(homogeneous)
        return inputs

    def _compute_terms(self, region: Region, rows: Integers) -> list[Floats]:
        first, second = _list_pairs(len(region.features) + 1)
        return [u[first] * u[second] for u in self._read_inputs(region, rows)]
