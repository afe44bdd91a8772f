"""`larl reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from larl.cli import sweeps
from larl.cli.output import JsonFlag, format_json, print_text
lazy from larl.experiments.reproduction import CAVEAT, reproduce


def run_command(
    out: sweeps.OutputOption = Path("runs/reproduce"),
    runs: Annotated[int, Option("--runs", "--seeds", help="Seeds for each curve.")] = 5,
    window: Annotated[int, Option(help="Episodes in the rolling mean.")] = 10,
    steps: Annotated[int, Option(help="The length of each run.")] = 50_000,
    beside: Annotated[
        list[str] | None, Option(help="Add this method to the tables.", metavar="METHOD")
    ] = None,
    workers: sweeps.WorkersOption = None,
    scheduler: sweeps.SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Redraw the paper's figures and test its claims."""
    with sweeps.show_sweep_progress() as update_progress:
        result = reproduce(
            out,
            runs=runs,
            window=window,
            steps=steps,
            beside=beside,
            workers=workers,
            scheduler=scheduler,
            on_progress=update_progress,
        )
    print_text(format_json(result.to_json()) if as_json else f"{result}\n\n{CAVEAT}")
    sweeps.print_sweep_diagnostics(result.comparison)
