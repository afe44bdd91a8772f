"""Helpers for formatting messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def format_count(count: int, noun: str) -> str:
    """Return `1 state` or `2 states`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest_name(typed: str, names: Iterable[str]) -> str:
    """Return " Did you mean NAME?" for the closest of `names`, or an empty string."""
    close = get_close_matches(typed, list(names), n=1)
    return f" Did you mean {close[0]}?" if close else ""
