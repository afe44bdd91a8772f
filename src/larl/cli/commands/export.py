"""`larl export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.cli.arguments import RunArgument, check_overwrite
from larl.cli.output import JsonFlag, print_json, print_text, show_progress
lazy from larl.training.loading import load_run


def run_command(
    directory: RunArgument,
    file: Annotated[Path, Argument(help="A .csv or .parquet file.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a run's transitions in the columns that train-offline reads."""
    check_overwrite(file, overwrite)
    with show_progress("Stages", 2) as update_progress:
        run = load_run(directory)
        update_progress(1)
        row_count = len(run.export_transitions(file))
    if as_json:
        print_json({"rows": row_count, "out": str(file)})
    else:
        print_text(f"Wrote {row_count:,} rows to {file}")
