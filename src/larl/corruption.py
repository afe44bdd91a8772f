"""Validation of the checkpoints and policy files that larl stores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from pydantic import TypeAdapter, ValidationError

from larl.errors import LarlError


class _UnsupportedVersionError(LarlError):
    pass


@dataclass
class _Header:
    kind: str
    version: int


@contextmanager
def report_corruption(path: Path, *format_errors: type[Exception]) -> Iterator[None]:
    """Convert validation errors, and a decoder's `format_errors`, to a `LarlError` on `path`."""
    decoding_errors: tuple[type[Exception], ...] = (ValueError, *format_errors)
    try:
        yield
    except _UnsupportedVersionError:
        raise
    except OSError as error:
        raise LarlError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from error
    except decoding_errors as error:
        raise LarlError(
            f"{path} is corrupt ({type(error).__name__}: {error!s:.200}). "
            "Restore it from a copy, or train again."
        ) from error


def validate_document[T](document: object, schema: type[T]) -> T:
    """Convert JSON data to `schema`, or raise a `ValueError` that names the invalid field."""
    try:
        return TypeAdapter(schema).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "document"
        raise ValueError(f"{field}: {first['msg']}") from None


def check_version(path: Path, document: Mapping[str, Any], kind: str, version: int) -> int:
    """Return the document's version, which must be from 1 to `version`."""
    header = validate_document(document, _Header)
    if header.kind != kind or not 1 <= header.version <= version:
        raise _UnsupportedVersionError(
            f"{path} holds a {header.kind:.40} of version {header.version}, "
            f"but this larl reads a {kind} up to version {version} there. Upgrade larl."
        )
    return header.version
