"""Reading and writing files. A leading `~` in a path is the user's home directory."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO
lazy import gzip
lazy import zlib

from larl.errors import LarlError, check_limit
from larl.limits import MAX_FILE_BYTES


def expand_path(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, accepts a file name such as `~draft.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def report_read_errors(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> Iterator[Path]:
    """Yield the expanded `path`. I/O and decoding errors become a `LarlError` that names it."""
    file = expand_path(path)
    try:
        check_limit(file.stat().st_size, limit, str(file), "bytes", "Split it.")
        yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise LarlError(f"{file} is not a complete gzip file ({error}).") from error
    except OSError as error:
        raise LarlError(
            f"Cannot read {file}: {error.strerror or error}. Check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise LarlError(
            f"{file} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error


@contextmanager
def open_text(
    path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES, is_gzip: bool = False
) -> Iterator[TextIO]:
    """Open a UTF-8 file of at most `limit` bytes on disk."""
    with (
        report_read_errors(path, limit) as file,
        (gzip.open if is_gzip else open)(file, "rt", encoding="utf-8-sig") as stream,
    ):
        yield stream


def is_directory(path: str | os.PathLike[str]) -> bool:
    """Also False for an inaccessible path, whose error is reported when it is read."""
    return expand_path(path).is_dir()


def read_text(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    with open_text(path, limit) as stream:
        return stream.read()


def write_atomically(path: str | os.PathLike[str], data: str | bytes | Iterable[str]) -> None:
    """Write `data`, or its parts in order, through `open_atomically`."""
    parts = [data] if isinstance(data, str | bytes) else data
    with open_atomically(path) as stream:
        stream.writelines(part.encode() if isinstance(part, str) else part for part in parts)


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write a file so that a reader, or a power failure, sees all of the old one or of the new.

    A symbolic link is followed. An existing file keeps its mode and, where permitted, its owner.
    """
    file = expand_path(path)
    try:
        # A rename would replace a device or a named pipe with a regular file.
        is_special = file.exists() and not file.is_file()
        with file.open("wb") if is_special else _open_replacement(file.resolve()) as stream:
            yield stream
    except OSError as error:
        raise LarlError(f"Cannot write {file}: {error.strerror}. Choose another path.") from error


@contextmanager
def _open_replacement(file: Path) -> Iterator[BinaryIO]:
    try:
        previous = file.stat()
    except FileNotFoundError:
        previous = None
        file.parent.mkdir(parents=True, exist_ok=True)
    if previous and not os.access(file, os.W_OK):
        raise LarlError(f"Cannot write {file}: it is read-only. Choose another path.")
    # Truncated, so that the temporary name stays within the file system's 255 bytes.
    temporary = file.with_name(f".{file.name[:50]}.{secrets.token_hex(4)}.partial")
    mode = 0o600 if previous else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if previous:
                _copy_permissions(previous, stream.fileno())
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
    # Windows and some network file systems cannot sync a directory.
    with suppress(OSError):
        descriptor = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(source: os.stat_result, descriptor: int) -> None:
    # Only root may change the owner, and file systems such as FAT have no permissions.
    if os.name == "posix":
        for owner, group in (-1, source.st_gid), (source.st_uid, -1):
            with suppress(OSError):
                os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(source.st_mode))
