"""The reply cache: one JSON file for each request."""

import json
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

lazy from platformdirs import user_cache_path
lazy from pydantic import TypeAdapter

from larl.errors import LarlError
from larl.llm.model import Reply, compute_digest
from larl.storage import read_text, write_atomically


@dataclass(frozen=True)
class StoredReply:
    text: str
    prompt_tokens: int | None
    completion_tokens: int | None
    cut_off: Literal[False] = False  # an entry with a truncated reply is invalid


@dataclass(frozen=True)
class CacheEntry:
    reply: StoredReply
    revision: str | None = None  # of the model that generated the reply
    version: Literal[1] = 1


def get_entry_path(*key: object) -> Path:
    directory = Path(os.environ.get("LARL_CACHE_DIR") or user_cache_path("larl")).expanduser()
    return directory / "replies" / f"{compute_digest([CacheEntry.version, *key])}.json"


def read_entry(path: Path) -> CacheEntry | None:
    """None if the entry is missing or invalid."""
    with suppress(ValueError, RecursionError):
        document = json.loads(read_text(path))
        return TypeAdapter(CacheEntry).validate_python(document)
    return None


def write_entry(path: Path, reply: Reply, revision: str | None) -> None:
    entry = CacheEntry(
        StoredReply(reply.text, reply.prompt_tokens, reply.completion_tokens), revision
    )
    try:
        write_atomically(path, json.dumps(entry, default=vars))
    except LarlError as error:
        logging.getLogger(__name__).warning("The reply was not cached: %s", error)
