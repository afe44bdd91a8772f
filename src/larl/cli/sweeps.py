"""Options and output shared by the commands that run sweeps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from larl.cli.compiling import explain_compilation
from larl.cli.output import print_diagnostic, show_progress
lazy from larl.experiments import Comparison

OutputOption = Annotated[Path, Option(help="Runs stored here are not repeated.", metavar="DIR")]
WorkersOption = Annotated[int | None, Option(help="Local processes. By default, one per core.")]
SchedulerOption = Annotated[
    str | None, Option(help="Run on this Dask scheduler's workers.", metavar="ADDRESS")
]


@contextmanager
def show_sweep_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a line for each tenth of the runs in a log."""
    update_bar: Callable[[int], None] | None = None
    with explain_compilation(), ExitStack() as stack:

        def update_progress(completed: int, total: int) -> None:
            nonlocal update_bar
            if not sys.stderr.isatty() and (update_bar is None or 10 * completed % total < 10):
                print_diagnostic(f"{completed} of {total} runs done")
            update_bar = update_bar or stack.enter_context(show_progress("Runs", total))
            update_bar(completed)

        try:
            yield update_progress
        except KeyboardInterrupt:
            print_diagnostic("Interrupted. Finished runs are kept: repeat the command to resume.")
            raise


def print_sweep_diagnostics(comparison: Comparison, max_failures: int = 5) -> None:
    if failures := comparison.failures:
        header = f"\nFailed runs: {len(failures)}. They count as unsolved; a repeat retries them."
        print_diagnostic("\n  ".join([header, *failures[:max_failures]]))
    if any(group.finished and not group.has_threshold for group in comparison.groups):
        print_diagnostic("\nWith no exact model, --target sets the return that counts as solved.")
    reused = f" Finished runs reused: {comparison.reused}." if comparison.reused else ""
    print_diagnostic(f"\nTables and figures are in {comparison.folder}.{reused}")
