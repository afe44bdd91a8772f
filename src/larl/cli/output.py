"""What commands print. Results go to standard output, progress and errors to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
lazy from rich import progress
lazy from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]

# Names, sentences and model replies can contain these, and a terminal would interpret them.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _escape_controls(text: object) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_text(text: object = "") -> None:
    sys.stdout.write(_escape_controls(text) + "\n")
    sys.stdout.flush()


def print_diagnostic(text: object) -> None:
    sys.stderr.write(_escape_controls(text) + "\n")


def format_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False)


def print_json(data: Any) -> None:
    print_text(format_json(data))


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. Yields a function that takes the completed count."""
    if not sys.stderr.isatty():
        yield lambda completed: None
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(_escape_controls(description), total=total)
        yield lambda completed: bar.update(task, completed=completed)
