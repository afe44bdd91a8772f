"""Decision trees from categorical features to effects. An effect copies or sets each output."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

type IntArray = NDArray[np.int64]
type FloatArray = NDArray[np.float64]


@dataclass(frozen=True)
class RuleConfig:
    concentration: float = 0.05
    """Of the Dirichlet prior on a leaf's effects. It is small, as most leaves are deterministic."""
    max_depth: int = 24
    max_simplified_leaves: int = 24
    """A larger tree is not regrown with fewer features."""


@dataclass(frozen=True)
class Effect:
    """Output i is `features[sources[i]]`, or `values[i]` where `sources[i]` is None."""

    sources: tuple[int | None, ...]
    values: tuple[int, ...]

    def compute_outputs(self, features: Sequence[int]) -> tuple[int, ...]:
        pairs = zip(self.sources, self.values, strict=True)
        return tuple(value if source is None else features[source] for source, value in pairs)


@dataclass(frozen=True)
class Leaf:
    """The effects observed under one condition, most frequent first."""

    effects: tuple[Effect, ...]
    counts: tuple[int, ...]

    @property
    def probabilities(self) -> list[float]:
        return [count / sum(self.counts) for count in self.counts]


@dataclass(frozen=True)
class Split:
    feature: int
    value: int
    if_equal: Leaf | Split
    otherwise: Leaf | Split


type RuleTree = Leaf | Split


class Condition(NamedTuple):
    feature: int
    value: int
    is_equal: bool


def find_leaf(tree: RuleTree, features: Sequence[int]) -> Leaf:
    while isinstance(tree, Split):
        tree = tree.if_equal if features[tree.feature] == tree.value else tree.otherwise
    return tree


def iter_rules(
    tree: RuleTree, conditions: tuple[Condition, ...] = ()
) -> Iterator[tuple[tuple[Condition, ...], Leaf]]:
    """Each leaf, with the conditions on the path to it."""
    if isinstance(tree, Leaf):
        yield conditions, tree
        return
    for child, is_equal in ((tree.if_equal, True), (tree.otherwise, False)):
        yield from iter_rules(child, (*conditions, Condition(tree.feature, tree.value, is_equal)))


def list_tested_features(tree: RuleTree) -> list[int]:
    return sorted({condition.feature for path, _ in iter_rules(tree) for condition in path})


def group_rows(rows: IntArray) -> tuple[IntArray, IntArray]:
    """The distinct rows, and each row's index among them. Faster than `np.unique(axis=0)`."""
    order = np.lexsort(rows.T[::-1])
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_first) - 1
    return rows[order[is_first]], inverse


def compute_code_length(counts: Sequence[float], class_count: int, concentration: float) -> float:
    """In nats, of a sequence with these class counts under a symmetric Dirichlet prior."""
    prior = class_count * concentration
    terms = (math.lgamma(count + concentration) - math.lgamma(concentration) for count in counts)
    return math.lgamma(sum(counts) + prior) - math.lgamma(prior) - sum(terms)


def learn_rules(
    features: IntArray,
    outputs: IntArray,
    sources: Sequence[Sequence[int]] | None = None,
    counts: IntArray | None = None,
    config: RuleConfig | None = None,
) -> RuleTree:
    """A small tree that predicts each row of `outputs` from that row of `features`.

    `sources[i]` lists the features that output i may copy, its own previous value first. Row j
    was observed `counts[j]` times. Deterministic data is fitted exactly; where equal features
    have different outputs, the tree is pruned by description length. Earlier features win ties.
    """
    rows, inverse = group_rows(np.hstack([features, outputs]))
    features, outputs = np.hsplit(rows, [features.shape[1]])
    effects, is_consistent = _find_effects(features, outputs, sources or [()] * outputs.shape[1])
    builder = _TreeBuilder(
        features, np.bincount(inverse, counts) * 1.0, effects, is_consistent, config or RuleConfig()
    )
    return builder.build_smallest_tree()


