"""An exclusive lock on a run directory, which the operating system releases if its owner dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

lazy from filelock import FileLock, Timeout

from larl.errors import LarlError


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Creates the directory if needed, and removes it again if nothing was written to it."""
    ancestors = [path, *path.parents]
    missing = list(takewhile(lambda ancestor: not os.path.lexists(ancestor), ancestors))
    if not (nearest := ancestors[len(missing)]).is_dir():
        raise LarlError(f"{nearest} is a file. Choose another directory for the run.")
    lock = FileLock(path / ".larl.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise LarlError(
            f"Another run is writing to {path}. Wait until it stops, or choose another directory."
        ) from None
    except OSError as error:
        raise LarlError(
            f"Cannot write to {path}: {error.strerror}. Choose another directory for the run."
        ) from error
    try:
        yield
    finally:
        # `filelock` rejects a lock on an unlinked file, so unlinking before release has no race.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            for directory in missing:
                directory.rmdir()
