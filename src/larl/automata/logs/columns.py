"""Dictionary-encoded columns, and the table that every source is loaded into."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from larl.errors import LarlError

type Indices = NDArray[np.integer[Any]]
type Rows = Indices | slice
"""A slice selects all rows, in order, without an array of their indices."""

ALL_ROWS = slice(None)

_KEY_FUNCTIONS: dict[type, Callable[[Any], Hashable]] = {
    list: tuple,
    set: frozenset,
    np.ndarray: lambda array: (array.shape, *array.ravel().tolist()),
}


def _make_key(cell: Any) -> Any:
    function = _KEY_FUNCTIONS.get(type(cell))
    return (type(cell), function(cell) if function else cell)


def select_code_dtype(value_count: int) -> np.dtype[Any]:
    """The narrowest signed type that holds each code, so that most columns take 1 byte a row."""
    return np.min_scalar_type(-1 - value_count)


def find_first_rows(codes: Indices, value_count: int, chunk_size: int = 1 << 18) -> Indices:
    """Return the first row with each code, or `len(codes)` for an unused code."""
    first_rows = np.full(value_count, len(codes), np.int32)
    for start in range(0, len(codes), chunk_size):
        chunk = codes[start : start + chunk_size]
        np.minimum.at(first_rows, chunk, np.arange(start, start + len(chunk), dtype=np.int32))
        if first_rows.max() < len(codes):
            break
    return first_rows


@dataclass(frozen=True)
class Column:
    """Row i holds `values[codes[i]]`, so that a repeated cell is converted only once."""

    values: list[Any]
    codes: Indices

    @classmethod
    def from_cells(cls, cells: list[Any]) -> Column:
        """Equal cells share a code, unless some cell is a dict or a nested list."""
        index: dict[Hashable, int] = {}
        has_containers = not _KEY_FUNCTIONS.keys().isdisjoint(map(type, cells))
        try:
            keys = map(_make_key, cells) if has_containers else cells
            codes = np.fromiter((index.setdefault(key, len(index)) for key in keys), np.int32)
        except TypeError:
            return cls(cells, np.arange(len(cells), dtype=np.int32))
        values = [cells[row] for row in find_first_rows(codes, len(index)).tolist()]
        return cls(values, codes.astype(select_code_dtype(len(values))))

    def select_rows(self, rows: Rows) -> Column:
        """Return `rows`, with only the values that they use, in order of first occurrence."""
        codes = self.codes[rows]
        first_rows = find_first_rows(codes, len(self.values))
        used = np.argsort(first_rows)[: np.count_nonzero(first_rows < len(codes))]
        if np.array_equal(used, np.arange(len(used))):
            return Column(self.values[: len(used)], codes)
        new_codes = np.zeros(len(self.values), select_code_dtype(len(used)))
        new_codes[used] = np.arange(len(used))
        return Column([self.values[code] for code in used.tolist()], new_codes[codes])

    def map_values(self, function: Callable[[Any], Any]) -> Column:
        """Apply `function` to each value, and merge equal results."""
        return self.replace_values(list(map(function, self.values)))

    def replace_values(self, values: list[Any]) -> Column:
        """Replace `self.values`, and merge those that are now equal."""
        merged = Column.from_cells(values)
        if len(merged.values) == len(values):
            return Column(values, self.codes)
        return Column(merged.values, merged.codes[self.codes])

    def find_row(self, code: int) -> int:
        """Return the first row that holds `values[code]`."""
        return int(np.argmax(self.codes == code))

    def to_array(self, dtype: DTypeLike | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype)[self.codes]


def zip_columns(columns: Sequence[Column]) -> Column:
    """Return the column of row tuples, in order of first occurrence."""
    keys, key_count = np.zeros(len(columns[0].codes), np.int64), 1
    for column in columns:
        if math.log2(max(key_count * len(column.values), 1)) > 62:
            distinct, keys = np.unique(keys, return_inverse=True)
            key_count = len(distinct)
        keys = keys * len(column.values) + column.codes
        key_count *= len(column.values)
    _, rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    cells = ([column.values[code] for code in column.codes[rows].tolist()] for column in columns)
    return Column(list(zip(*cells, strict=True)), codes).select_rows(ALL_ROWS)


@dataclass(frozen=True)
class RawTable:
    """A source's cells, unconverted. Columns are loaded on demand, by index into `names`."""

    source: str
    names: list[str]
    load_column: Callable[[int], Column]
    describe_row: Callable[[int], str]
    header_location: str = ""
    decimal_mark: str = "."

    def make_error(self, row: int | None, cause: str | LarlError) -> LarlError:
        """Return an error located at `row`, or at the header if `row` is None."""
        location = self.header_location if row is None else self.describe_row(int(row))
        return LarlError(f"{self.source}{', ' if location else ''}{location}: {cause}")
