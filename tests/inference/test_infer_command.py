import json
import sys
from pathlib import Path

import pytest
from support.inference import is_predicted, parse_trace

import larl
from larl.automata import write_traces
from larl.cli.app import main


@pytest.fixture
def larl_infer(tmp_path, monkeypatch, capsys):
    """Runs the command on these traces, and returns its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(texts, *options):
        write_traces("traces.jsonl", map(parse_trace, texts))
        monkeypatch.setattr(sys, "argv", ["larl", "infer", "traces.jsonl", *options])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out, printed.err

    return call


def test_prints_the_machine_and_writes_it(larl_infer):
    code, out, _ = larl_infer(["a.b!", "bb"], "--out", "machine.json")
    assert code == 0
    assert "2 states" in out
    assert "Minimal" in out
    assert is_predicted(larl.load("machine.json"), parse_trace("bab!"))


def test_json_names_outliers_and_refuted_advice(larl_infer):
    larl.Dfa.milestones("c").save("advice.json")
    texts = ["a!", "a!", "a", "a!"]
    _, out, _ = larl_infer(
        texts,
        "--json",
        "--outliers",
        "1",
        "--advice",
        "advice.json",
        "--advice",
        "F a",
        "--advice",
        "F b",
    )
    found = json.loads(out)
    assert (found["states"], found["minimal"], found["lower_bound"]) == (1, True, 1)
    assert (found["outliers"], found["refuted"]) == ([2], ["advice.json", "F b"])


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a!", "a"], [], "Episodes 0 and 1"),
        (["a!"], ["--out", "traces.jsonl"], "overwrite"),
        (["a!"], ["--advice", "traces.jsonl"], "not a DFA"),
    ],
)
def test_bad_input_exits_with_2(larl_infer, texts, options, message):
    code, _, err = larl_infer(texts, *options)
    assert code == 2
    assert message in err


def test_an_unrelated_file_is_not_replaced(larl_infer):
    notes = Path("notes.txt")
    notes.write_text("Buy coffee.\n")
    code, _, err = larl_infer(["a!"], "--out", "notes.txt")
    assert (code, notes.read_text()) == (2, "Buy coffee.\n")
    assert "Refusing to overwrite" in err


def test_columns_are_mapped_and_accuracy_is_reported(tmp_path, monkeypatch, capsys):
    rows = [f"{run},a,0\n{run},b,1\n" if run % 2 else f"{run},b,0\n" for run in range(100)]
    (tmp_path / "log.csv").write_text("run,labels,score\n" + "".join(rows))
    options = ["--column", "episode=run", "--column", "reward=score"]
    monkeypatch.setattr(sys, "argv", ["larl", "infer", str(tmp_path / "log.csv"), *options])
    with pytest.raises(SystemExit):
        main()
    assert "Accuracy on 10 held-out episodes: 100.0%" in capsys.readouterr().out


def test_noise_auto_accepts_contradictory_rewards(larl_infer):
    code, out, _ = larl_infer(["a!"] * 40 + ["a"], "--noise", "auto", "--json")
    assert (code, json.loads(out)["states"]) == (0, 1)
