"""Registers the subcommands and converts errors to exit codes."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module

import typer

from larl.cli import commands
from larl.cli.output import print_diagnostic
from larl.errors import LarlError

EXIT_BAD_INPUT = 2


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Learn a policy and a reward machine for a task that depends on history.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name.replace("_", "-"))(module.run_command)
    return app


def main() -> None:
    # Numba and Matplotlib allocate many long-lived objects, which make frequent collection slow.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="larl")
    except LarlError as error:
        print_diagnostic(f"Error: {error}")
        sys.exit(EXIT_BAD_INPUT)
