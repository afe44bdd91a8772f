"""Format detection, and dispatch to each format's reader."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from io import StringIO
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from larl.automata.dfa import Dfa
from larl.automata.formats import abbadingo, text_machines
from larl.automata.formats.json_text import describe_json_error, iter_json_lines, parse_json
from larl.automata.formats.jsonl_traces import read_json_list, read_jsonl
from larl.automata.formats.similar_names import warn_of_similar_propositions
from larl.automata.lines import LineError, iter_blocks, make_line_error, split_lines
from larl.automata.logs.columns import RawTable
from larl.automata.logs.csv_source import load_csv
from larl.automata.logs.fields import TRACE_FIELDS, ColumnMapping, Schema
from larl.automata.logs.sources import is_data_frame, load_data_frame, load_parquet, load_records
from larl.automata.logs.step_table import StepTable
from larl.automata.machine import RewardMachine
from larl.automata.sample import Sample
from larl.automata.trace import Trace
from larl.errors import LarlError, check_limit
from larl.limits import MAX_DOCUMENT_CHARACTERS
from larl.storage import is_directory, open_text


class DataFrame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


type TableSource = str | PathLike[str] | DataFrame
type SampleSource = TableSource | Sample | Trace | Iterable[Trace]
type _Content = Dfa | RewardMachine | Sample | RawTable

_EPISODE_LINE = re.compile(r'\{.*?"(labels|rewards)"\s*:')
_SUPPORTED_FORMATS = (
    "larl reads automata as JSON or reward-machine text, "
    "and traces as JSON Lines, CSV, Parquet or Abbadingo."
)


def read_file(path: str | PathLike[str]) -> Dfa | RewardMachine | list[Trace]:
    """Read a DFA, a reward machine or traces."""
    content = read_content(path)
    return list(content.iter_traces()) if isinstance(content, Sample) else content


def read_content(
    path: str | PathLike[str], columns: ColumnMapping | None = None
) -> Dfa | RewardMachine | Sample:
    """`read_file`, but with traces as one `Sample`."""
    schema = Schema(columns, TRACE_FIELDS)
    content = _read_path(path, schema)
    if isinstance(content, RawTable):
        content = StepTable(content, schema).to_sample()
    elif columns:
        raise _make_table_error(path)
    if isinstance(content, Sample):
        warn_of_similar_propositions(content.alphabet)
    return content


def read_sample(source: SampleSource, columns: ColumnMapping | None = None) -> Sample:
    """Convert a trace file, a run directory, a DataFrame or `Trace` objects to a `Sample`."""
    if isinstance(source, str | PathLike):
        content = read_content(
            Path(source, "traces.jsonl") if is_directory(source) else source, columns
        )
        if not isinstance(content, Sample):
            raise LarlError(f"{source} holds an automaton, not traces. {_SUPPORTED_FORMATS}")
        return content
    traces: Any = source
    if columns or is_data_frame(source):
        sample = read_step_table(traces, columns).to_sample()
        warn_of_similar_propositions(sample.alphabet)
        return sample
    if isinstance(source, Sample):
        return source
    return Sample.from_traces([source] if isinstance(source, Trace) else traces)


def read_step_table(
    source: TableSource,
    columns: ColumnMapping | None = None,
    required: Collection[str] = TRACE_FIELDS,
) -> StepTable:
    """Read a log with one row per step, which has `episode` and the `required` fields."""
    schema = Schema(columns, dict.fromkeys(["episode", *required]))
    if is_data_frame(source):
        return StepTable(load_data_frame(source), schema)
    if isinstance(source, str | PathLike) and isinstance(
        raw := _read_path(source, schema), RawTable
    ):
        return StepTable(raw, schema)
    raise _make_table_error(source)


def _make_table_error(source: object) -> LarlError:
    return LarlError(
        f"{source!s:.200} has no columns. Give a DataFrame, or a CSV, Parquet or JSON Lines file, "
        "with one row per step."
    )


def _read_path(path: str | PathLike[str], schema: Schema) -> _Content:
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        return load_parquet(path)
    if suffix in (".dot", ".svg", ".png", ".xls", ".xlsx", ".ods"):
        raise LarlError(f"{path}: A {suffix} file cannot be read. {_SUPPORTED_FORMATS}")
    with open_text(path, is_gzip=name.endswith(".gz")) as file:
        try:
            return _read_blocks(str(path), iter_blocks(file), suffix, schema)
        except LarlError as error:
            separator = "," if isinstance(error, LineError) else ":"
            raise LarlError(f"{path}{separator} {error}") from None


def _read_blocks(source: str, rest: Iterator[str], suffix: str, schema: Schema) -> _Content:
    head = next(rest, "")
    if suffix in (".csv", ".tsv"):
        return load_csv(source, head, rest, schema)
    blocks = chain([head], rest)
    first = next((x.strip() for x in head.split("\n") if x.strip()[:1] not in ("", "#")), "")
    if _is_step_line(first, schema):
        records = dict(iter_json_lines(split_lines(blocks)))
        lines = list(records)
        return load_records(source, list(records.values()), lambda row: f"line {lines[row]}")
    # A run that finished no episode writes an empty JSON Lines file.
    if _EPISODE_LINE.match(first) or (suffix in (".jsonl", ".ndjson") and first[:1] != "["):
        return read_jsonl(split_lines(blocks))
    if not first:
        raise LarlError(f"The file is empty. {_SUPPORTED_FORMATS}")
    if first[0] in "{[" or suffix == ".json":
        return _read_document(source, _join_blocks(blocks), schema)
    if abbadingo.HEADER.fullmatch(first):
        return abbadingo.read_abbadingo(split_lines(blocks))
    if text_machines.INITIAL.fullmatch(first) or "RewardFunction" in head:
        return RewardMachine.from_graph(text_machines.parse_machine(_join_blocks(blocks)))
    if "episode" in head.casefold() or schema.explicit:
        return load_csv(source, head, rest, schema)
    raise LarlError(
        f"The format is unknown; the file starts with {first[:40]!r}. {_SUPPORTED_FORMATS}"
    )


def _is_step_line(line: str, schema: Schema) -> bool:
    try:
        return line[:1] == "{" and _is_step(parse_json(line), schema)
    except ValueError:
        return False


def _is_step(data: object, schema: Schema) -> bool:
    """A step has a required field as a scalar, and no list of rewards as an episode has."""
    if not isinstance(data, dict) or "edges" in data or isinstance(data.get("rewards"), list):
        return False
    scalars = [key for key, value in data.items() if not isinstance(value, list)]
    return bool(schema.explicit) or len(schema.list_missing(scalars)) < len(schema.required)


def _join_blocks(blocks: Iterable[str]) -> str:
    text, remedy = StringIO(), "Save traces as JSON Lines, one episode per line."
    for block in blocks:
        length = text.tell() + len(block)
        check_limit(length, MAX_DOCUMENT_CHARACTERS, "The document", "characters", remedy)
        text.write(block)
    return text.getvalue()


def _read_document(source: str, text: str, schema: Schema) -> _Content:
    try:
        data = parse_json(text)
    except json.JSONDecodeError as error:
        cause = f"{describe_json_error(error)} Check its commas and quotes."
        raise make_line_error(error.lineno, cause) from None
    if not isinstance(data, list | dict):
        raise LarlError(f"The file holds a single value. {_SUPPORTED_FORMATS}")
    if isinstance(data, list) and data and _is_step(data[0], schema):
        return load_records(source, data, lambda row: f"item {row + 1}")
    if isinstance(data, list) or "rewards" in data:
        return read_json_list(data if isinstance(data, list) else [data])
    kind = data.get("kind", Dfa.kind if "accepting" in data else RewardMachine.kind)
    if kind not in (Dfa.kind, RewardMachine.kind):
        raise LarlError(f'"kind" is "{Dfa.kind}" or "{RewardMachine.kind}", not {kind!r:.40}.')
    return Dfa.from_json(data) if kind == Dfa.kind else RewardMachine.from_json(data)
