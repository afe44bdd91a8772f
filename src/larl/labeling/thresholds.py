"""Variants of an expression in which one numeric threshold is fitted to the data."""

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from larl.data.expression_functions import OPERATORS
from larl.data.expressions import ExpressionError, parse_expression
from larl.labeling.candidates import Candidates
from larl.labeling.config import LabelSearchConfig
from larl.labeling.transitions import TransitionCache

_INEQUALITIES = ast.Lt, ast.LtE, ast.Gt, ast.GtE


class _ChainSplitter(ast.NodeTransformer):
    """Rewrites `a < b < c` as `a < b and b < c`."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = pairwise([node.left, *node.comparators])
        parts: list[ast.expr] = [
            ast.Compare(left, [operator], [right])
            for operator, (left, right) in zip(node.ops, operands, strict=True)
        ]
        return parts[0] if len(parts) == 1 else ast.BoolOp(ast.And(), parts)


def list_threshold_variants(
    text: str, cache: TransitionCache, cost: float, config: LabelSearchConfig
) -> Candidates:
    """A variant costs more than `cost`, the more observed values its threshold moves past."""
    tree = _ChainSplitter().visit(parse_expression(text))
    comparisons = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _INEQUALITIES)
    ]
    variants: list[tuple[str, NDArray[np.bool_], int]] = []
    for node in comparisons[: config.max_fitted_comparisons]:
        with suppress(ExpressionError):  # The operand uses a comprehension's variable.
            variants += _vary_comparison(tree, node, cache, config.max_thresholds)
    texts, masks, ranks = zip(*variants, strict=True) if variants else ((), (), ())
    family = Candidates.from_masks(texts, masks, cache.dataset.steps, cost + config.family_bits)
    family.costs[:] += np.log2(np.add(ranks, 1))
    return family


def _vary_comparison(
    tree: ast.expr, node: ast.Compare, cache: TransitionCache, max_count: int
) -> Iterator[tuple[str, NDArray[np.bool_], int]]:
    operands = [node.left, node.comparators[0]]
    constants = list(map(_read_number, operands))
    if constants.count(None) != 1:
        return
    side = 1 - constants.index(None)

    def format_variant(new_operands: list[ast.expr]) -> str:
        node.left, node.comparators[0] = new_operands
        text = ast.unparse(tree)
        node.left, node.comparators[0] = operands
        return text

    values = cache.compute_values(ast.unparse(operands[1 - side]))
    compare = OPERATORS[type(node.ops[0])]
    # The expression's value with the comparison false and true gives every variant at once.
    outcomes = {
        compare(*pair): cache.compute_mask(format_variant(list(map(ast.Constant, pair))))
        for pair in ((0, 1), (1, 0))
    }
    distinct = np.unique(values[np.isfinite(values)])
    current = int(distinct.searchsorted(constants[side] or 0))
    gaps = np.argsort(np.abs(np.arange(1, len(distinct)) - current), kind="stable")
    # Near gaps are dense and far ones sparse, so repeated fits converge like a bisection.
    ranks = np.geomspace(1, len(gaps) + 1, 2 * max_count, endpoint=False).astype(np.int64) - 1
    for rank in np.unique([ranks, ranks + 1]).tolist()[: len(gaps)]:
        gap = gaps[min(rank, len(gaps) - 1)]
        threshold = find_short_decimal(distinct[gap], distinct[gap + 1])
        pair = (values, threshold) if side else (threshold, values)
        new_operands = [*operands[:side], ast.Constant(threshold), *operands[side + 1 :]]
        mask = np.where(compare(*pair), outcomes[True], outcomes[False])
        text = format_variant(new_operands)
        parse_expression(text)
        yield text, mask, min(rank, max_count)


def _read_number(node: ast.expr) -> float | None:
    sign = -1 if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else 1
    node = node.operand if isinstance(node, ast.UnaryOp) and sign < 0 else node
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return sign * node.value if abs(node.value) < 1e300 else None
    return None


def find_short_decimal(low: float, high: float) -> float:
    """The number with the fewest decimals in the middle half of the interval."""
    middle = float(low / 2 + high / 2)
    rounded = (round(middle, digits) for digits in count())
    return next(x for x in rounded if math.isclose(x, middle, abs_tol=(high - low) / 4))
