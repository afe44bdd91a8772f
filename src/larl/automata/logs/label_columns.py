"""Each step's label, from one column of names or from one Boolean column per proposition."""

import re
from itertools import compress
from reprlib import repr as abbreviate

from larl.automata.labels import EMPTY, normalize_label
from larl.automata.logs.cells import parse_flag, parse_label
from larl.automata.logs.columns import Column, zip_columns
from larl.automata.logs.fields import DEFAULT_NAMES, describe_missing, normalize_header
from larl.automata.logs.rows import RowSelection
from larl.errors import LarlError

# The row index that pandas and R export.
_INDEX_HEADER = re.compile(r"|index|unnamed:_\d+|__index_level_\d+__")


def find_label_columns(rows: RowSelection) -> list[int]:
    """Return the columns of the `labels` field; by default, every unassigned Boolean column."""
    if "labels" in rows.fields or "labels" in rows.schema.explicit:
        return rows.fields.get("labels", [])
    assigned = {*indices for indices in rows.fields.values()}
    ignored = {*DEFAULT_NAMES[field] for field in rows.schema.explicit}
    return [
        index
        for index, header in enumerate(map(normalize_header, rows.raw.names))
        if index not in assigned
        and header not in ignored
        and not _INDEX_HEADER.fullmatch(header)
        and _is_boolean(rows.get_column(index))
    ]


def parse_labels(rows: RowSelection) -> Column:
    indices = find_label_columns(rows)
    if not indices:
        cause = describe_missing(["labels"], rows.raw.names)
        raise rows.raw.make_error(None, f"{cause} One Boolean column per proposition also works.")
    names = [rows.raw.names[index].strip() for index in indices]
    columns = list(map(rows.get_column, indices))
    has_label_header = normalize_header(names[0]) in DEFAULT_NAMES["labels"]
    if len(columns) == 1 and (
        has_label_header or not _is_boolean(columns[0], "labels" in rows.fields)
    ):
        labels = rows.convert_column(columns[0], parse_label, names[0])
        _check_separators(rows, columns[0], EMPTY.union(*labels.values))
        return labels
    flags = [
        rows.convert_column(column, lambda cell: bool(parse_flag(cell)), name)
        for column, name in zip(columns, names, strict=True)
    ]
    return zip_columns(flags).map_values(lambda row: normalize_label(list(compress(names, row))))


def _is_boolean(column: Column, may_hold_names: bool = False) -> bool:
    """A column with `true` or `false` is Boolean, so that an invalid cell in it is reported."""
    texts = [str(cell).strip().casefold() for cell in column.values]
    if "true" in texts or "false" in texts:
        return True
    # Names such as `f` and `n` are also abbreviations of flags.
    if may_hold_names and any(len(text) == 1 and text.isalpha() for text in texts):
        return False
    try:
        return set(map(parse_flag, column.values)) - {None} != set()
    except LarlError:
        return False


def _check_separators(rows: RowSelection, cells: Column, names: frozenset[str]) -> None:
    """Reject the unquoted name `a, b` if `a` and `b` are also names."""
    lists = {
        name
        for name in names
        if len(parts := re.split(r"\s*[,;|]\s*", name)) > 1 and names.issuperset(parts)
    }
    for code, cell in enumerate(cells.values if lists else ()):
        if isinstance(cell, str) and not re.search("['\"]", cell) and lists & parse_label(cell):
            raise rows.make_error(
                cells.find_row(code),
                f"{abbreviate(cell)} could be one name or several. Join names with &.",
            )
