"""Argument validation. Each error names the parameter, its value and the expected value."""

import inspect
import math
from collections.abc import Collection
from functools import cache
from numbers import Real
from typing import Annotated, Any

lazy from pydantic import Field, TypeAdapter, ValidationError

from larl.errors import LarlError
from larl.formatting import suggest_name


def require_integer(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Also accepts integral floats such as `1e5`, and NumPy integers."""
    expected = f"an integer{_format_range(least, most)}"
    upper_bound = None if most == math.inf else int(most)
    return _validate_number(name, value, expected, int, ge=least, le=upper_bound)


def require_number(
    name: str, value: Any, least: float = -math.inf, most: float = math.inf
) -> float:
    expected = f"a finite number{_format_range(least, most)}"
    return _validate_number(name, value, expected, float, ge=least, le=most, gt=-1e300, lt=1e300)


def require_duration(name: str, value: Any) -> float:
    """Validate a timeout, which may be infinite."""
    return _validate_number(name, value, "a number of seconds, 0 or more", float, ge=0)


def require_discount(gamma: Any) -> float:
    expected = "a number above 0 and below 1, such as 0.99"
    return _validate_number("gamma", gamma, expected, float, gt=0, lt=1)


def require_choice(what: str, value: object, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise LarlError(
            f"There is no {what} {value!r:.80}.{suggest_name(str(value), choices)} "
            f"Choose from: {', '.join(choices) or 'none'}."
        )
    return value


def require_function(name: str, value: Any, *parameters: str) -> None:
    """`value` must be None, or callable with one positional argument per parameter."""
    try:
        if value is not None:
            inspect.signature(value).bind(*parameters)
    except TypeError:
        raise make_argument_error(name, value, f"a function of ({', '.join(parameters)})") from None
    except ValueError:
        pass  # Some built-in functions have no signature.


def require_type(name: str, value: object, kind: type, expected: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise make_argument_error(name, value, expected)


def make_argument_error(name: str, value: object, expected: str) -> LarlError:
    return LarlError(f"{name} is {value!r:.80}. Give {expected}.")


def _validate_number[T](name: str, value: object, expected: str, kind: type[T], **bounds: Any) -> T:
    # Pydantic's lax mode, which converts 1e5 to an integer, would also convert True and "5".
    number = value if isinstance(value, Real) and not isinstance(value, bool) else None
    try:
        return kind(_build_adapter(kind, **bounds).validate_python(number))  # type: ignore
    except ValidationError:
        raise make_argument_error(name, value, expected) from None


@cache
def _build_adapter(kind: Any, **bounds: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[kind, Field(**bounds)])


def _format_range(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:,} to {most:,}"
    return f", {least:,} or more" if least > -math.inf else ""