def _find_effects(
    features: IntArray, outputs: IntArray, sources: Sequence[Sequence[int]]
) -> tuple[list[Effect], NDArray[np.bool_]]:
    """Few effects that cover the rows, by merging version spaces; and which cover which row."""
    varies = (features != features[0]).any(axis=0)
    # Bit k + 1 of a version space allows the copy of sources[k], and bit 0 the constant.
    spaces = np.ones_like(outputs)
    is_unchanged = np.ones(len(outputs), np.bool_)
    for output, candidates in enumerate(sources):
        for rank, source in enumerate(candidates):
            matches = features[:, source] == outputs[:, output]
            spaces[:, output] |= (matches & (rank == 0 or varies[source])) << (rank + 1)
            is_unchanged &= matches | (rank > 0)
    has_sources = np.array([bool(candidates) for candidates in sources])
    spaces[np.ix_(is_unchanged, has_sources)] = 0b10
    keys = np.column_stack([~is_unchanged, spaces, outputs * (spaces & 1)])
    width = len(sources)
    classes: list[tuple[int, list[int], list[int]]] = []
    for changes, *key in group_rows(keys)[0].tolist():
        row_spaces, row_values = key[:width], key[width:]
        for class_changes, class_spaces, values in classes:
            columns = zip(class_spaces, row_spaces, values, row_values, strict=True)
            merged = [old & new & ~int(a != b) for old, new, a, b in columns]
            if class_changes == changes and all(merged):
                class_spaces[:] = merged
                break
        else:
            classes.append((changes, row_spaces, row_values))

    effects = []
    is_consistent = np.ones((len(outputs), len(classes)), np.bool_)
    for index, (_, class_spaces, values) in enumerate(classes):
        chosen = [
            next((source for rank, source in enumerate(candidates) if space >> rank & 2), None)
            for candidates, space in zip(sources, class_spaces, strict=True)
        ]
        for output, copied in enumerate(chosen):
            values[output] *= copied is None
            predicted = values[output] if copied is None else features[:, copied]
            is_consistent[:, index] &= outputs[:, output] == predicted
        effects.append(Effect(tuple(chosen), tuple(values)))
    return effects, is_consistent


class _Subtree(NamedTuple):
    tree: RuleTree
    code_length: float
    leaf_count: int
    error_count: float


