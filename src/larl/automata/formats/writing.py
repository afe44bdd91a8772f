"""Writes traces and automata in the format that the path's suffix selects."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from larl.automata.formats import drawing
from larl.automata.formats.csv_traces import format_csv
from larl.automata.formats.json_automata import encode_graph
from larl.automata.formats.json_text import dump_json
from larl.automata.formats.jsonl_traces import format_jsonl
from larl.automata.formats.text_machines import Dialect, format_machine
from larl.automata.graph import MACHINE_KIND, TransitionGraph
from larl.automata.sample import validate_traces
from larl.automata.trace import Trace
from larl.errors import LarlError
from larl.storage import write_atomically


def write_automaton(
    path: str | PathLike[str], automaton: TransitionGraph, dialect: Dialect = "icarte"
) -> None:
    data: str | bytes
    match Path(path).suffix.lower():
        case ".json":
            data = _format_json(automaton)
        case ".txt" if automaton.kind == MACHINE_KIND:
            data = format_machine(automaton, dialect)
        case ".dot":
            data = drawing.format_dot(automaton)
        case ".svg":
            data = drawing.render_svg(automaton)
        case ".png":
            data = drawing.render_image(automaton, "png")
        case _:
            raise LarlError(
                f"{path} has an unsupported suffix. Use .json, .dot, .svg or .png, "
                "or .txt for a reward machine."
            )
    write_atomically(path, data)


def _format_json(automaton: TransitionGraph) -> str:
    """One edge per line, for readable diffs."""
    data = encode_graph(automaton)
    edges = ",".join(f"\n    {dump_json(edge)}" for edge in data.pop("edges"))
    fields = "".join(f'  "{key}": {dump_json(value)},\n' for key, value in data.items())
    return f'{{\n{fields}  "edges": [{edges}\n  ]\n}}\n'


def write_traces(path: str | PathLike[str], traces: Iterable[Trace]) -> None:
    """Write a `.jsonl` or `.csv` file."""
    format_traces = {".jsonl": format_jsonl, ".csv": format_csv}.get(Path(path).suffix.lower())
    if format_traces is None:
        raise LarlError(f"{path} has an unsupported suffix. Use .jsonl or .csv for traces.")
    write_atomically(path, format_traces(validate_traces(traces)))
