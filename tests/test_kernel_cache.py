import os
import shutil
import subprocess
import sys
from pathlib import Path

import larl

SCRIPT = """
import numba, larl
from larl.automata.kernels import run_automaton
print(larl.__file__, run_automaton.stats.cache_path, sep="\\n")
"""


def test_kernels_load_with_neither_the_package_nor_the_home_writable(tmp_path):
    package, ignored = Path(larl.__file__).parent, shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(package, tmp_path / "larl", ignore=ignored)
    # Permissions do not bind root, but a file at a directory's path does.
    for blocked in (copy / "__pycache__", copy / "automata" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    env = {"PATH": os.defpath, "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    imported, cache = map(Path, process.stdout.splitlines())
    assert imported.parent.samefile(copy)
    assert cache.parent.name.startswith("larl-") and not cache.parent.exists()
