"""Graceful shutdown of training on SIGINT and SIGTERM."""

import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from larl.cli.output import print_diagnostic
from larl.errors import LarlError
lazy from larl.training.run import Run

EXIT_INTERRUPTED = 130


@contextmanager
def handle_interrupts(grace_seconds: float = 2.0) -> Iterator[Callable[[], None]]:
    """Defer a signal to the next call of the yielded function, and print where the run is saved.

    An asynchronous exception can be suppressed by a destructor or interrupt a save. It is raised
    only on a second signal, or after `grace_seconds`.
    """
    is_requested = False
    timer = threading.Timer(grace_seconds, os.kill, (os.getpid(), signal.SIGTERM))

    def raise_if_requested() -> None:
        if is_requested:
            timer.cancel()
            raise KeyboardInterrupt

    def handle_signal(number: int, frame: object) -> None:
        nonlocal is_requested
        raise_if_requested()
        is_requested = True
        timer.start()

    # A shell's background job starts with SIGINT ignored, and must keep that disposition.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    previous_handlers = {number: signal.signal(number, handle_signal) for number in numbers}
    try:
        yield raise_if_requested
    except BaseException as error:
        run = getattr(error, "run", None)
        if isinstance(run, Run) and run.folder is not None:
            print_diagnostic(f"Stopped at step {run.steps:,}. The run is saved in {run.folder}.")
            if not isinstance(error, LarlError):
                directory = shlex.quote(str(run.folder))
                print_diagnostic(f"To continue, repeat the command with --resume --out {directory}")
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(EXIT_INTERRUPTED) from None
        raise
    finally:
        timer.cancel()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
