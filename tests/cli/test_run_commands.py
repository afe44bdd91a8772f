"""`larl train`, `check`, `eval` and `report`, as a user types them."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer

import larl
from larl.cli.app import main
from larl.cli.compiling import NOTICE, explain_compilation
from larl.cli.interrupts import handle_interrupts

ROOT = Path(__file__).parents[2]
CORRIDOR = """\
env = "support.corridor:Corridor"
labels = "support.corridor:labels"
task = "Fetch the key, then go to the door.\\u001b[2J"
"""


@pytest.fixture
def invoke(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty directory; gives its exit code, its output and its errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke(line, *more):
        monkeypatch.setattr(sys, "argv", ["larl", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return invoke


def test_train_prints_events_and_writes_figures(invoke):
    code, output, _ = invoke("train traffic-2 --steps 3000")
    assert code == 0
    index = 0
    for words in (
        *("is a recording", "--llm", "First reward", "refuted", "Advice from the recording"),
        *("b & g & !c & !p  ends, pays 1", "of the optimum", "Solved", "runs/traffic-2"),
    ):
        index = output.index(words, index)
    for name in ("machine.svg", "curve.svg"):
        assert ElementTree.parse(f"runs/traffic-2/{name}").getroot().tag.endswith("svg")


def test_each_run_gets_its_own_directory_and_resume_takes_the_last(invoke):
    assert invoke("train traffic-1 --gamma 2")[0] == 2
    assert not Path("runs").exists()
    invoke("train traffic-1 --steps 10")
    invoke("train traffic-1 --steps 20")
    assert "Resumed from step 20" in invoke("train traffic-1 --steps 30 --resume")[1]
    assert [larl.load(f"runs/traffic-1{end}").steps for end in ("", ".2")] == [10, 30]
    code, _, errors = invoke("train traffic-1 --out runs/traffic-1")
    assert code == 2 and "--overwrite" in errors


def test_json_is_all_that_standard_output_holds(invoke):
    larl.Dfa.milestones("b").save("b.json")
    line = "train traffic-1 --steps 50 --out r --json --advice weak --advice b.json --advice"
    result = json.loads(invoke(line, "F J")[1])
    assert (result["steps"], len(result["advice"]), result["model_calls"]) == (50, 3, 0)
    evaluation = json.loads(invoke("eval r --episodes 2 --json")[1])
    assert (evaluation["episodes"], evaluation["exact"]) == (2, pytest.approx(result["exact"]))
    assert json.loads(invoke("check traffic-1 --steps 100 --json")[1])["steps"] == 100
    assert Path(json.loads(invoke("report r --json")[1])["report"]).is_file()


def test_a_runs_transcript_replays(invoke):
    invoke("train traffic-2 --steps 2000 --out first")
    invoke("train traffic-2 --steps 2000 --out second --llm replay:first")
    assert larl.load("first").traces == larl.load("second").traces


def test_a_custom_environment_is_evaluated_by_rollouts_and_only_from_a_named_file(invoke):
    Path("corridor.toml").write_text(CORRIDOR)
    output = invoke("train corridor.toml --steps 600 --out r")[1]
    assert "Mean return 1 +/- 0 over 50 evaluation episodes, of 9.0 steps" in output
    assert "\x1b" not in output
    code, _, errors = invoke("eval r")
    assert code == 2 and "--task" in errors
    assert "Mean return 1 " in invoke("eval r --task corridor.toml")[1]
    assert "trained on the spaces" in invoke("eval r --task traffic-1")[2]


def test_a_run_directory_cannot_make_eval_or_report_import_code(invoke):
    Path("trap.py").write_text("open('ran', 'w').close()")
    Path("trap.toml").write_text('env = "trap:make"\nlabels = "trap:labels"')
    task = larl.find_task("traffic-1")
    for name in ("trap.toml", "trap:Env-v0"):
        larl.train(larl.Task(name, "", {}, task.make_env), steps=10, out="r", overwrite=True)
        assert (invoke("eval r")[0], invoke("report r")[0]) == (2, 0)
    assert not Path("ran").exists()


def test_a_text_map_is_stored_with_its_run(invoke):
    Path("map.toml").write_text((ROOT / "examples" / "dungeon.toml").read_text())
    invoke("train map.toml --steps 1500 --out r")
    Path("map.toml").unlink()
    assert "100.0% of the optimum" in invoke("eval r --episodes 1")[1]


def test_show_maps_columns_and_overwrites_no_unrelated_file(invoke):
    Path("log.csv").write_text("trial,seen,gain\n1,a,0\n1,b,1\n2,b,0\n")
    Path("budget.csv").write_text("item,cost\ntea,3\n")
    line = "show log.csv --column episode=trial --column labels=seen --column reward=gain"
    assert "2 episodes, 3 steps" in invoke(line)[1]
    assert invoke(line, "--out", "budget.csv")[0] == 2
    assert Path("budget.csv").read_text() == "item,cost\ntea,3\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train traffic-1 --advice rihgt", "Did you mean right"),
        ("train traffic-1 --advice absent.json", "absent.json"),
        ("train traffic-1 --option speed", "KEY=VALUE"),
        ("train absent.toml", "absent.toml"),
        ("check traffic-1 --steps 0", "1 or more"),
        ("eval .", "no checkpoint"),
        ("report absent", "not a directory"),
    ],
)
def test_bad_input_exits_with_2(invoke, line, message):
    code, _, errors = invoke(line)
    assert code == 2 and message in errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_prints_how_to_resume(tmp_path, number):
    line = ["train", "office-egc", "--steps", "100000000", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "larl", *line],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while process.poll() is None and not (tmp_path / "checkpoint.npz").exists():
                time.sleep(0.02)
            process.send_signal(number)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "--resume" in errors and "Traceback" not in errors
    assert larl.load(tmp_path).stopped == "interrupted"


def test_compiling_is_explained_once(capsys):
    from numba import njit

    with explain_compilation():
        assert njit(lambda: 1)() + njit(lambda: 2)() == 3
    assert capsys.readouterr().err == NOTICE + "\n"


def test_help_loads_no_heavy_library():
    script = "import sys, larl.cli.app as app; app.build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "larl.cli.commands.train" in loaded.split()
    assert not {"numpy", "numba", "pydantic", "matplotlib", "openai"} & set(loaded.split())


def test_a_signal_is_deferred_until_a_check_or_the_timeout():
    reached = []
    with pytest.raises(typer.Exit), handle_interrupts() as raise_if_interrupted:
        signal.raise_signal(signal.SIGTERM)
        reached.append("the check")
        raise_if_interrupted()
    with pytest.raises(typer.Exit), handle_interrupts(grace_seconds=0.01):
        signal.raise_signal(signal.SIGTERM)
        time.sleep(30)
    assert reached == ["the check"]
