import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from larl.automata import difference, read_file
from larl.cli.app import build_app
from larl.errors import LarlError

EXAMPLES = Path(__file__).parents[1] / "examples"
MACHINE = EXAMPLES / "reward-machine-v1.json"


def run_show(*arguments):
    command = ["show", *map(str, arguments)]
    return CliRunner().invoke(build_app(), command, catch_exceptions=False).stdout


def test_a_run_directory_shows_its_machine(tmp_path):
    shutil.copy(MACHINE, tmp_path / "machine.json")
    assert "carrying  on office  ends, pays 1" in run_show(tmp_path)
    assert json.loads(run_show(tmp_path, "--json")) == json.loads(MACHINE.read_text())


def test_traces_are_summarized():
    assert run_show(EXAMPLES / "traces-v1.csv").startswith("2 episodes, 4 steps, 1 terminated\n")
    summary = json.loads(run_show(EXAMPLES / "traces-v1.csv", "--json"))
    assert summary["propositions"] == {"office": 2, "café": 1, "mail": 1}
    assert summary["rewards"][1] == {"reward": 0, "steps": 2}


@pytest.mark.parametrize(
    ("suffix", "start"), [("dot", b"digraph"), ("svg", b"<svg"), ("png", b"\x89PNG")]
)
def test_out_renders_a_diagram(tmp_path, suffix, start):
    run_show(MACHINE, "--out", tmp_path / f"m.{suffix}")
    assert (tmp_path / f"m.{suffix}").read_bytes().startswith(start)


def test_out_converts_machines_and_traces(tmp_path):
    run_show(MACHINE, "--out", tmp_path / "m.txt")
    assert difference(read_file(tmp_path / "m.txt"), read_file(MACHINE)) is None
    run_show(EXAMPLES / "traces-v1.csv", "--out", tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_bytes() == (EXAMPLES / "traces-v1.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("out", "message"), [("m.json", "overwrite"), ("m.pdf", "unsupported suffix")]
)
def test_an_invalid_output_changes_nothing(tmp_path, out, message):
    shutil.copy(MACHINE, tmp_path / "m.json")
    with pytest.raises(LarlError, match=message):
        run_show(tmp_path / "m.json", "--out", tmp_path / out)
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]
