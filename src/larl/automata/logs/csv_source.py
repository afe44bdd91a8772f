"""Loads CSV text as a `RawTable` of strings, holding one chunk of the text at a time."""

import csv
import json
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import csv as arrow_csv

from larl.automata.labels import is_plain_name
from larl.automata.lines import make_line_error
from larl.automata.logs.cells import MISSING_VALUES
from larl.automata.logs.columns import Column, Indices, RawTable, select_code_dtype
from larl.automata.logs.fields import Schema, describe_missing
from larl.automata.logs.sources import encode_dictionary
from larl.errors import LarlError
from larl.events import logger

# How a file from `write_traces` starts. It has a blank for the empty label, and never `NA`.
_TRACE_FILE = re.compile(r"episode,labels,reward,terminated\n1,.*,(false|true|)\n")


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]


def load_csv(
    source: str, head: str, blocks: Iterable[str], schema: Schema, chunk_size: int = 1 << 20
) -> RawTable:
    """`head` is the file's first block of lines, and `blocks` are the rest."""
    header = _find_header(head, schema)
    rows, data, min_size = _CsvRows(header), bytearray(), chunk_size
    for block in chain(head.split("\n", header.line_number)[header.line_number :], blocks):
        data += block.encode()
        if len(data) >= min_size:
            if rows.add_chunk(data, is_last=False):
                data = bytearray()
            min_size = max(chunk_size, 2 * len(data))
    rows.add_chunk(data, is_last=True)
    pa.default_memory_pool().release_unused()
    if _TRACE_FILE.match(head):
        _quote_missing_values(source, rows.columns[1].values)
    return RawTable(
        source,
        header.names,
        rows.load_column,
        lambda row: f"line {rows.find_line(row)}",
        header_location=f"line {header.line_number}",
        decimal_mark="," if header.delimiter == ";" else ".",
    )


def _quote_missing_values(source: str, labels: list[str]) -> None:
    for name in sorted(filter(is_plain_name, MISSING_VALUES.intersection(labels))):
        labels[labels.index(name)] = json.dumps(name)
        logger.warning(
            "%s is in the format that larl writes, so %s is read as a proposition. For the empty "
            "label, leave the cell blank.",
            source,
            name,
        )


def _split_row(text: str, delimiter: str, strict: bool = False) -> list[str]:
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=strict), [])


def _find_header(head: str, schema: Schema, max_lines: int = 100) -> _Header:
    """Skip titles. The delimiter is the one that splits some line into the required names."""
    candidates = []
    for line_number, line in enumerate(head.split("\n")[:max_lines], 1):
        for delimiter in ",;\t|":
            names = [cell.strip() for cell in _split_row(line[: csv.field_size_limit()], delimiter)]
            candidates.append(_Header(line_number, delimiter, names))
            if not schema.list_missing(names):
                return candidates[-1]
    closest = min(candidates, key=lambda c: (len(schema.list_missing(c.names)), -len(c.names)))
    cause = describe_missing(schema.list_missing(closest.names), closest.names)
    raise make_line_error(closest.line_number, cause)


class _ChunkedColumn:
    """Each chunk is a dictionary and compressed codes, so an unused column costs little memory."""

    def __init__(self) -> None:
        self._dictionaries: list[pa.Array] = []
        self._codes: list[tuple[int, bytes]] = []

    def add_chunk(self, cells: pa.DictionaryArray) -> None:
        codes = np.from_dlpack(cells.indices).astype(select_code_dtype(len(cells.dictionary)))
        self._dictionaries.append(cells.dictionary)
        self._codes.append((len(codes), pa.compress(codes, "lz4", asbytes=True)))

    @cached_property
    def _merged(self) -> tuple[pa.Array, Indices]:
        return encode_dictionary(pa.chunked_array(self._dictionaries, pa.string()))

    @cached_property
    def values(self) -> list[str]:
        # Arrow reads the quotes in `1, "a"` as text, because of the space.
        return [
            cell.strip()[1:-1].replace('""', '"') if cell[:2] == ' "' and cell[-1] == '"' else cell
            for cell in self._merged[0].to_pylist()
        ]

    def decode_codes(self) -> Indices:
        """By row, an index into `values`."""
        mapping, start = self._merged[1], 0
        codes = np.empty(sum(length for length, _ in self._codes), mapping.dtype)
        for dictionary, (length, data) in zip(self._dictionaries, self._codes, strict=True):
            dtype = select_code_dtype(len(dictionary))
            chunk = np.frombuffer(pa.decompress(data, length * dtype.itemsize, "lz4"), dtype)
            codes[start : start + length] = mapping[chunk]
            mapping, start = mapping[len(dictionary) :], start + length
        return codes


