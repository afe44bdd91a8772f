"""Installs larl as a new user would, outside the checkout, and runs the main job there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from larl.cli.compiling import NOTICE

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.install


class Installation:
    def __init__(self, directory, requirement):
        self.directory, self.bin = directory, directory / "venv" / "bin"
        run_command(sys.executable, "-m", "venv", directory / "venv")
        run_command(self.bin / "pip", "install", "--quiet", requirement)
        self.package = next((directory / "venv").glob("lib/*/site-packages/larl"))

    def run_larl(self, line):
        private = {"HOME": str(self.directory), "XDG_CACHE_HOME": str(self.directory / "cache")}
        return subprocess.run(
            [self.bin / "larl", *line.split()],
            cwd=self.directory,
            env={"PATH": os.defpath, "PYTHONUTF8": "1", **private},
            capture_output=True,
            text=True,
            timeout=900,
        )

    def train_traffic(self):
        """Solves traffic-1, and returns the command's standard error."""
        process = self.run_larl("train traffic-1 --out run --overwrite --json")
        assert process.returncode == 0, process.stderr
        assert json.loads(process.stdout)["exact"]["share"] >= 0.95
        return process.stderr


def run_command(*command):
    subprocess.run(command, check=True, timeout=900)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of what git would keep of the working tree."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "All"]):
        run_command(*git, *command)
    return copy


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, repository):
    directory = tmp_path_factory.mktemp("wheel")
    run_command(
        sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", directory, repository
    )
    return Installation(directory, next(directory.glob("*.whl")))


def test_a_git_url_runs_the_main_job(tmp_path, repository):
    installed = Installation(tmp_path, f"git+{repository.as_uri()}")
    assert "recording" in installed.train_traffic()
    assert (
        installed.run_larl("eval run --video episode.gif").returncode
        == installed.run_larl("report run").returncode
        == 0
    )


def test_a_wheel_in_a_read_only_directory_compiles_once(from_wheel):
    package = from_wheel.package
    # Permissions do not bind root, so a file also stands where each cache directory would be.
    for cache in list(package.rglob("__pycache__")):
        shutil.rmtree(cache)
        cache.touch()
    before = sorted(package.rglob("*"))
    run_command("chmod", "-R", "a-w", package)
    try:
        assert NOTICE in from_wheel.train_traffic()
        assert NOTICE not in from_wheel.train_traffic()
        assert from_wheel.run_larl("report run").returncode == 0
        assert sorted(package.rglob("*")) == before
    finally:
        run_command("chmod", "-R", "u+w", package)


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("deep", "train zones"),
        ("tensorboard", "train traffic-1 --tensorboard logs"),
        ("local", "train traffic-1 --llm local"),
        ("cluster", "compare traffic-1 --scheduler tcp://127.0.0.1:0"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(from_wheel, extra, line):
    process = from_wheel.run_larl(line)
    assert process.returncode == 2, process.stderr
    assert f'pip install ".[{extra}]"' in process.stderr
