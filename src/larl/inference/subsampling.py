"""Subsamples of episode prefixes, which keep a search's cost independent of the sample size."""

import numpy as np
from numpy.typing import NDArray

from larl.automata import Sample

type Lengths = NDArray[np.int64]  # the prefix length of each episode
type EpisodeMask = NDArray[np.bool_]


def take_prefixes(
    sample: Sample, lengths: Lengths, order: NDArray[np.intp] | None = None
) -> Sample:
    """The nonempty prefixes of these lengths, optionally in another order."""
    episodes = np.flatnonzero(lengths) if order is None else order[lengths[order] > 0]
    kept = lengths[episodes]
    bounds = np.concatenate([[0], np.cumsum(kept)])
    steps = np.arange(bounds[-1]) + np.repeat(sample.bounds[episodes] - bounds[:-1], kept)
    return _take_steps(sample, steps, bounds)


def limit_steps(lengths: Lengths, order: NDArray[np.intp], max_steps: int) -> Lengths:
    """The prefixes taken in `order` until they total `max_steps` steps."""
    limited, ordered = np.zeros_like(lengths), lengths[order]
    limited[order] = np.clip(max_steps - (np.cumsum(ordered) - ordered), 0, ordered)
    return limited


def select_shortest(lengths: Lengths, max_steps: int) -> Lengths:
    """The shortest prefixes, up to `max_steps` steps in total but at least one whole prefix."""
    if lengths.sum() <= max_steps:
        return lengths
    shortest = int(lengths[lengths > 0].min())
    return limit_steps(lengths, np.argsort(lengths, kind="stable"), max(max_steps, shortest))


def add_counterexamples(lengths: Lengths, mismatches: NDArray[np.int64], max_steps: int) -> Lengths:
    """The same prefixes, and the shortest new ones that end in a mismatch."""
    counterexamples = np.where(mismatches < lengths, 0, mismatches + 1)
    return np.maximum(lengths, select_shortest(counterexamples, max_steps))


def remove_empty_labels(sample: Sample) -> Sample:
    """The steps with a nonempty label, without the episodes that have none."""
    steps = np.flatnonzero(sample.symbols)
    return _take_steps(sample, steps, np.unique(np.searchsorted(steps, sample.bounds)))


def _take_steps(sample: Sample, steps: NDArray[np.intp], bounds: NDArray[np.int64]) -> Sample:
    return Sample(
        sample.alphabet, sample.symbols[steps], sample.rewards[steps], sample.ends[steps], bounds
    )
