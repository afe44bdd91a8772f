"""`larl learn-world-model`, `plan`, `train --world-model`, `export` and `train-offline`."""

import json
import shlex

import pytest
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.worlds.exact import ExactEvaluator


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        result = CliRunner().invoke(build_app(), shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return run_command


def test_a_model_is_learned_planned_on_and_trained_on(run_command):
    assert "108 observations" in run_command("learn-world-model office-egc --out model")
    result = run_command(
        "plan model 'F(bookshelf & F(desk & F(bookshelf & F gym)))' --json --out p.npz"
    )
    evaluator = ExactEvaluator(larl.find_task("office-bdbg"), 0.99)
    assert evaluator.share(larl.load("p.npz")) >= 0.95
    assert result["value"] == pytest.approx(evaluator.optimum, rel=0.05)
    with pytest.raises(larl.LarlError, match="exists"):
        run_command("plan model 'F gym' --out p.npz")
    result = run_command("train office-bdbg --world-model model --advice right --steps 150 --json")
    assert result["exact"]["share"] >= 0.95


def test_an_exported_run_trains_offline(run_command):
    run_command("train office-coffee --steps 3000 --out first")
    assert run_command("export first log.csv") == "Wrote 3,000 rows to log.csv\n"
    with pytest.raises(larl.LarlError, match="exists"):
        run_command("export first log.csv")
    assert "95% interval" in run_command("train-offline log.csv --out second")
    assert run_command("eval second --task office-coffee --json")["exact"]["share"] >= 0.9
    assert "coffee" in run_command("plan second 'F coffee'")
    run_command("report second")
