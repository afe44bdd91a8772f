"""Prints a notice while Numba compiles, which it does once per installation."""

from contextlib import AbstractContextManager

lazy from numba.core import event

from larl.cli.output import print_diagnostic

NOTICE = "Compiling larl's kernels for this machine. It takes some seconds, the first time only."


def explain_compilation() -> AbstractContextManager[object]:
    class Listener(event.Listener):
        has_printed = False

        def on_start(self, event: object) -> None:
            if not self.has_printed:
                self.has_printed = True
                print_diagnostic(NOTICE)

        def on_end(self, event: object) -> None:
            pass

    # Numba emits this event only on a cache miss.
    return event.install_listener("numba:compile", Listener())
