"""The functions and operators of label expressions. None of them modifies an argument."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

type Function = Callable[..., Any]


@dataclass(frozen=True)
class ExpressionLimits:
    max_characters: int = 2_000
    max_depth: int = 60
    max_work: int = 5_000
    """Per evaluation: one unit for each node visited and for each item of a new collection."""
    elements_per_work_unit: int = 1_000
    max_integer_bits: int = 128
    max_names: int = 100

    @property
    def max_elements(self) -> int:
        return self.max_work * self.elements_per_work_unit


LIMITS = ExpressionLimits()


def as_numeric(value: Any) -> Any:
    """A number or a numeric array. Integers are widened, so that `uint8` does not wrap around."""
    if isinstance(value, int | float):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected numbers, but got a {type(value).__name__}")
    return (array.astype(np.int64) if array.dtype.kind in "iu" else array)[()]


def _apply_operator(function: Function, *operands: Any) -> Any:
    """Apply `function` elementwise, unless broadcasting would exceed the size limit."""
    operands = tuple(map(as_numeric, operands))
    shapes = [operand.shape for operand in operands if isinstance(operand, np.ndarray)]
    if len(shapes) > 1 and math.prod(np.broadcast_shapes(*shapes)) > LIMITS.max_elements:
        raise ValueError(f"an array exceeds the limit of {LIMITS.max_elements:,} elements")
    return function(*operands)


def _test_equality(left: Any, right: Any) -> Any:
    """Elementwise for arrays, but one truth value for a list or tuple of the same shape."""
    kinds = [isinstance(value, list | tuple) for value in (left, right)]
    if not (isinstance(left, np.ndarray) or isinstance(right, np.ndarray)):
        return tuple(left) == tuple(right) if all(kinds) else left == right
    result = _apply_operator(operator.eq, left, right)
    return result.all() if any(kinds) and np.shape(left) == np.shape(right) else result


def _test_membership(item: Any, container: Any) -> bool:
    if isinstance(container, str | Mapping) or not isinstance(item, np.ndarray | list | tuple):
        return item in container
    if isinstance(container, np.ndarray) and container.ndim == np.ndim(item) + 1:
        rows = _apply_operator(operator.eq, container, item).reshape(len(container), -1)
        return bool(rows.all(axis=1).any())
    if len(container) > LIMITS.max_work:
        raise ValueError(f"a collection exceeds the limit of {LIMITS.max_work:,} items")
    return any(np.array_equal(item, other) for other in container)


def get_item(container: Any, key: Any) -> Any:
    """`container[key]`, without a `defaultdict`'s insertion or NumPy's broadcast indexing."""
    if isinstance(container, Mapping) and key not in container:
        raise KeyError(key)
    if isinstance(container, np.ndarray):
        parts = key if isinstance(key, tuple) else (key,)
        if any(np.ndim(part) for part in parts) and (
            len(parts) > 1 or np.size(key) * container[:1].size > LIMITS.max_elements
        ):
            raise ValueError("an array index must be integers, slices or one small array")
    return container[key]


def _get_value(mapping: Any, key: Any, default: Any = None) -> Any:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"get needs a dict, but got a {type(mapping).__name__}")
    return mapping[key] if key in mapping else default  # noqa: SIM401 (no user-defined `get`)


def _reduce_values(function: Function, *values: Any, axis: int | None = None) -> Any:
    return function(as_numeric(values[0] if len(values) == 1 else values), axis=axis)


def _build_range(*bounds: int) -> list[int]:
    if len(range(*bounds)) > LIMITS.max_work:
        raise ValueError(f"a range exceeds the limit of {LIMITS.max_work:,} items")
    return list(range(*bounds))


_REDUCTIONS: dict[str, Function] = {
    "min": np.min, "max": np.max, "sum": np.sum, "any": np.any, "all": np.all,
    "norm": np.linalg.norm,
}  # fmt: skip
_ELEMENTWISE: dict[str, Function] = {"abs": abs, "sqrt": np.sqrt, "floor": np.floor}
FUNCTIONS: dict[str, Function] = {
    **{name: partial(_reduce_values, function) for name, function in _REDUCTIONS.items()},
    **{name: partial(_apply_operator, function) for name, function in _ELEMENTWISE.items()},
    "round": lambda value, digits=0: np.round(np.float64(as_numeric(value)), digits),
    "int": lambda value: int(as_numeric(value)),
    "float": lambda value: float(as_numeric(value)),
    "bool": bool,
    "len": len,
    "range": _build_range,
    "array": as_numeric,
    "tuple": lambda value: tuple(value[: LIMITS.max_work + 1]),
    "get": _get_value,
}

_NUMERIC_OPERATORS: dict[type[ast.AST], Function] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: np.float_power, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Invert: np.invert,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
OPERATORS: dict[type[ast.AST], Function] = {
    **{node: partial(_apply_operator, function) for node, function in _NUMERIC_OPERATORS.items()},
    ast.Not: operator.not_,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Eq: _test_equality,
    ast.NotEq: lambda left, right: np.logical_not(_test_equality(left, right)),
    ast.In: _test_membership,
    ast.NotIn: lambda item, container: not _test_membership(item, container),
}
