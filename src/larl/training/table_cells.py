"""Observations and actions in a log's cells, typed or as text."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from reprlib import repr as abbreviate
from typing import Any

import numpy as np

from larl.automata.logs.cells import is_missing
from larl.errors import LarlError

# NumPy prints arrays without commas, and scalars inside tuples as calls.
_NUMERIC_ARRAY = re.compile(r"\[[\[\]\d\s.eE+-]*\]")
_ELEMENT_GAP = re.compile(r"(?<=[\d.\]])\s+(?=[\d\[+-])")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,0{1,2}")


BLANK_CELL = "The cell is blank or NaN. Fill it in, or delete the row's episode."


def parse_value(cell: Any) -> Any:
    """An integer, a float, text, an array, or a tuple or dict of these."""
    if is_missing(cell):
        raise LarlError(BLANK_CELL)
    return _normalize_value(_parse_text(cell.strip()) if isinstance(cell, str) else cell)


def parse_field(cell: Any, column_count: int) -> Any:
    """A field with several columns has a tuple of cells."""
    return parse_value(cell) if column_count == 1 else _normalize_value([*map(parse_value, cell)])


def parse_action(value: Any) -> Any:
    """An integer, or an array of integers, from a result of `parse_value`."""
    if type(value) is int:
        return value
    if isinstance(value, np.ndarray) and (value % 1 == 0).all():
        return value.astype(np.int64)
    raise LarlError(
        f"An action is an integer or a list of integers, as env.step takes it, not "
        f"{abbreviate(value)}."
    )


def format_value(value: Any) -> str:
    """The JSON text that `parse_value` reads."""
    return json.dumps(value, default=lambda array: array.tolist(), ensure_ascii=False)


def _parse_text(text: str) -> Any:
    if _DECIMAL_COMMA.fullmatch(text):
        return int(text.partition(",")[0])
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError):
        return int(text)
    literal = _ELEMENT_GAP.sub(",", text) if _NUMERIC_ARRAY.fullmatch(text) else text
    errors = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", literal))
    if text[0] in "[({":
        raise LarlError(f"{abbreviate(text)} is not a complete list or dict. Write it as JSON.")
    return text


def _normalize_value(value: Any) -> Any:
    """A table stores integers as floats, and tuples as lists, depending on its format."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise LarlError(f"The cell holds {value}. Give finite numbers.")
        return int(value) if value == int(value) else float(value)
    if isinstance(value, Mapping):
        return {key: _normalize_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        with suppress(ValueError):  # The items have different shapes.
            if (array := np.asarray(value)).dtype.kind in "biuf" and np.isfinite(array).all():
                return array if array.ndim else _normalize_value(array.item())
        return tuple(map(_normalize_value, value))
    if not isinstance(value, int | str):
        raise LarlError(f"{abbreviate(value)} is not a number, text, a list or a dict.")
    return int(value) if isinstance(value, int) else value
