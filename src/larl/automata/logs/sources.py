"""Loads DataFrames, Parquet files and JSON records as a `RawTable`."""

from collections.abc import Callable
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pyarrow as pa
lazy from pyarrow import compute, parquet

from larl.automata.logs.columns import Column, Indices, RawTable, find_first_rows, select_code_dtype
from larl.automata.sample import check_step_count
from larl.errors import LarlError, check_limit
from larl.limits import MAX_UNPACKED_BYTES
from larl.storage import report_read_errors


def convert_arrow_column(cells: pa.ChunkedArray) -> Column:
    column = _convert_cells(cells)
    pa.default_memory_pool().release_unused()
    return column


def _convert_cells(cells: pa.ChunkedArray) -> Column:
    if pa.types.is_timestamp(cells.type):  # Python's datetime has no nanoseconds.
        cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    elif pa.types.is_duration(cells.type):
        cells = cells.cast(pa.duration("us"), safe=False)
    elif pa.types.is_dictionary(cells.type) and cells.null_count:
        cells = cells.cast(cells.type.value_type)
    try:
        if not pa.types.is_nested(cells.type):
            values, codes = encode_dictionary(cells)
            return Column(values.to_pylist(), codes)
        if (keys := _join_lists(cells)) is not None:
            values, codes = encode_dictionary(keys)
            return Column(cells.take(find_first_rows(codes, len(values))).to_pylist(), codes)
    except pa.ArrowNotImplementedError:
        pass  # Arrow has no hash kernel for this type.
    return Column.from_cells(cells.to_pylist())


def encode_dictionary(cells: pa.ChunkedArray) -> tuple[pa.Array, Indices]:
    encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
    # Unlike `to_numpy`, DLPack does not import pandas. The copy lets Arrow release its memory.
    dtype = select_code_dtype(len(encoded.dictionary))
    return encoded.dictionary, np.from_dlpack(encoded.indices).astype(dtype)


def _join_lists(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Arrow does not hash lists. Return a string key for each list of strings or integers."""
    item_type = getattr(cells.type, "value_type", pa.null())
    if not (pa.types.is_integer(item_type) or item_type in (pa.string(), pa.large_string())):
        return None
    if compute.list_flatten(cells).null_count:
        return None
    separator = pa.scalar("\0", pa.large_string())
    items = compute.binary_join(cells.cast(pa.large_list(pa.large_string())), separator)
    lengths = compute.list_value_length(cells).cast(pa.large_string())
    return compute.binary_join_element_wise(lengths, items, separator)


def is_data_frame(source: object) -> bool:
    return hasattr(type(source), "columns")


def load_data_frame(source: Any) -> RawTable:
    """Load a pandas, Polars or Arrow table, or any other that Narwhals supports."""
    try:
        if nw.dependencies.is_pandas_like_dataframe(source):
            levels = [name for name in source.index.names if name not in (None, *source.columns)]
            source = source.reset_index(levels) if levels else source
        frame = nw.from_native(source)
    except (TypeError, ValueError) as error:
        raise LarlError(f"Cannot read the DataFrame: {error!s:.200}") from error
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    check_step_count(len(frame))

    def load_column(index: int) -> Column:
        series = frame.get_column(frame.columns[index])
        native = series.to_native()
        # NumPy's kind "O" covers pandas' object, string and categorical columns.
        if series.dtype != nw.Object and getattr(getattr(native, "dtype", None), "kind", "") != "O":
            return convert_arrow_column(pa.chunked_array([series.to_arrow()]))
        # An object column may mix strings, sets and NaN, which no Arrow type holds.
        cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return Column.from_cells([None if is_null else cell for cell, is_null in cells])

    names = list(map(str, frame.columns))
    return RawTable("The DataFrame", names, cache(load_column), _describe_position)


def load_parquet(path: str | PathLike[str]) -> RawTable:
    # An open file, because Arrow would interpret a path such as s3://... as a URI.
    with report_read_errors(path) as file, pa.OSFile(str(file)) as stream:
        try:
            reader = parquet.ParquetFile(stream)
            check_step_count(reader.metadata.num_rows)
            groups = map(reader.metadata.row_group, range(reader.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            check_limit(size, MAX_UNPACKED_BYTES, str(path), "uncompressed bytes", "Split it.")
            table = reader.read()
            table.validate(full=True)
            names = table.column_names
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise LarlError(f"{path} is not a valid Parquet file ({error!s:.200}).") from error
    columns = dict(enumerate(table.columns))
    load_column = cache(lambda index: convert_arrow_column(columns.pop(index)))
    return RawTable(str(path), names, load_column, _describe_position)


def load_records(source: str, records: list[Any], describe_row: Callable[[int], str]) -> RawTable:
    """Load JSON objects, one per step. A key that a record omits is a null cell."""
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise LarlError(f"{describe_row(row)} is {record!r:.40}, not an object with one step.")
    names = list(dict.fromkeys(key for record in records for key in record))
    load_column = cache(lambda index: Column.from_cells([r.get(names[index]) for r in records]))
    return RawTable(source, names, load_column, describe_row)


def _describe_position(row: int) -> str:
    return f"row {row} (from 0)"