class _TreeBuilder:
    def __init__(
        self,
        features: IntArray,
        counts: NDArray[Any],
        effects: list[Effect],
        is_consistent: NDArray[np.bool_],
        config: RuleConfig,
    ) -> None:
        self._counts, self._effects, self._is_consistent = counts, effects, is_consistent
        self._config = config
        contexts = group_rows(features)[1]
        self._is_noisy = np.bincount(contexts)[contexts] > 1
        # Damped, so that many distinct contexts outweigh one that was repeated often.
        context_counts = np.bincount(contexts, counts)[contexts]
        self._weights = counts / context_counts * np.log1p(context_counts)
        tests = [
            (feature, value)
            for feature, column in enumerate(features.T)
            for value in np.unique(column).tolist()
        ]
        self._tests = np.array(tests)
        self._passes = np.ascontiguousarray(features[:, self._tests[:, 0]] == self._tests[:, 1])
        self._split_length = math.log(len(tests) + 1)

    def build_smallest_tree(self) -> RuleTree:
        """Greedy growth can start with an irrelevant feature, so try without each in turn."""
        rows, allowed = np.arange(len(self._counts)), np.ones(len(self._tests), np.bool_)
        best = self._grow_subtree(rows, allowed, 0)
        tried: set[int] = set()
        while 2 < best.leaf_count <= self._config.max_simplified_leaves:
            untried = set(list_tested_features(best.tree)) - tried
            if not untried:
                break
            tried.add(max(untried))
            fewer = allowed & (self._tests[:, 0] != max(untried))
            other = self._grow_subtree(rows, fewer, 0)
            if other.leaf_count < best.leaf_count and other.error_count <= best.error_count:
                best, allowed = other, fewer
        return best.tree

    def _grow_subtree(self, rows: IntArray, allowed: NDArray[np.bool_], depth: int) -> _Subtree:
        classes, counts = _assign_classes(rows, self._is_consistent, self._weights, self._counts)
        leaf = self._make_leaf(counts)
        if not leaf.error_count or depth >= self._config.max_depth:
            return leaf
        test = _choose_test(rows, classes, self._weights, self._passes, allowed, self._tests)
        if test < 0:
            return leaf
        passes, is_noisy = self._passes[rows, test], self._is_noisy[rows].any()
        if is_noisy:
            sides = (np.bincount(classes, self._counts[rows] * side) for side in (passes, ~passes))
            if sum(self._make_leaf(side).code_length for side in sides) > leaf.code_length + 1:
                return leaf
        left, right = (self._grow_subtree(rows[s], allowed, depth + 1) for s in (passes, ~passes))
        code_length = self._split_length + left.code_length + right.code_length
        if is_noisy and leaf.code_length <= code_length:
            return leaf
        feature, value = self._tests[test].tolist()
        return _Subtree(
            Split(feature, value, left.tree, right.tree),
            min(code_length, leaf.code_length),
            left.leaf_count + right.leaf_count,
            left.error_count + right.error_count,
        )

    def _make_leaf(self, class_counts: NDArray[Any]) -> _Subtree:
        pairs = [(int(count), index) for index, count in enumerate(class_counts.tolist()) if count]
        counts, indices = zip(*sorted(pairs, key=lambda pair: -pair[0]), strict=True)
        leaf = Leaf(tuple(self._effects[index] for index in indices), counts)
        length = compute_code_length(counts, len(self._effects), self._config.concentration)
        return _Subtree(leaf, length, 1, sum(counts[1:]))


@njit(cache=True)
def _assign_classes(
    rows: IntArray, is_consistent: NDArray[np.bool_], weights: FloatArray, counts: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Each row's consistent effect that covers the most weight, and each effect's count."""
    class_count = is_consistent.shape[1]
    totals, class_counts = np.zeros(class_count), np.zeros(class_count)
    for row in rows:
        for effect in range(class_count):
            totals[effect] += weights[row] * is_consistent[row, effect]
    classes = np.zeros(len(rows), np.int64)
    for index, row in enumerate(rows):
        best_total = 0.0
        for effect in range(class_count):
            if is_consistent[row, effect] and totals[effect] > best_total:
                classes[index], best_total = effect, totals[effect]
        class_counts[classes[index]] += counts[row]
    return classes, class_counts


@njit(cache=True)
def _choose_test(
    rows: IntArray,
    classes: IntArray,
    weights: FloatArray,
    passes: NDArray[np.bool_],
    allowed: NDArray[np.bool_],
    tests: IntArray,
) -> int:
    """The test with the least conditional entropy, or -1 if none separates the rows."""
    sides = np.zeros((len(tests), 2, classes.max() + 1))
    for index, row in enumerate(rows):
        for test in range(len(tests)):
            sides[test, int(passes[row, test]), classes[index]] += weights[row]
    best_test, best_key = -1, (math.inf, 0, 0.0)
    for test in range(len(tests)):
        totals = sides[test, 0].sum(), sides[test, 1].sum()
        if not (allowed[test] and totals[0] and totals[1]):
            continue
        entropy = 0.0
        for side in range(2):
            for weight in sides[test, side]:
                entropy += weight * math.log(totals[side] / weight) if weight else 0.0
        # Among equal tests, unseen values go to the side with the default effect, class 0.
        key = round(entropy, 6), tests[test, 0], sides[test, 1, 0] / totals[1]
        if key < best_key:
            best_test, best_key = test, key
    return best_test
