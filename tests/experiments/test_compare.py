import csv
import json
import math
import os
import signal
import socket
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.corridor import Corridor, labels
from support.task_files import write_walk_task

import larl
from larl import LarlError
from larl.experiments import read_result, serialize_task

SHORT_SWEEP = {"methods": "paper", "advice": "none", "steps": 2_000, "workers": 1}
ROLLOUT_SWEEP = {**SHORT_SWEEP, "episodes": 2, "target": 1}


def make_failing_task():
    """Seed 1 raises, and seed 2 kills its process."""

    class FailingCorridor(Corridor):  # Defined here, so that it is pickled by value.
        def reset(self, *, seed=None, options=None):
            if seed == 1:
                raise RuntimeError("the simulator broke")
            if seed == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            return super().reset(seed=seed)

    return larl.Task("fragile", "", {}, FailingCorridor, labels)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield write_walk_task(tmp_path / "task")
    sys.modules.pop("walk_rules", None)


def test_by_default_it_compares_with_every_baseline_and_writes_it_all(tmp_path):
    comparison = larl.compare("traffic-2", seeds=2, steps=1_000, out=tmp_path, workers=1)
    advice = ("right", "none", "true-machine")
    assert [(row["method"], row["advice"]) for row in comparison.summary] == [
        *((method, name) for method in ("plan", "paper") for name in advice),
        ("q-learning", "none"),
        ("q-events", "none"),
    ]
    assert not comparison.failures
    assert len(read_csv(tmp_path / "runs.csv")) == 16
    assert len(read_csv(tmp_path / "summary.csv")) == 8
    assert {row["measure"] for row in read_csv(tmp_path / "curves.csv")} == {"share of optimum"}
    assert (tmp_path / "summary.md").read_text().strip() == str(comparison)
    for kind, start in (("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")):
        assert (tmp_path / f"curves-traffic-2.{kind}").read_bytes().startswith(start)


def test_unsolved_runs_count_as_infinite():
    comparison = larl.compare("office-bdbg", seeds=3, **SHORT_SWEEP)
    (row,) = comparison.summary
    assert (row["solved"], row["median_steps"]) == (0, math.inf)
    assert "unsolved" in comparison.format_table()
    assert json.loads(json.dumps(comparison.to_json(), allow_nan=False))["summary"][0]["runs"] == 3


def test_a_run_stops_when_it_has_been_solved_for_half_its_steps():
    settings = {**SHORT_SWEEP, "seeds": 1, "steps": 30_000}
    (early,) = larl.compare("traffic-2", **settings).runs
    (full,) = larl.compare("traffic-2", stop_when_solved=False, **settings).runs
    assert 2 * early["solved_at"] <= early["steps"] < 2.1 * early["solved_at"]
    assert 30_000 <= full["steps"] < 30_700
    assert full["solved_at"] >= early["solved_at"]


def test_evaluation_episodes_leave_the_run_as_train_makes_it():
    (result,) = larl.compare(Corridor(), labels=labels, seeds=1, **ROLLOUT_SWEEP).groups[0].finished
    run = larl.train(Corridor(), labels, method="paper", steps=result.steps)
    assert (result.measure, result.curve[-1][1]) == ("mean return", 1)
    assert result.resets == run.episodes


def test_without_a_model_or_a_target_nothing_is_called_solved():
    (row,) = larl.compare(Corridor(), labels=labels, seeds=1, episodes=2, **SHORT_SWEEP).summary
    assert (row["solved"], row["median_steps"], row["final_score"]) == (None, None, 1)


