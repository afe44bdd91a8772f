"""Arguments that several commands take."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.errors import LarlError

TaskArgument = Annotated[
    str, Argument(metavar="TASK", help="A name from `larl tasks`, or a .toml task file.")
]
RunArgument = Annotated[Path, Argument(metavar="RUN", help="A run directory.")]
LlmBudgetOption = Annotated[int, Option(help="Re-prompts after the first query.")]
GammaOption = Annotated[float, Option(help="The discount factor.")]


def refuse_to_overwrite(out: Path | None, *inputs: str | Path) -> None:
    if out and out.exists() and any(map(out.samefile, filter(os.path.exists, inputs))):
        raise LarlError(f"--out would overwrite {out}, which is an input. Choose another name.")


def check_overwrite(out: Path | None, overwrite: bool) -> None:
    if out is not None and out.exists() and not overwrite:
        raise LarlError(f"{out} exists. Replace it with --overwrite, or choose another name.")
