"""`larl prompts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from larl.cli.output import JsonFlag, print_json, print_text
lazy from larl.advice.prompts import TEMPLATE_DIRECTORY
lazy from larl.storage import read_text, write_atomically


def run_command(
    directory: Annotated[Path, Argument(help="The destination. Existing files are kept.")],
    as_json: JsonFlag = False,
) -> None:
    """Copy the prompt templates to a directory, to edit and pass as --templates."""
    names = sorted(path.name for path in TEMPLATE_DIRECTORY.iterdir())
    missing = [name for name in names if not (directory / name).exists()]
    for name in missing:
        write_atomically(directory / name, read_text(TEMPLATE_DIRECTORY / name))
    if as_json:
        print_json({"folder": str(directory), "written": missing})
    else:
        print_text(f"Wrote {len(missing)} templates. Edit them, and pass --templates {directory}")
