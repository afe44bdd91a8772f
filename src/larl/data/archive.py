"""One file that holds a JSON document and arrays: NumPy's .npz, with pickle disabled.

A `RowArray` is stored in chunks, as the members `NAME#0`, `NAME#1` and so on.
"""

import itertools
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from larl.corruption import check_version, report_corruption, validate_document
from larl.data.columnar import Arrays
from larl.data.row_array import RowArray
from larl.limits import MAX_UNPACKED_BYTES
from larl.storage import open_atomically

VERSION = 2
# `zipfile` raises RuntimeError for a member that is marked as encrypted or of an unknown format.
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, RuntimeError, MemoryError


def write_archive(
    path: str | os.PathLike[str], kind: str, document: Mapping[str, Any], arrays: Arrays
) -> None:
    text = json.dumps({"kind": kind, "version": VERSION, **document})
    members: dict[str, Any] = {"document": np.frombuffer(text.encode(), np.uint8)}
    for name, array in dict[str, Any](arrays).items():
        if isinstance(array, RowArray):
            members |= {f"{name}#{i}": chunk for i, chunk in enumerate(array.split_chunks())}
        else:
            members[name] = array
    with open_atomically(path) as stream:
        np.savez(stream, allow_pickle=False, **members)


@contextmanager
def read_archive[T](path: Path, kind: str, schema: type[T]) -> Iterator[tuple[T, Arrays]]:
    """The validated document and the arrays. A ValueError in the block reports corruption."""
    with _open_archive(path) as (document, members):
        check_version(path, document, kind, VERSION)
        yield validate_document(document, schema), _read_arrays(members)


def _read_arrays(members: Mapping[str, Any]) -> Arrays:
    arrays: dict[str, Any] = {}
    names = (name for name in members if name != "document")
    for prefix, group in itertools.groupby(names, lambda name: name.partition("#")[:2]):
        chunks = (np.asarray(members[name]) for name in group)
        name, is_chunked = prefix
        arrays[name] = RowArray.concatenate_chunks(chunks) if is_chunked else next(chunks)
    return arrays


def read_archive_kind(path: Path) -> str:
    with _open_archive(path) as (document, _):
        return str(document.get("kind"))


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    with report_corruption(path, *_ZIP_ERRORS), path.open("rb") as file:
        # larl does not compress, so the limit on expansion never refuses a file that it wrote.
        limit = max(MAX_UNPACKED_BYTES, path.stat().st_size)
        if sum(member.file_size for member in zipfile.ZipFile(file).filelist) > limit:
            raise ValueError(f"it unpacks to more than {limit:,} bytes")
        members: Mapping[str, Any] = np.lib.npyio.NpzFile(file, allow_pickle=False)
        document = json.loads(bytes(members.get("document", b"")))
        yield validate_document(document, dict[str, Any]), members
