"""Label expressions: Python syntax that simpleeval interprets, read-only and within limits."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from simpleeval import EvalWithCompoundTypes

from larl.automata.labels import normalize_name
from larl.data.expression_functions import FUNCTIONS, LIMITS, OPERATORS, get_item
from larl.errors import LarlError, check_limit

VARIABLES = ("obs", "action", "next_obs", "info")
_MODULES = ("np", "numpy", "math", "np.linalg", "numpy.linalg")
_CONSTRUCTORS = ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.Call
_SYNTAX = (
    *_CONSTRUCTORS, *OPERATORS, ast.Name, ast.Constant, ast.UnaryOp, ast.BinOp, ast.BoolOp,
    ast.And, ast.Or, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice, ast.keyword,
    ast.comprehension, ast.Load, ast.Store,
)  # fmt: skip


class ExpressionError(LarlError):
    """An expression is invalid, or failed on a transition."""


class _Interpreter(EvalWithCompoundTypes):  # type: ignore[misc]
    """Adds a work limit, since simpleeval bounds only single operations."""

    def __init__(self) -> None:
        super().__init__(OPERATORS, dict(FUNCTIONS), {})
        self.functions = FUNCTIONS  # The base class adds unbounded constructors to its argument.
        self.nodes[ast.Subscript] = lambda node: get_item(
            self._eval(node.value), self._eval(node.slice)
        )
        self.work = 0

    def _eval(self, node: ast.AST) -> Any:
        value = super()._eval(node)
        self._charge_value(value, isinstance(node, _CONSTRUCTORS))
        return value

    def _charge_value(self, value: Any, is_new: bool) -> None:
        self.work += 1
        if isinstance(value, np.ndarray):
            self.work += value.size // LIMITS.elements_per_work_unit
        elif isinstance(value, int) and value.bit_length() > LIMITS.max_integer_bits:
            raise ValueError(f"an integer exceeds the limit of {LIMITS.max_integer_bits} bits")
        if self.work > LIMITS.max_work:
            raise ValueError(f"it exceeds the limit of {LIMITS.max_work:,} operations")
        if is_new and isinstance(value, list | tuple | set | dict):
            for item in value.values() if isinstance(value, dict) else value:
                self._charge_value(item, is_new)


class _CallNormalizer(ast.NodeTransformer):
    """Rewrites `np.f(x)` and `x.f()` as `f(x)`, so that no attribute is ever accessed."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute):
            receiver = node.func.value
            node.args[:0] = [] if ast.unparse(receiver) in _MODULES else [receiver]
            node.func = ast.Name(node.func.attr)
        return self.generic_visit(node)


def parse_expression(text: str) -> ast.expr:
    """The syntax tree, if it has only the permitted syntax, variables and functions."""
    if len(text) > LIMITS.max_characters:
        raise ExpressionError(f"it exceeds the limit of {LIMITS.max_characters:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ExpressionError(f"it is not a Python expression: {error.args[0]}") from error
    level: list[ast.AST] = [tree]
    for _ in range(LIMITS.max_depth):
        level = [*ast.iter_child_nodes(node) for node in level]
    if level:
        raise ExpressionError(f"it is nested more than {LIMITS.max_depth} levels deep")
    if not text.strip():
        raise ExpressionError("it is empty")
    normalized: ast.expr = _CallNormalizer().visit(tree)
    _check_syntax(list(ast.walk(normalized)))
    return normalized


def _check_syntax(nodes: list[ast.AST]) -> None:
    callees = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in callees]
    known = {*VARIABLES, *(name.id for name in names if isinstance(name.ctx, ast.Store))}
    for callee in map(ast.unparse, callees):
        if callee not in FUNCTIONS:
            raise ExpressionError(f"{callee:.40} is not among the functions {', '.join(FUNCTIONS)}")
    for node in nodes:
        if not isinstance(node, _SYNTAX):
            raise ExpressionError(f"the syntax {type(node).__name__} is not supported")
    for name in names:
        if name.id not in known:
            raise ExpressionError(
                f"{name.id:.40} is not among the variables {', '.join(VARIABLES)}"
            )


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = parse_expression(text)
        self._interpreter = _Interpreter()

    def compute_value(self, *transition: Any) -> Any:
        """The number or truth value for the values of `VARIABLES`."""
        interpreter = self._interpreter
        interpreter.names, interpreter.work = dict(zip(VARIABLES, transition, strict=True)), 0
        try:
            with np.errstate(all="ignore"):
                value = interpreter.eval(self.text, self._tree)
        except Exception as error:  # An operand can raise anything.
            raise ExpressionError(f"{type(error).__name__}: {error!s:.200}") from error
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if value is not None and not isinstance(value, int | float | np.number | np.bool_):
            raise ExpressionError(
                f"its value is a {type(value).__name__}, not a truth value; use a comparison, "
                "any(...) or all(...)"
            )
        return value or False


class LabelExpressions:
    """A labeling function that is data: `expressions` maps each proposition to its expression.

    An expression that fails on a transition raises if `is_strict`, and otherwise is false.
    """

    def __init__(self, expressions: Mapping[str, str], is_strict: bool = True) -> None:
        check_limit(len(expressions), LIMITS.max_names, "labels", "expressions", "Use fewer.")
        self.is_strict = is_strict
        self._parsed = {
            normalize_name(name): _parse_entry(name, text) for name, text in expressions.items()
        }
        self.expressions = {name: parsed.text for name, parsed in self._parsed.items()}

    def __call__(
        self, obs: Any, action: Any, next_obs: Any, info: dict[str, Any], /
    ) -> frozenset[str]:
        return frozenset(self._list_true_names(obs, action, next_obs, info))

    def _list_true_names(self, *transition: Any) -> Iterator[str]:
        for name, expression in self._parsed.items():
            try:
                if expression.compute_value(*transition):
                    yield name
            except ExpressionError as error:
                if self.is_strict:
                    raise ExpressionError(
                        f"The expression of {name}, {expression.text!r:.200}, failed with "
                        f"next_obs={transition[2]!r:.80}: {error}."
                    ) from error

    def to_json(self) -> dict[str, Any]:
        return {"expressions": self.expressions, "is_strict": self.is_strict}

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelExpressions, (self.expressions, self.is_strict)

    def __str__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in self.expressions.items())

    def __repr__(self) -> str:
        return f"LabelExpressions({self.expressions!r})"


def _parse_entry(name: str, text: object) -> Expression:
    if not isinstance(text, str):
        raise ExpressionError(
            f'The expression of {name} is {text!r:.80}. Give text, such as "next_obs == 5".'
        )
    try:
        return Expression(text.strip())
    except ExpressionError as error:
        raise ExpressionError(
            f"The expression of {name}, {text!r:.200}, is invalid: {error}."
        ) from error


@dataclass(frozen=True)
class StoredExpressions:
    """The schema of `LabelExpressions.to_json`."""

    expressions: dict[str, str]
    is_strict: bool


def load_expressions(stored: StoredExpressions | None) -> LabelExpressions | None:
    return None if stored is None else LabelExpressions(stored.expressions, stored.is_strict)


@dataclass(frozen=True)
class AutoLabels:
    """`labels="auto"`, with expressions to start from. They are checked and repaired too."""

    expressions: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.expressions, Mapping):
            raise LarlError(
                f"AutoLabels got {self.expressions!r:.80}. Give a dict from names to expressions."
            )
        object.__setattr__(self, "expressions", LabelExpressions(self.expressions).expressions)
