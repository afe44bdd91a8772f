"""Description lengths of real values, in nats, at the precision of float32."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from larl.inference.hypothesis.arrays import (
    DECIMALS,
    Indices,
    Keys,
    Values,
    find_first_occurrences,
    is_different,
)
from larl.tiered_jit import call_kernel

SIGNIFICANT_DIGITS = 7


class CodeLengths(NamedTuple):
    """`literals` lists the distinct values, and `partition` says which entry has which."""

    distinct_count: int
    literals: float
    partition: float
    gaussian: float

    @property
    def categorical(self) -> float:
        return self.literals + self.partition

    @property
    def independent(self) -> float:
        """The length of the values as independent draws from the better distribution."""
        return min(self.categorical, self.gaussian)


def compute_code_lengths(values: Values, known: Values | None = None) -> CodeLengths:
    """The literals in the sorted array `known` cost nothing. NaN is skipped."""
    ordered = np.sort(values[~np.isnan(values)].round(DECIMALS))
    return CodeLengths(
        *call_kernel(_sum_code_lengths, ordered, np.empty(0) if known is None else known)
    )


def select_table_entries(values: Values, keys: Keys) -> Indices | None:
    """The first index of each key, skipping NaN values; None if a key has two values."""
    known = np.flatnonzero(~np.isnan(values))
    first = known[call_kernel(find_first_occurrences, keys[known].astype(np.int64))]
    return None if is_different(values[known], values[first]).any() else known[first == known]


def compute_table_length(values: Values, keys: Keys, known: Values | None = None) -> float:
    """The nats of a table with one value per key; infinite if a key has two values."""
    entries = select_table_entries(values, keys)
    return math.inf if entries is None else compute_code_lengths(values[entries], known).independent


def is_incompressible(values: Values) -> bool:
    """Whether the categorical code is longer than the raw numbers, as for continuous noise."""
    raw_length = len(values) * SIGNIFICANT_DIGITS * math.log(10)
    return compute_code_lengths(values).categorical > raw_length


@njit(cache=True)
def _sum_code_lengths(ordered: Values, known: Values) -> tuple[int, float, float, float]:
    """A literal costs its digits and a unary digit count; the partition is coded by a Chinese
    restaurant process; the Gaussian is quantized at the finest decimal place that occurs."""
    size = len(ordered)
    distinct_count, literals, partition, resolution = 0, 0.0, math.lgamma(size + 1), np.inf
    start = 0
    while start < size:
        value = ordered[start]
        end = np.searchsorted(ordered, value, side="right")
        digits, decimal_place = _count_digits(value)
        distinct_count += 1
        resolution = min(resolution, decimal_place)
        partition -= math.lgamma(end - start)
        index = np.searchsorted(known, value)
        if index == len(known) or known[index] != value:
            literals += 1 + digits * math.log(2 * 10)
        start = end
    if distinct_count < 2:
        return distinct_count, literals, 0.0, np.inf
    variance = ordered.var() * size / (size - 1)
    gaussian = math.log(1 + ordered.mean() ** 2 / variance) / 2 + math.log(10 * size)
    for value in ordered:
        quantum = max(resolution, abs(value) * 3 / 10**SIGNIFICANT_DIGITS)
        gaussian += math.log(2 * math.pi * math.e * (variance / quantum**2 + 1 / 12)) / 2
    return distinct_count, literals, partition, gaussian


@njit(cache=True)
def _count_digits(value: float) -> tuple[int, float]:
    """The significant digits of the shortest decimal for `value`, and the place of the last."""
    if value == 0:
        return 0, np.inf
    digits, decimal_place = 1, 10.0 ** math.floor(math.log10(abs(value)))
    while digits < SIGNIFICANT_DIGITS:
        scaled = abs(value) / decimal_place
        if abs(scaled - round(scaled)) <= 2 * scaled / 10**SIGNIFICANT_DIGITS:
            break
        digits, decimal_place = digits + 1, decimal_place / 10
    return digits, decimal_place