def test_an_interrupted_sweep_resumes(tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        larl.compare("traffic-2", seeds=4, out=tmp_path, on_progress=interrupt, **SHORT_SWEEP)
    corrupt, _ = (tmp_path / "outcomes").iterdir()
    corrupt.write_text('{"version": 1, "curve": [[')
    progress = []
    resumed = larl.compare(
        "traffic-2",
        seeds=4,
        out=tmp_path,
        on_progress=lambda *now: progress.append(now),
        **SHORT_SWEEP,
    )
    assert (resumed.reused, progress) == (1, [(1, 4), (2, 4), (3, 4), (4, 4)])
    assert resumed.groups == larl.compare("traffic-2", seeds=4, **SHORT_SWEEP).groups


def test_a_run_is_reused_only_while_nothing_that_made_it_has_changed(tmp_path, walk):
    def count_reused(task, **changes):
        return larl.compare(
            task, seeds=1, out=tmp_path / "out", **{**ROLLOUT_SWEEP, **changes}
        ).reused

    assert [count_reused(walk), count_reused(walk), count_reused(walk, gamma=0.9)] == [0, 1, 0]
    (walk.parent / "walk_rules.py").write_text("LENGTH = 5\n")
    assert count_reused(walk) == 0

    def add_label(*transition):
        return {*labels(*transition), "indoors"}

    uses = [count_reused(Corridor(), labels=function) for function in (labels, labels, add_label)]
    assert uses == [0, 1, 0]
    assert count_reused(Corridor(fail_at=10**9), labels=labels) == 0


def test_a_task_file_still_opens_where_its_directory_is_missing(walk):
    serialized = serialize_task(walk)
    walk.parent.rename(walk.parent.with_name("elsewhere"))
    del sys.modules["walk_rules"]
    assert serialized.load_task().make_env().observation_space.n == 4


def test_worker_processes_give_the_same_runs_and_survive_a_crash(tmp_path):
    settings = {**ROLLOUT_SWEEP, "workers": 2, "out": tmp_path}
    comparison = larl.compare(make_failing_task(), seeds=4, **settings)
    sequential = larl.compare(make_failing_task(), seeds=[0, 3], **ROLLOUT_SWEEP)
    assert comparison.groups[0].finished == sequential.groups[0].finished
    raised, killed = comparison.failures
    assert "seed 1: RuntimeError: the simulator broke" in raised
    assert "seed 2: The worker failed" in killed
    assert "2/4, 2 failed" in comparison.format_table()
    assert len(list((tmp_path / "outcomes").iterdir())) == 2


def test_names_stay_text_in_tables_and_figures(tmp_path):
    name = "=cmd|'/../$\\frac{$<b>\x07"
    task = larl.Task(name, "", {}, Corridor, labels)
    larl.compare(task, seeds=1, out=tmp_path, **{**ROLLOUT_SWEEP, "advice": "F key | F door"})
    assert read_csv(tmp_path / "runs.csv")[0]["task"] == f"'{name}"
    assert "F key \\| F door" in (tmp_path / "summary.md").read_text()
    (picture,) = tmp_path.glob("curves-*.svg")
    assert ElementTree.parse(picture).getroot().tag.endswith("svg")


def test_a_model_is_asked_in_each_run_that_names_it():
    (reply,) = larl.find_task("office-egc").replies
    settings = {**SHORT_SWEEP, "advice": ["llm", "none"], "steps": 100}
    runs = larl.compare("office-egc", seeds=1, llm=lambda messages: reply, **settings).runs
    assert [run["model_calls"] for run in runs] == [1, 0]


def test_other_files_in_the_directory_are_not_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(LarlError, match="would be overwritten"):
        larl.compare("traffic-2", out=tmp_path, **SHORT_SWEEP)
    assert (tmp_path / "summary.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("tasks", "changes", "message"),
    [
        ([], {}, "at least one task"),
        (["traffic-1", "traffic-1"], {}, "2 of the tasks"),
        ("traffic-1", {"methods": "papr"}, "Did you mean paper"),
        ("traffic-1", {"advice": "rigth"}, "Did you mean right"),
        ("traffic-1", {"advice": "llm"}, "needs a model"),
        ("traffic-1", {"llm": str}, "no run would use it"),
        ("traffic-1", {"seeds": 0}, "1 or more"),
        ("traffic-1", {"seeds": 10**9}, "from 1 to 1,000"),
        ("traffic-1", {"options": {"paper": {"speed": 1}}}, "Every run failed.*speed"),
        ("FrozenLake-v1", {"advice": "true-machine"}, "no known true machine"),
    ],
)
def test_an_invalid_argument_is_explained(tasks, changes, message):
    with pytest.raises(LarlError, match=message):
        larl.compare(tasks, **{**SHORT_SWEEP, **changes})


def test_a_key_is_not_sent_to_a_cluster():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        model = larl.OpenAIChat("any", base_url=f"http://{address}/v1", api_key="FAKE-KEY")
        with pytest.raises(LarlError, match="key would be sent"):
            larl.compare("traffic-1", llm=model, scheduler=f"tcp://{address}")


def test_a_task_file_is_bundled_with_its_transitive_imports_only(walk):
    sources = {
        "walk_rules.py": "# See notes.\nfrom walk_parts.sizes import LENGTH\n",
        "walk_parts/__init__.py": "",
        "walk_parts/sizes.py": "from .base import LENGTH\ndef load(): import walk_deferred\n",
        "walk_parts/base.py": "LENGTH = 4\n",
        "walk_deferred.py": "",
    }
    for name, text in {**sources, "notes.py": "", "walk_parts/unused.py": ""}.items():
        (walk.parent / name).parent.mkdir(exist_ok=True)
        (walk.parent / name).write_text(text)
    assert set(dict(serialize_task(walk).files)) == {*sources, "walk.toml", "walk_world.py"}


def test_the_saved_example_of_an_outcome_still_reads():
    result = read_result(Path(__file__).parents[1] / "examples" / "outcome-v1.json")
    assert (result.measure, result.solved_at, result.states) == ("mean return", 100, 1)


def test_a_world_model_and_a_log_add_their_methods(tmp_path):
    task = "errand-4-3-2-0"
    source = larl.train(task, steps=1_500)
    settings = {"advice": "right", "seeds": 2, "steps": 1_000, "workers": 1, "out": tmp_path}
    settings |= {"methods": ["plan", "transfer", "offline"], "world_model": source.world_model}
    plan, transfer, offline = larl.compare(task, log=source, **settings).groups
    assert plan.solved == transfer.solved == offline.solved == 2
    assert max(transfer.steps) < min(plan.steps)
    assert offline.runs[0].curve != offline.runs[1].curve
    assert larl.compare(task, log=source, **settings).reused == 6
    assert larl.compare(task, log=larl.train(task, steps=300), **settings).reused == 4
    with pytest.raises(larl.LarlError, match="'offline' needs a log"):
        larl.compare(task, **settings)
    with pytest.raises(larl.LarlError, match="Add the method 'offline'"):
        larl.compare(task, methods="plan", log=source)
