"""Runs the code blocks that no test of a single page runs. Training is cut short."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pandas
import pytest
import typer
from support.scripted_models import format_reply, make_completion, serve_responses
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = ["README.md", *sorted(x.relative_to(ROOT).as_posix() for x in ROOT.glob("docs/**/*.md"))]
# These pages have tests of their own, which also check the results.
TESTED_PYTHON = "README", "automata", "labels", "teams", "worlds"
TESTED_PAGES = "tutorial", "world-models", "offline"
# The last occurrence of an option applies.
SHORTENING_OPTIONS = {
    "train": "--steps 300 --eval-episodes 1",
    "eval": "--episodes 1",
    "compare": "--seeds 1 --steps 100 --episodes 1 --workers 1",
    "score": "--seeds 1 --kind order --split development",
}
# A real model, a cluster and the paper's figures have slow tests of their own.
PARSED_ONLY = re.compile(r"--llm local|--scheduler|^larl reproduce")


def list_blocks(page):
    return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


def list_commands(language, code):
    lines = code.replace("\\\n", " ").splitlines() if language in ("sh", "") else []
    return [line for line in lines if line.startswith(("larl ", "python benchmarks/"))]


def needs_test(page):
    has_code = any(x == "python" or list_commands(x, code) for _, x, code in list_blocks(page))
    return has_code and "benchmarks" not in page and Path(page).stem not in TESTED_PAGES


def mark_page(page):
    text = "".join(code for _, _, code in list_blocks(page))
    is_deep = re.search(r'\[deep\]|"deep"|stable_baselines3|zones', text)
    return pytest.param(page, marks=[pytest.mark.deep] if is_deep else [])


def train_briefly(train, *arguments, steps=300, **keywords):
    return train(*arguments, steps=min(steps, 2_000), **keywords)


@pytest.fixture
def user_files(tmp_path, monkeypatch):
    """The files that the pages name as the user's own. Returns the variables that they assume."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for directory in ("examples", "tests/examples"):
        shutil.copytree(ROOT / directory, directory)
    shutil.copy("examples/dungeon.toml", "my-task.toml")
    larl.Dfa.milestones("has_key", "at_door").save("advice.json")
    columns = {"env": 0, "run": [0, 0, 1], "has_key": [1, 0, 0], "at_door": [0, 1, 1]}
    frame = pandas.DataFrame(columns | {"reward": [0, 1, 0]})
    labels = [["has_key"], ["at_door"], ["at_door"]]
    log = {"run_id": frame["run"], "labels": labels, "reward": frame["reward"]}
    pandas.DataFrame(log).to_parquet("log.parquet")
    Path("traces.jsonl").write_text('{"labels": [["a"], ["b"]], "rewards": [0, 1]}\n')
    return {"__name__": "__main__", "larl": larl, "frame": frame}


def run_command(line):
    arguments = shlex.split(line, comments=True)[1:]
    arguments += SHORTENING_OPTIONS.get(arguments[0], "").split()
    if "--llm" not in arguments:
        return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    with serve_responses(make_completion(format_reply("coffee", "office"))) as server:
        arguments += ["--base-url", server.url, "--no-cache"]
        return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


@pytest.mark.parametrize("page", [mark_page(page) for page in PAGES if needs_test(page)])
def test_the_code_of_a_page_runs(page, user_files, monkeypatch):
    monkeypatch.setattr(larl, "train", partial(train_briefly, larl.train))
    for file, language, code in list_blocks(page):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python" and Path(page).stem not in TESTED_PYTHON:
            exec(compile(code, page, "exec"), user_files)
        for line in list_commands(language, code):
            if line.startswith("larl") and not PARSED_ONLY.search(line):
                result = run_command(line)
                assert result.exit_code == 0, (line, result.output)


def test_every_command_is_valid():
    commands = typer.main.get_command(build_app()).commands
    for page in PAGES:
        for line in [*list_commands(language, code) for _, language, code in list_blocks(page)]:
            program, name, *arguments = shlex.split(line, comments=True)
            if program == "larl":
                commands[name].make_context(name, arguments)
            else:
                assert (ROOT / name).is_file(), (page, line)
