"""Rows of results as CSV and as Markdown, with formulas and markup escaped."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_MARKUP = re.compile(r"[\\|<`*]|\](?=\()")


def records_to_csv(records: Sequence[Mapping[str, object]]) -> str:
    """None is an empty cell."""
    text = io.StringIO()
    rows = (map(_escape_formula, record.values()) for record in records)
    csv.writer(text).writerows([records[0].keys(), *rows])
    return text.getvalue()


def format_markdown_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    cells = [[_escape_markdown(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.ljust, row, widths, strict=False))} |" for row in cells
    )


def replace_nonfinite(record: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so an unsolved median is null there."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record.items()
    }


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell


def _escape_markdown(cell: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(cell).split()))
