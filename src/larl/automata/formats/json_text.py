"""JSON parsing and serialization, shared by the JSON-based formats."""

import json
from collections.abc import Iterable, Iterator
from reprlib import repr as abbreviate
from typing import Any

from larl.automata.lines import make_line_error
from larl.errors import LarlError

FORMAT_VERSION = 1


def parse_json(text: str) -> Any:
    """`json.loads`, with a `LarlError` for excessive nesting and overlong integers."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise LarlError("The JSON is nested too deeply. larl's files have three levels.") from None
    except ValueError:
        raise LarlError("A number has thousands of digits. Write it as a float.") from None


def parse_json_line(line_number: int, line: str) -> Any:
    try:
        return parse_json(line)
    except json.JSONDecodeError as error:
        cause = f"{describe_json_error(error)} Write one whole episode, or one step, per line."
        raise make_line_error(line_number, cause) from None
    except LarlError as error:
        raise make_line_error(line_number, error) from None


def iter_json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each line that is not blank."""
    return ((n, parse_json_line(n, line)) for n, line in enumerate(lines, 1) if line.strip())


def describe_json_error(error: json.JSONDecodeError) -> str:
    return f"Not valid JSON ({error.msg}: column {error.colno})."


def dump_json(value: object) -> str:
    """Serialize on one line, escaping non-ASCII characters only if one is unprintable."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def check_version(fields: dict[str, Any]) -> None:
    version = fields.get("version", FORMAT_VERSION)
    if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise LarlError(
            f'"version" is {abbreviate(version)}, but this larl reads version {FORMAT_VERSION}. '
            "Upgrade larl, or correct the number."
        )
