"""`larl show`: print a file, or convert it."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from larl.cli.arguments import refuse_to_overwrite
from larl.cli.output import JsonFlag, format_json, print_text
lazy from larl.automata import Sample, check_output_path, parse_column_options, write_traces
lazy from larl.automata.formats.summary import format_summary, summarize_sample
lazy from larl.automata.formats.writing import write_automaton
lazy from larl.automata.reading import read_content
lazy from larl.storage import is_directory

_OUT = (
    "Also write it here. The suffix selects the format: .json, .txt, .dot, .svg or .png for an "
    "automaton, .jsonl or .csv for traces."
)
_DIALECT = "The dialect of a .txt output; icarte lists terminal states."
_COLUMN = "The log's own name for a column, such as episode=run_id. Repeatable."


def run_command(
    file: Annotated[Path, Argument(help="A DFA, a reward machine, traces, or a run directory.")],
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    dialect: Annotated[Literal["icarte", "advisorl"], Option(help=_DIALECT)] = "icarte",
    column: Annotated[list[str] | None, Option(metavar="FIELD=NAME", help=_COLUMN)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print an automaton or a summary of traces, and convert between formats."""
    source = file / "machine.json" if is_directory(file) else file
    content = read_content(source, parse_column_options(column))
    refuse_to_overwrite(out, source)
    if out:
        check_output_path(out, type(content))
    if isinstance(content, Sample):
        if out:
            write_traces(out, content.iter_traces())
        print_text(format_json(summarize_sample(content)) if as_json else format_summary(content))
    else:
        if out:
            write_automaton(out, content, dialect)
        print_text(format_json(content.to_json()) if as_json else content)
    if out and not as_json:
        print_text(f"Wrote {out}")
