"""Conversion of one cell, as programs, spreadsheets and people write it."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from reprlib import repr as abbreviate
from typing import Any

from larl.automata.labels import EMPTY, Label, normalize_label
from larl.automata.rewards import normalize_reward
from larl.errors import LarlError

# As pandas, R, SQL clients and spreadsheets export a missing value.
MISSING_VALUES = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"]
)

_NAME = re.compile(r'\s*("[^"\\]*(?:\\.[^"\\]*)*")\s*(?=&|\Z)|([^&]+)')
_STRING = re.compile(r"""("[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')""")
_COLLECTION = re.compile(r"""(frozen)?set\(.*\)|\[.*\]|\{.*\}|\(\s*(['"].*)?\)""", re.DOTALL)
_COLLECTION_SYNTAX = re.compile(r"frozenset|set|np\.str_|[\[\]{}(),\s]")
_DECIMAL = re.compile(r"[-+]?(\d+([.,])\d*|([.,])\d+|\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019 \xa0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

# Spreadsheets translate TRUE and FALSE when they save.
_TRUE = "true 1 1.0 1,0 yes y t wahr vrai verdadero vero verdadeiro waar"
_FALSE = "false 0 0.0 0,0 no n f falsch faux falso onwaar"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_VALUES
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def parse_flag(cell: object) -> bool | None:
    if is_missing(cell):
        return None
    if (flag := _FLAGS.get(str(cell).strip().casefold())) is None:
        raise LarlError(f"A flag is true, false or blank, not {abbreviate(cell)}.")
    return flag


def parse_label(cell: Any) -> Label:
    """Accepts a collection of names or its printed form, names joined by `&`, or an integer."""
    if is_missing(cell):
        return EMPTY
    if isinstance(cell, str):
        text = cell.strip()
        return normalize_label(
            _split_collection(text) if _COLLECTION.fullmatch(text) else _split_names(text)
        )
    if isinstance(cell, Mapping):
        return normalize_label([name for name, flag in cell.items() if parse_flag(flag)])
    # pandas converts an integer column with missing values to floats.
    if type(cell) is int or (type(cell) is float and cell.is_integer()):
        return normalize_label([str(int(cell))])
    return normalize_label(cell)


def _split_names(text: str) -> list[str]:
    """A name that contains `&` is quoted as in a guard."""
    matches = _NAME.findall(text)
    return [_unquote_name(q) if q else plain.strip() for q, plain in matches if q or plain.strip()]


def _split_collection(text: str) -> list[str]:
    """Strings are matched singly, because Python would read NumPy's `['a' 'b']` as `['ab']`."""
    parts = _STRING.split(text)
    if not _COLLECTION_SYNTAX.sub("", " ".join(parts[::2])):
        return list(map(_unquote_name, parts[1::2]))
    names = [name.strip() for name in text[1:-1].split(",")]
    if text[0] in "[{" and not any(re.search(r"""[\s:&'"\[{]|^$""", name) for name in names):
        return names
    raise LarlError(
        f"The labels {abbreviate(text)} are not a list of names. "
        "Write coffee&mail or ['coffee', 'mail'], and leave the cell blank for none."
    )


def _unquote_name(literal: str) -> str:
    try:
        if literal[0] == '"':
            return str(json.loads(literal))
        with warnings.catch_warnings(action="error"):  # For an invalid escape sequence.
            return str(ast.literal_eval(literal))
    except ValueError, SyntaxError:
        raise LarlError(
            f"The quoted name {abbreviate(literal)} is not a valid string. Double its backslashes."
        ) from None


def parse_number(cell: object) -> float:
    """Accepts either decimal mark, and digit grouping. Reads 1,250 and 1.250 as 1.25."""
    if not isinstance(cell, str):
        if isinstance(cell, Real | Decimal) and not is_missing(cell):
            return normalize_reward(float(cell) if isinstance(cell, Decimal) else cell)
    elif _DECIMAL.fullmatch(text := _remove_grouping(cell)):
        return normalize_reward(float(text.replace(",", ".")))
    is_blank = cell is None or not str(cell).strip()
    shown = "a blank; write 0 for none" if is_blank else abbreviate(cell)
    raise LarlError(f"Expected a plain number, such as 0 or -1.5, not {shown}.")


def _remove_grouping(cell: str) -> str:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    grouped = not _MAYBE_THOUSANDS.fullmatch(text) and _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text


def find_ambiguous_number(cells: Iterable[object], default_mark: str) -> int | None:
    """Return the index of a cell such as 1,250 whose mark is not the column's decimal mark."""
    marks: set[str] = set()
    candidates: dict[str, int] = {}
    for index, cell in enumerate(cells):
        if isinstance(cell, str):
            if _MAYBE_THOUSANDS.fullmatch(text := _remove_grouping(cell)):
                candidates.setdefault(text[-4], index)
            else:
                marks.update(mark for mark in ".," if mark in text)
    marks = marks or {default_mark}
    return min((index for mark, index in candidates.items() if marks != {mark}), default=None)


def parse_step(cell: object) -> float:
    """As `parse_number`, but reads 1,250 and 1.250 as 1250."""
    if isinstance(cell, str) and _MAYBE_THOUSANDS.fullmatch(cell.strip()):
        return parse_number(re.sub("[.,]", "", cell))
    return parse_number(cell)