class _CsvRows:
    """The rows below the header. Arrow skips ragged rows, which are padded or trimmed here."""

    def __init__(self, header: _Header) -> None:
        self._header, self._row_count = header, 0
        self.columns = [_ChunkedColumn() for _ in header.names]
        self._ragged_rows: dict[int, list[str]] = {}

    def add_chunk(self, lines: bytearray, is_last: bool) -> bool:
        """Add nothing and return False if `lines` end inside a quoted cell that may continue."""
        # Arrow accepts an unclosed quote. It shows as the loss of this final, blank row.
        sentinel = "\n" if lines and not lines.endswith(b"\n") else ""
        sentinel += self._header.delimiter * (len(self.columns) - 1) + "\n"
        table, skipped = self._parse_rows(lines + sentinel.encode())
        last_row = self._row_count + len(table) + len(skipped) - 1
        is_closed = last_row not in skipped and table.columns[-1][-1].as_py() == ""
        if not (is_closed or is_last):
            return False
        for column, cells in zip(
            self.columns, table[: len(table) - is_closed].columns, strict=True
        ):
            for chunk in cells.chunks:
                column.add_chunk(chunk)
        for row, text in skipped.items():
            self._ragged_rows[row] = self._split_ragged_row(row, text)
        if not is_closed:
            raise self._make_error(last_row, "Not valid CSV: a quote is never closed.")
        self._row_count = last_row
        return True

    def _split_ragged_row(self, row: int, text: str) -> list[str]:
        delimiter, width = self._header.delimiter, len(self.columns)
        try:
            cells = _split_row(text, delimiter, strict=True)
        except csv.Error as error:
            raise self._make_error(row, f"Not valid CSV ({error}). Check its quotes.") from None
        if any(map(str.strip, cells[width:])):
            raise self._make_error(
                row,
                f"The row has {len(cells)} cells but the header has {width}. "
                f"Join names with &, and quote a cell that holds {delimiter!r}.",
            )
        return (cells + [""] * width)[:width]

    def _parse_rows(self, data: bytearray) -> tuple[pa.Table, dict[int, str]]:
        skipped: dict[int, str] = {}

        def skip_row(row: Any) -> str:
            skipped[self._row_count + row.number - 1] = row.text
            return "skip"

        keys = list(map(str, range(len(self._header.names))))
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(data),
                # With threads, Arrow does not number the rows that it skips.
                arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 22),
                arrow_csv.ParseOptions(
                    delimiter=self._header.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=skip_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.dictionary(pa.int32(), pa.string()))
                ),
            ), skipped
        except pa.ArrowInvalid as error:
            raise LarlError(
                "Not valid CSV: a quote is never closed, or a row exceeds 4 MiB."
            ) from error

    def load_column(self, index: int) -> Column:
        values, codes = self.columns[index].values, self.columns[index].decode_codes()
        if not self._ragged_rows:
            return Column(values, codes)
        ragged = Column.from_cells([cells[index] for cells in self._ragged_rows.values()])
        positions = np.array(list(self._ragged_rows)) - np.arange(len(ragged.codes))
        dtype = select_code_dtype(len(values) + len(ragged.values))
        codes = np.insert(codes.astype(dtype), positions, ragged.codes.astype(dtype) + len(values))
        return Column(values + ragged.values, codes)

    def find_line(self, row: int) -> int:
        """Return the line on which `row` starts, given that a quoted cell may span lines."""
        columns = map(self.load_column, range(len(self._header.names)))
        counts = (c.map_values(lambda cell: cell.count("\n")).to_array()[:row] for c in columns)
        return self._header.line_number + 1 + row + sum(int(count.sum()) for count in counts)

    def _make_error(self, row: int, cause: str) -> LarlError:
        return make_line_error(self.find_line(row), cause)
