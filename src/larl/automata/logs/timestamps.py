"""Conversion of timestamp cells to seconds."""

import re
from datetime import UTC, date, datetime, time, timedelta
from reprlib import repr as abbreviate

lazy from dateutil import parser as date_parser

from larl.automata.logs.cells import parse_number
from larl.errors import LarlError

_DATE = re.compile(r"\d[-/.]\d{1,2}[-/.]\d|[A-Za-z]{3}")
_YEAR_LAST = re.compile(r"\s*\d{1,2}[-/.]\d{1,2}[-/.]\d")


def has_date(cell: object) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.search(cell)))


def has_ambiguous_date(cell: object) -> bool:
    """Return whether `cell` starts with a day and a month, in either order."""
    return isinstance(cell, str) and bool(_YEAR_LAST.match(cell))


def parse_timestamp(cell: object, day_first: bool = False) -> float:
    """Accepts a number, a date, a time of day or a duration. The default time zone is UTC."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    text = cell.isoformat() if isinstance(cell, date | time) else cell
    if not (isinstance(text, str) and (":" in text or has_date(text))):
        return parse_number(text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        try:
            day_first = day_first and has_ambiguous_date(text)
            moment = date_parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first)
        except ValueError, ArithmeticError:
            raise LarlError(
                f"Expected a number or a time such as 2024-01-31 09:30:00, not {abbreviate(cell)}."
            ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
