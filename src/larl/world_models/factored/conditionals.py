"""One target's distribution given its parents: counts by context, with rules as their prior."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.errors import LarlError
from larl.world_models.factored.config import FactoredModelConfig
from larl.world_models.factored.scoring import TargetSamples
from larl.world_models.factored.variables import Columns, Parents, hash_contexts
from larl.world_models.rules import IntArray, Leaf, RuleTree, iter_rules, learn_rules
from larl.world_models.tabular.reward_estimates import shrink_means

type FloatArray = NDArray[np.float64]


class TableSizeError(LarlError):
    def __init__(self, max_entries: int) -> None:
        super().__init__(f"The factored model has more than {max_entries:,} outcomes.")


class Effects(NamedTuple):
    """The possible effects of some rows, in the order of the rows."""

    rows: IntArray
    codes: IntArray
    probabilities: FloatArray
    is_observed: NDArray[np.bool_]
    """Whether the row's context has been observed."""


class Conditional:
    """The rules of `previous` are kept until the contexts have grown by `config.rule_growth`."""

    def __init__(
        self,
        samples: TargetSamples,
        parents: Parents,
        config: FactoredModelConfig,
        previous: Conditional | None = None,
    ) -> None:
        self.parents, self._config = parents, config
        self.is_deterministic = samples.score_parents(parents).is_deterministic
        keys = hash_contexts(samples.columns, parents, samples.row_count)
        self._keys, examples, self._contexts = np.unique(keys, True, True)
        self._values = self._select_values(samples.columns, examples)
        codes = samples.codes[samples.assign_effects(self._contexts)]

        self.rules: RuleTree
        self._rule_context_count: int
        if (
            previous is not None
            and previous.parents == parents
            and self.is_deterministic
            and len(examples) < config.rule_growth * previous._rule_context_count
        ):
            self.rules, self._rule_context_count = previous.rules, previous._rule_context_count
        else:
            self.rules = learn_rules(
                self._values[self._contexts], codes[:, None], config=config.rules
            )
            self._rule_context_count = len(examples)
        self._leaves = [leaf for _, leaf in iter_rules(self.rules)]
        self._count_effects(codes)

    @property
    def error_rate(self) -> float:
        """In a context that was never observed, estimated by sample compression."""
        return (len(self._leaves) - 1) / (len(self._keys) + 1)

    def predict_effects(self, columns: Columns, row_count: int) -> Effects:
        contexts, indices, leaves, is_observed = self._find_contexts(columns, row_count)
        counts = self._counts[indices] * is_observed[:, None]
        prior_weights = np.where(is_observed, self._prior_weight, 1)[:, None]
        weights = counts + prior_weights * self._priors[leaves]
        min_weights = self._config.min_probability * weights.max(axis=1, keepdims=True)
        weights *= (counts > 0) | (weights >= min_weights)
        weights /= weights.sum(axis=1, keepdims=True)

        entry_contexts, effects = np.nonzero(weights)
        sizes = np.bincount(entry_contexts)
        row_sizes = sizes[contexts]
        if row_sizes.sum() > self._config.max_table_entries:
            raise TableSizeError(self._config.max_table_entries)
        shifts = np.cumsum(sizes)[contexts] - np.cumsum(row_sizes)
        entries = np.arange(row_sizes.sum()) + shifts.repeat(row_sizes)
        rows = np.arange(row_count).repeat(row_sizes)
        probabilities = weights[entry_contexts, effects][entries]
        return Effects(
            rows, self._codes[effects][entries], probabilities, is_observed[contexts[rows]]
        )

    def _count_effects(self, codes: IntArray) -> None:
        leaf_codes = [[effect.values[0] for effect in leaf.effects] for leaf in self._leaves]
        self._codes = np.union1d(codes, [*each for each in leaf_codes])
        self._priors = np.zeros((len(self._leaves), len(self._codes)))
        for row, leaf, each in zip(self._priors, self._leaves, leaf_codes, strict=True):
            row[np.searchsorted(self._codes, each)] = leaf.probabilities
        self._counts = np.zeros((len(self._keys), len(self._codes)))
        np.add.at(self._counts, (self._contexts, np.searchsorted(self._codes, codes)), 1)
        self._prior_weight = 0.0 if self.is_deterministic else self._select_prior_weight()

    def _select_prior_weight(self) -> float:
        contexts, effects = np.nonzero(self._counts)
        counts, totals = self._counts[contexts, effects], self._counts.sum(axis=1)[contexts]
        priors = self._priors[self._find_leaves(self._values)[contexts], effects]
        return max(
            self._config.prior_weights,
            key=lambda weight: (
                counts @ np.log((counts - 1 + weight * priors) / (totals - 1 + weight))
            ),
        )

    def _find_contexts(
        self, columns: Columns, row_count: int
    ) -> tuple[IntArray, IntArray, IntArray, NDArray[np.bool_]]:
        """Each row's context. By context: its index in the counts, its leaf, and if observed."""
        keys = hash_contexts(columns, self.parents, row_count)
        keys, contexts = np.unique(keys, return_inverse=True)
        examples = np.empty(len(keys), np.int64)
        examples[contexts] = np.arange(row_count)
        indices = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        leaves = self._find_leaves(self._select_values(columns, examples))
        return contexts, indices, leaves, self._keys[indices] == keys

    def _select_values(self, columns: Columns, rows: IntArray) -> IntArray:
        """The rule learner needs a column even where there is no parent."""
        return np.column_stack([columns[parent][rows] for parent in self.parents] or [0 * rows])

    def _find_leaves(self, values: IntArray) -> IntArray:
        leaves = np.empty(len(values), np.int64)
        for leaf, rows in enumerate(_partition_rows(self.rules, values, np.arange(len(values)))):
            leaves[rows] = leaf
        return leaves


class RewardConditional(Conditional):
    """Its effects are classes of rewards. The contexts of one rule pool their mean rewards."""

    def fit_means(self, rewards: FloatArray) -> None:
        # Each leaf gets one more context, without samples, for those that were never observed.
        leaves = np.append(self._find_leaves(self._values), np.arange(len(self._leaves)))
        counts, sums, squares = (
            np.bincount(self._contexts, rewards**power, len(leaves)) for power in range(3)
        )
        self._means = shrink_means(leaves, counts, sums, squares, self._config.tabular)

    def predict_means(self, columns: Columns, row_count: int) -> FloatArray:
        contexts, indices, leaves, is_observed = self._find_contexts(columns, row_count)
        return self._means[np.where(is_observed, indices, len(self._keys) + leaves)][contexts]


def classify_rewards(rewards: FloatArray, max_classes: int) -> IntArray:
    """Equal rewards share a class. Many distinct ones are grouped by quantile."""
    values, classes = np.unique(rewards.round(6), return_inverse=True)
    if len(values) <= max_classes:
        return classes
    edges = np.quantile(values[classes], np.linspace(0, 1, max_classes // 2 + 1)[1:-1])
    return (np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right"))[
        classes
    ]


def _partition_rows(tree: RuleTree, values: IntArray, rows: IntArray) -> Iterator[IntArray]:
    """The rows that reach each leaf, in the order of `iter_rules`."""
    pending = [(tree, rows)]
    while pending:
        node, rows = pending.pop()
        if isinstance(node, Leaf):
            yield rows
        else:
            is_equal = values[rows, node.feature] == node.value
            pending += [(node.otherwise, rows[~is_equal]), (node.if_equal, rows[is_equal])]
