"""Loads a saved policy of any kind."""

from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from larl.agents.policy import Policy
from larl.data.archive import read_archive_kind
from larl.errors import LarlError

POLICY_CLASSES = {
    "policy": "larl.agents.policy:TabularPolicy",
    "factored_policy": "larl.agents.factored:FactoredPolicy",
    "memory_policy": "larl.agents.memory:MemoryPolicy",
    "grid_policy": "larl.agents.grid:GridPolicy",
    "team_policy": "larl.agents.team:TeamPolicy",
    "local_policy": "larl.agents.team:LocalPolicy",
    "deep_policy": "larl.agents.deep:PolicyReader",
}
"""By the file's kind, the class whose `load(path)` reads it. It is imported on use."""


def is_binary_file(path: Path) -> bool:
    """Whether the file is an archive or safetensors, by its suffix or its first bytes."""
    header = _read_header(path)
    is_archive = header.startswith(b"PK") and header[30:] == b"document.npy"
    return is_archive or _is_safetensors(path) or path.suffix == ".npz"


def read_file_kind(path: Path) -> str:
    return "deep_policy" if _is_safetensors(path) else read_archive_kind(path)


def load_policy(path: Path) -> Policy:
    kind = read_file_kind(path)
    if kind == "run":
        raise LarlError(f"{path} is only a part of a run. Load its directory, {path.parent}.")
    if kind not in POLICY_CLASSES:
        raise LarlError(f"{path} holds a {kind:.40}, which is no known policy. Upgrade larl.")
    policy: Policy = resolve_name(POLICY_CLASSES[kind]).load(path)
    return policy


def _is_safetensors(path: Path) -> bool:
    """The format starts with the length of a JSON object, in 8 little-endian bytes."""
    header = _read_header(path)
    has_suffix = path.suffix == ".safetensors" and not header.startswith(b"PK")
    return has_suffix or header[4:9] == b"\0\0\0\0{"


def _read_header(path: Path) -> bytes:
    """Empty for a pipe, and for a file whose reader will report the error."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(42)
    return b""
