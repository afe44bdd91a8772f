"""Candidate predicates: their expressions, description lengths and truth values at every step."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from larl.data.dataset import TransitionDataset
from larl.data.expression_functions import LIMITS
from larl.labeling.config import LabelSearchConfig
from larl.labeling.kernels import Bitsets, Floats, Ints, pack_partition
from larl.labeling.transitions import TransitionCache


@dataclass(frozen=True)
class Candidates:
    texts: list[str]
    bitsets: Bitsets
    costs: Floats

    @classmethod
    def from_masks(
        cls, texts: Sequence[str], masks: Iterable[NDArray[np.bool_]], step_count: int, cost: float
    ) -> Self:
        rows = [pack_partition(mask.astype(np.int64) - 1, 1) for mask in masks]
        bitsets = np.concatenate([np.zeros((0, step_count // 64 + 1), np.uint64), *rows])
        return cls(list(texts), bitsets, np.full(len(texts), cost))

    @classmethod
    def from_expressions(cls, texts: Sequence[str], cache: TransitionCache) -> Self:
        masks = map(cache.compute_mask, texts)
        return cls.from_masks(texts, masks, cache.dataset.steps, math.log2(len(texts) + 1))

    def select_texts(self, texts: Sequence[str]) -> Candidates:
        indices = list(map(self.texts.index, texts))
        return Candidates(list(texts), self.bitsets[indices], self.costs[indices])

    def add_families(self, families: Sequence[Candidates]) -> Candidates:
        parts = [self, *families]
        return Candidates(
            [*part.texts for part in parts],
            np.concatenate([part.bitsets for part in parts]),
            np.concatenate([part.costs for part in parts]),
        )


def unpack_bitset(bitset: Bitsets, step_count: int) -> NDArray[np.bool_]:
    bytes_ = bitset.astype("<u8").view(np.uint8)
    return np.unpackbits(bytes_, count=step_count, bitorder="little").view(np.bool_)


def flatten_features(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The scalars of an observation, each with the subscripts that select it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flatten_features(item, f"{path}[{key!r}]")
    elif isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        yield path, value


def describe_observation(variable: str, observation: Any) -> str:
    """An expression that holds if `variable` equals `observation`."""
    features = list(flatten_features(observation))
    if len(features) > 1 and all(path == f"[{i}]" for i, (path, _) in enumerate(features)):
        return f"{variable} == {tuple(value for _, value in features)!r}"
    return " and ".join(f"{variable}{path} == {value!r}" for path, value in features)


def describe_action(action: Any) -> str:
    return describe_observation("action", action)


def list_action_candidates(dataset: TransitionDataset, config: LabelSearchConfig) -> Candidates:
    """They explain the costs of actions, which other predicates would otherwise be fitted to."""
    indices = range(len(dataset.actions))[: config.max_tree_leaves]
    texts = [describe_action(dataset.get_action(index)) for index in indices]
    masks = (dataset.action.array == index for index in indices)
    return Candidates.from_masks(texts, masks, dataset.steps, math.log2(len(texts) + 1))


@dataclass(frozen=True)
class _Feature:
    path: str
    values: list[Any]
    ranks: Ints
    """By state, the index in `values`, or -1 if the observation lacks the feature."""


class PredicateGenerator:
    """Enumerates predicates over observations and actions. `info` is excluded: it may leak rewards.

    A predicate costs the logarithm of its family's size, so that simpler families are preferred.
    """

    def __init__(self, cache: TransitionCache, config: LabelSearchConfig) -> None:
        self._cache, self._config = cache, config
        self._features_by_state: list[dict[str, Any]] = []
        self._texts_by_state: list[str] = []

    def generate_families(self) -> list[Candidates]:
        config, families = self._config, []
        remaining = config.max_candidate_words // (self._cache.dataset.steps // 64 + 1)
        self._remaining = min(remaining, config.max_family_size)
        for parts in self._generate_parts():
            size = sum(len(texts) for texts, _ in parts)
            if 0 < size <= self._remaining:
                cost = config.family_bits + math.log2(size)
                families += [Candidates(*part, np.full(len(part[0]), cost)) for part in parts]
                remaining -= size
                self._remaining = min(remaining, config.max_family_size)
        return families

    def _generate_parts(self) -> Iterator[list[tuple[list[str], Bitsets]]]:
        """The families, most important first."""
        dataset, features = self._cache.dataset, self._list_features()
        before, after = dataset.state.array, dataset.next_state.array
        actions = dataset.action.array.astype(np.int64)
        action_texts = [describe_action(dataset.get_action(a)) for a in range(len(dataset.actions))]
        action_factor, texts = (actions, action_texts), self._texts_by_state
        states = np.where([bool(text) for text in texts], np.arange(len(texts)), -1)

        def get_factor(feature: _Feature) -> tuple[Ints, list[str]]:
            return feature.ranks[after], [
                f"next_obs{feature.path} == {v!r}" for v in feature.values
            ]

        yield [self._partition_steps((states[after], texts))]
        yield [self._partition_steps(action_factor)]
        # A scalar observation is a state's identifier, which has no order.
        features = [feature for feature in features if feature.path]
        yield [self._partition_steps(get_factor(feature)) for feature in features]
        ordered = [feature for feature in features if not isinstance(feature.values[0], str)]
        yield [self._list_intervals(feature, is_bounded=False) for feature in ordered]
        are_paired = len(features) <= self._config.max_paired_features
        pairs = list(combinations(features, 2)) if are_paired and len(features) > 2 else []
        yield [self._partition_steps(*map(get_factor, pair)) for pair in pairs]
        yield [self._partition_steps(get_factor(feature), action_factor) for feature in features]
        yield [self._partition_steps(*map(get_factor, pair), action_factor) for pair in pairs]
        source_texts = [text.replace("next_obs", "obs") for text in texts]
        yield [self._partition_steps((states[before], source_texts), action_factor)]
        if are_paired:
            intervals = [self._list_intervals(f, True) for f in ordered if len(f.values) > 2]
            yield intervals
            for (texts_1, bitsets_1), (texts_2, bitsets_2) in combinations(intervals, 2):
                if 0 < len(texts_1) * len(texts_2) <= self._remaining:
                    boxes = (bitsets_1[:, None] & bitsets_2).reshape(-1, bitsets_1.shape[1])
                    yield [(list(map(" and ".join, product(texts_1, texts_2))), boxes)]

    def _list_features(self) -> list[_Feature]:
        """The features that vary, and whose values can be sorted."""
        rows = self._features_by_state
        for state in range(len(rows), len(self._cache.dataset.index)):
            observation = self._cache.get_observation(state)
            rows.append(dict(flatten_features(observation)))
            text = describe_observation("next_obs", observation)
            self._texts_by_state.append(text * (2 * len(text) < LIMITS.max_characters))
        features = []
        for path in dict.fromkeys([*row for row in rows]):
            distinct = {row[path] for row in rows if path in row}
            if len(distinct) > 1 and len({isinstance(value, str) for value in distinct}) == 1:
                ranks = {value: rank for rank, value in enumerate(sorted(distinct))}
                by_state = np.array([ranks.get(row.get(path), -1) for row in rows])
                features.append(_Feature(path, list(ranks), by_state))
                if len(features) == self._config.max_features:
                    break
        return features

    def _partition_steps(self, *factors: tuple[Ints, list[str]]) -> tuple[list[str], Bitsets]:
        """One conjunction for each combination of the factors' groups that occurs."""
        shape = [len(texts) + 1 for _, texts in factors]
        keys = np.ravel_multi_index([groups + 1 for groups, _ in factors], shape)
        keys[np.min([groups for groups, _ in factors], axis=0) < 0] = 0
        distinct, groups = np.unique(np.append(keys, 0), return_inverse=True)
        if len(distinct) > self._remaining:
            distinct, groups = distinct[:1], np.zeros_like(groups)
        columns = [
            [texts[index - 1] for index in indices.tolist()]
            for (_, texts), indices in zip(
                factors, np.unravel_index(distinct[1:], shape), strict=True
            )
        ]
        texts = list(map(" and ".join, zip(*columns, strict=True)))
        return texts, pack_partition(groups[:-1] - 1, len(texts))

    def _list_intervals(self, feature: _Feature, is_bounded: bool) -> tuple[list[str], Bitsets]:
        """Ranges of the feature's values: all of them if `is_bounded`, or else the half-lines."""
        values, name = feature.values, f"next_obs{feature.path}"
        bin_count = min(len(values), self._config.max_thresholds)
        cuts = np.linspace(0, len(values), bin_count + 1).astype(np.int64)
        ranks = feature.ranks[self._cache.dataset.next_state.array]
        bins = pack_partition(cuts.searchsorted(ranks, side="right") - 1, bin_count)
        below = np.bitwise_or.accumulate(np.concatenate([0 * bins[:1], bins]))
        texts, rows = [], []
        for low, high in combinations(range(bin_count + 1), 2):
            open_ends = (low == 0) + (high == bin_count)
            if open_ends == 1 or (is_bounded and open_ends == 0):
                lower = f"{values[cuts[low]]!r} <= " * (low > 0)
                texts.append(lower + name + f" <= {values[cuts[high] - 1]!r}" * (high < bin_count))
                rows.append(below[high] & ~below[low])
        return texts, np.array(rows)
