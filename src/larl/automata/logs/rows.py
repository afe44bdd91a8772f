"""A selection of a table's rows, whose errors name the row of the source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from larl.automata.logs.cells import is_missing
from larl.automata.logs.columns import ALL_ROWS, Column, RawTable, Rows, zip_columns
from larl.automata.logs.fields import Schema, describe_missing
from larl.errors import LarlError


@dataclass(frozen=True)
class RowSelection:
    """Row i is row `source_rows[i]` of `raw`. `fields` holds each field's column indices."""

    raw: RawTable
    schema: Schema
    fields: dict[str, list[int]]
    source_rows: Rows

    @classmethod
    def from_table(cls, raw: RawTable, schema: Schema) -> RowSelection:
        """Select every row that is not blank."""
        try:
            fields = schema.assign_columns(raw.names)
        except LarlError as error:
            raise raw.make_error(None, error) from None
        first = raw.load_column(fields["episode"][0])
        is_blank = first.map_values(is_missing).to_array(np.bool_)
        blank_rows = np.flatnonzero(is_blank)
        for index in range(len(raw.names) if len(blank_rows) else 0):
            cells = raw.load_column(index).select_rows(blank_rows)
            is_blank[blank_rows] &= cells.map_values(is_missing).to_array(np.bool_)
        rows = np.flatnonzero(~is_blank).astype(np.int32) if is_blank.any() else ALL_ROWS
        return cls(raw, schema, fields, rows)

    def reorder_rows(self, order: Rows) -> RowSelection:
        rows = self.source_rows
        return replace(self, source_rows=order if isinstance(rows, slice) else rows[order])

    def get_source_row(self, row: int) -> int:
        return int(row if isinstance(self.source_rows, slice) else self.source_rows[row])

    def get_column(self, index: int) -> Column:
        return self.raw.load_column(index).select_rows(self.source_rows)

    def get_field(self, field: str) -> Column:
        if field not in self.fields:
            raise self.raw.make_error(None, describe_missing([field], self.raw.names))
        columns = list(map(self.get_column, self.fields[field]))
        return columns[0] if len(columns) == 1 else zip_columns(columns)

    def convert_column(self, column: Column, convert: Callable[[Any], Any], name: str) -> Column:
        results: list[Any] = []
        try:
            results.extend(map(convert, column.values))
        except LarlError as error:
            row = column.find_row(len(results))
            raise self.make_error(row, f"In the column {name!r}: {error}") from None
        return column.replace_values(results)

    def make_error(self, row: int, cause: str) -> LarlError:
        return self.raw.make_error(self.get_source_row(row), cause)
