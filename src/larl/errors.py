"""The exception raised on invalid input."""

from importlib import import_module
from types import ModuleType


class LarlError(ValueError):
    """Base of every error caused by input. The message names the cause and the remedy."""


def check_limit(count: int, limit: int, subject: str, unit: str, remedy: str) -> None:
    """Raise a `LarlError` if `count` exceeds `limit`."""
    if count > limit:
        raise LarlError(f"{subject} exceeds the limit of {limit:,} {unit}. {remedy}")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import a module from an optional extra, or raise an error with the install command."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise LarlError(
            f"This needs larl's '{extra}' extra ({error}). "
            f'In a clone of larl, run: pip install ".[{extra}]"'
        ) from error
