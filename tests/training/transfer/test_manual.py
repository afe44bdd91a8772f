"""The programs in the manual's pages on world models and logs, and their examples."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app

ROOT = Path(__file__).parents[3]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("page", "task"), [("world-models.md", "office-coffee-mail"), ("offline.md", "office-coffee")]
)
def test_a_page_solves_its_task(page, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if language == "python":
            exec(code, namespace)
        for line in code.splitlines() if language == "sh" else ():
            result = CliRunner().invoke(build_app(), shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, line
    assert larl.evaluate(namespace["run"].policy, task).mean_return >= 0.9


@pytest.mark.parametrize(
    ("name", "task"), [("new_tasks.py", "office-coffee-mail"), ("offline_log.py", "errand-7-5-3-0")]
)
def test_an_example_solves_its_task(name, task):
    run = runpy.run_path(ROOT / "examples" / name)["run"]
    assert larl.evaluate(run.policy, task).mean_return >= 0.9
