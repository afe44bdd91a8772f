"""`larl tasks`, `compare` and `reproduce`."""

import json

from typer.testing import CliRunner

from larl.cli.app import build_app


def invoke_command(line, *more):
    result = CliRunner().invoke(
        build_app(), [*line.split(), *map(str, more)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result


def test_tasks_lists_names_and_describes_one():
    listed = json.loads(invoke_command("tasks --json").stdout)
    assert {"traffic-1", "office-egc", "craft-cace", "zones"} <= {task["name"] for task in listed}
    assert all(task["name"] in invoke_command("tasks").stdout for task in listed[:2])
    described = invoke_command("tasks traffic-2").stdout
    assert "g: the light is green" in described
    assert "right, route, wrong, none" in described


def test_compare_shows_progress_and_repeats_nothing(tmp_path):
    line = "compare traffic-2 --method paper,q-events --advice recorded --advice none --seeds 2"
    line += " --steps 8000 --workers 1"
    first = invoke_command(line, "--out", tmp_path)
    assert "6 of 6 runs done" in first.stderr
    assert "| traffic-2 | q-events | none" in first.stdout
    again = json.loads(invoke_command(line, "--json", "--out", tmp_path).stdout)
    assert again["reused"] == 6
    assert [record["model_calls"] for record in again["runs"]] == [2, 2, 0, 0, 0, 0]


def test_reproduce_draws_six_figures_and_tests_each_claim(tmp_path):
    found = json.loads(
        invoke_command("reproduce --runs 1 --steps 6000 --workers 1 --json --out", tmp_path).stdout
    )
    figures = sorted(file.stem for file in tmp_path.glob("*.svg"))
    assert figures == [f"figure-{number}" for number in (11, 14, 16, 17, 18, 19)]
    assert len(found["claims"]) == 8
    assert "reconstructions" in (tmp_path / "claims.md").read_text()
    calls = {
        record["advice"]: (record["model_calls"], record["advice_refuted"])
        for record in found["runs"]
        if record["task"] == "traffic-2"
    }
    assert calls == {
        "compatible": (1, 0),
        "incompatible, closed loop": (2, 1),
        "incompatible, open loop": (1, 1),
        "none": (0, 0),
    }
