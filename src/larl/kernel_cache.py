"""Numba raises on `cache=True` if no cache directory is writable, as in a read-only container."""

import os
import sys
from pathlib import Path
lazy import atexit
lazy import shutil
lazy import tempfile

lazy from platformdirs import user_cache_path


def ensure_kernel_cache() -> None:
    """Use a temporary directory if neither the package nor the user's cache is writable."""
    if os.environ.get("NUMBA_CACHE_DIR") or _is_writable(Path(__file__).parent / "__pycache__"):
        return
    if _is_writable(user_cache_path("numba", appauthor=False)):
        return
    # Not a fixed name, which another user could fill with code for Numba to run.
    os.environ["NUMBA_CACHE_DIR"] = directory = tempfile.mkdtemp(prefix="larl-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def _is_writable(directory: Path) -> bool:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(directory, os.W_OK)
