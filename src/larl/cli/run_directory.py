"""The default output directory of a run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from larl.errors import LarlError


@contextmanager
def reserve_run_directory(out: Path | None, name: str, reuse: bool) -> Iterator[Path]:
    """`out`, or the first unused of runs/NAME, runs/NAME.2, ...; with `reuse`, the last used."""
    stem = re.sub(r"[^\w-]+", "-", name)
    candidates = (Path("runs", stem if number == 1 else f"{stem}.{number}") for number in count(1))
    if out is not None or reuse:
        yield out or [Path("runs", stem), *takewhile(Path.exists, candidates)][-1]
        return
    directory = next(filter(_create_exclusively, candidates))
    try:
        yield directory
    finally:
        with suppress(OSError):
            os.removedirs(directory)  # Succeeds only if training left it empty.


def _create_exclusively(directory: Path) -> bool:
    """`mkdir` is atomic, so concurrent commands get different directories."""
    try:
        directory.mkdir(parents=True)
    except OSError as error:
        if os.path.lexists(directory):
            return False
        raise LarlError(f"Cannot create {directory}: {error.strerror}. Choose --out.") from error
    return True
