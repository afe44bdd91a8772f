"""Runs the code in the README and the manual, block after block."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from support.scripted_models import format_reply, make_completion, serve_responses
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.worlds.exact import ExactEvaluator

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def find_code_blocks(page):
    return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


@pytest.fixture
def user_environment(tmp_path, monkeypatch):
    """An empty directory, and a scripted server on loopback as the language model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    client = larl.OpenAIChat
    with serve_responses(make_completion(format_reply("holding_key", "on_goal"))) as server:
        monkeypatch.setattr(larl, "OpenAIChat", lambda name, **_: client(name, base_url=server.url))
        yield
    sys.modules.pop("office", None)


def run_python(page):
    namespace = {}
    for file, language, code in find_code_blocks(page):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page, "exec"), namespace)
    return namespace


def test_the_readme_solves_its_task_and_infers_its_machine(user_environment):
    namespace = run_python("README.md")
    task, run = larl.find_task("office-coffee"), namespace["run"]
    assert run.stopped == "settled"
    assert ExactEvaluator(task, 0.99).share(run.policy) >= 0.95
    assert all(run.machine.rewards(trace.labels) == trace.rewards for trace in run.traces)
    assert len(run.machine) == len(task.truth)


def test_the_programs_on_worlds_solve_their_tasks(user_environment, capsys):
    namespace = run_python("docs/worlds.md")
    assert float(capsys.readouterr().out) >= 0.95
    assert len(namespace["run"].machine) == len(namespace["truth"])


def test_the_tutorial(user_environment, capsys):
    page = "docs/tutorial.md"
    namespace = run_python(page)
    assert [record.source for record in namespace["advised"].advice] == ["model"]
    printed = capsys.readouterr().out
    for _, language, code in find_code_blocks(page):
        if language == "text":
            assert code in printed
        for line in code.splitlines() if language == "sh" else ():
            result = CliRunner().invoke(build_app(), shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, line
    assert larl.load("runs/from-file").steps == 2_000


def test_the_task_files_in_the_reference(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    files = [code for _, language, code in find_code_blocks("docs/runs.md") if language == "toml"]
    assert files
    for code in files:
        (tmp_path / "task.toml").write_text(code, encoding="utf-8")
        assert larl.check(tmp_path / "task.toml", steps=2_000).assumptions[0].holds


def test_the_reference_has_every_command_and_option():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    app = build_app()
    for command in app.registered_commands:
        assert f"## `larl {command.name}" in reference
        usage = CliRunner().invoke(app, [command.name, "--help"]).stdout
        options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", usage, re.MULTILINE))
        assert not {option for option in options if option not in reference}, command.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
