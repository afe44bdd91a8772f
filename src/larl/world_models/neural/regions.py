"""The regions of all propositions and of termination, packed into arrays for the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from larl.world_models.neural.region_fitting import Region, build_matrices
from larl.world_models.neural.transitions import Floats, Integers


class RegionTable(NamedTuple):
    """The first axis is the region. Features index a state followed by an action."""

    bits: Integers
    delays: Integers
    on_entry: Integers
    sizes: Integers
    features: Integers
    centers: Floats
    scales: Floats
    matrices: Floats
    """`matrices[region, :, :, member]`. Member 0 is the posterior's mode."""
    variances: Floats
    """A typical variance of the members' logits near the region's boundary."""
    quantiles: Floats
    """`quantiles[region, member]` of the prediction error, in standard deviations."""


def pack_regions(
    regions: Sequence[tuple[int, Region]], member_count: int, rng: np.random.Generator
) -> RegionTable:
    """Each region has the weights of all members, and comes with its bit in a label mask."""
    count, width = len(regions), max((len(x.features) for _, x in regions), default=1)
    columns = np.zeros((4, count), np.int64)
    features, centers = np.zeros((count, width), np.int64), np.zeros((count, width))
    scales, matrices = np.ones((count, width)), np.zeros((count, member_count, *[width + 1] * 2))
    for index, (bit, region) in enumerate(regions):
        size = len(region.features)
        columns[:, index] = bit, *region.timing, size
        features[index, :size] = region.features
        centers[index, :size], scales[index, :size] = region.center, region.scale
        matrices[index, :, : size + 1, : size + 1] = build_matrices(region.weights, size + 1)
    strata = ndtri((np.arange(member_count) + 0.5) / member_count)
    quantiles = rng.permuted(np.tile(strata, (count, 1)), axis=1)
    bits, delays, on_entry, sizes = columns
    matrices = np.array(np.moveaxis(matrices, 1, -1), np.float32, order="C")
    variances = matrices.var(axis=-1).sum(axis=(1, 2))
    return RegionTable(
        bits, delays, on_entry, sizes, features, centers, scales, matrices, variances,
        quantiles.astype(np.float32, order="C"),
    )  # fmt: skip
