import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.corridor import OPTIMAL_LENGTH, Corridor, labels

import larl

TESTS = Path(__file__).parents[1]
REPLY = json.dumps(larl.Dfa.milestones("key", "door").to_json())


def train_corridor(out, env=None, **arguments):
    return larl.train(
        env or Corridor(), **{"labels": labels, "steps": 600, "out": out, **arguments}
    )


def measure_episode_length(run):
    return larl.evaluate(run.policy, Corridor(), labels=labels, episodes=1).mean_length


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train_corridor(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def directory(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


def test_a_directory_restores_the_run(finished):
    loaded = larl.load(finished.folder)
    assert loaded.summary() == finished.summary()
    assert (loaded.traces, loaded.events) == (finished.traces, finished.events)
    assert measure_episode_length(loaded) == OPTIMAL_LENGTH
    assert larl.load(finished.folder / "machine.json") == finished.machine
    assert larl.load(finished.folder / "traces.jsonl") == finished.traces
    lines = (finished.folder / "events.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in lines] == [e.kind for e in finished.events]


@pytest.mark.parametrize(
    ("failure", "stopped"), [(RuntimeError, "error"), (KeyboardInterrupt, "interrupted")]
)
def test_a_failure_keeps_every_step_and_resuming_asks_the_model_nothing(tmp_path, failure, stopped):
    calls = []
    model_arguments = {
        "task": "Key, door.",
        "llm": lambda messages: calls.append(messages) or REPLY,
    }
    model_arguments["propositions"] = ["key", "door"]
    with pytest.raises(failure) as caught:
        train_corridor(tmp_path, Corridor(fail_at=345, failure=failure), **model_arguments)
    saved = larl.load(tmp_path)
    assert (saved.steps, saved.stopped, caught.value.run.steps) == (345, stopped, 345)

    env = Corridor()
    run = train_corridor(tmp_path, env, resume=True, **model_arguments)
    assert (env.calls, run.steps, len(calls), len(run.transcript)) == (255, 600, 1, 1)
    assert run.traces[: saved.episodes] == saved.traces
    assert measure_episode_length(run) == OPTIMAL_LENGTH


def test_without_a_directory_the_exception_holds_the_run(tmp_path):
    with pytest.raises(RuntimeError) as caught:
        train_corridor(None, Corridor(fail_at=500))
    caught.value.run.save(tmp_path)
    assert train_corridor(tmp_path, resume=True).steps == 600


def test_resumes_after_kill_9(tmp_path):
    script = (
        "import sys, larl; from support.corridor import Corridor, labels;"
        "larl.train(Corridor(900, 'kill'), labels=labels, steps=1000, out=sys.argv[1])"
    )
    process = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=TESTS, timeout=300)
    assert process.returncode == -signal.SIGKILL
    saved = larl.load(tmp_path)
    assert saved.stopped == "unfinished" and 550 < saved.steps <= 900
    env = Corridor()
    assert (
        measure_episode_length(train_corridor(tmp_path, env, resume=True, steps=1000))
        == OPTIMAL_LENGTH
    )
    assert env.calls == 1000 - saved.steps


@pytest.mark.parametrize("writes", range(9))
def test_resumes_whichever_write_was_the_last(tmp_path, monkeypatch, writes):
    remaining_writes, replace = iter(range(writes)), os.replace

    def replace_until_disk_is_full(source, target):
        if next(remaining_writes, None) is None:
            raise OSError(28, "No space remaining_writes on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_until_disk_is_full)
        with pytest.raises(larl.LarlError, match="No space") as caught:
            train_corridor(tmp_path)
    assert caught.value.run.steps >= 100
    with pytest.raises(RuntimeError) as resumed:
        train_corridor(tmp_path, Corridor(fail_at=1), resume=True)
    assert (resumed.value.run.steps > 100) == (writes >= 2)


def test_resuming_a_finished_run_makes_no_step(directory, finished):
    env = Corridor()
    assert train_corridor(directory, env, resume=True).machine == finished.machine
    assert env.calls == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "already holds a run"),
        ({"resume": True, "seed": 1}, "seed was 0 and is now 1"),
        ({"resume": True, "steps": 100}, "has made 600"),
        ({"resume": True, "gamma": 0.9}, "gamma was 0.99"),
        ({"resume": True, "method": "paper"}, "method was 'plan'"),
        ({"resume": True, "advice": "F key"}, "advice was"),
        ({"resume": True, "env": "FrozenLake-v1"}, "spaces was"),
        ({"resume": True, "overwrite": True}, "Choose one"),
        ({"overwrite": True, "labels": lambda *step: "key"}, "labelling function"),
    ],
)
def test_a_refused_call_leaves_the_old_run_as_it_was(directory, arguments, message):
    before = read_files(directory)
    with pytest.raises(larl.LarlError, match=message):
        train_corridor(directory, **arguments)
    assert read_files(directory) == before


def test_overwrite_replaces_the_run_and_nothing_else(directory):
    (directory / "notes.txt").write_text("mine")
    (directory / "report.html").write_text("of the old run")
    train_corridor(directory, overwrite=True, steps=50)
    assert larl.load(directory).steps == 50
    assert (directory / "notes.txt").exists() and not (directory / "report.html").exists()


@pytest.mark.parametrize("resume", [False, True])
def test_a_replacement_that_fails_leaves_the_old_run_and_is_kept_in_a_subdirectory(
    directory, resume
):
    def fail_late(step):
        if step >= 200:
            raise RuntimeError

    before, staging = read_files(directory), directory / "unfinished-replacement"
    with pytest.raises(RuntimeError) as caught:
        train_corridor(directory, overwrite=True, steps=500, on_progress=fail_late)
    assert {name: (directory / name).read_bytes() for name in before} == before
    assert (caught.value.run.folder, larl.load(staging).steps) == (staging, 200)

    run = train_corridor(
        staging if resume else directory, resume=resume, overwrite=not resume, steps=250
    )
    assert (run.folder, larl.load(directory).steps) == (directory, 250)
    assert not staging.exists()


@pytest.mark.parametrize("resume", [False, True])
def test_a_users_own_file_is_not_replaced(tmp_path, resume):
    (tmp_path / "traces.jsonl").write_text("mine")
    with pytest.raises(larl.LarlError, match=r"traces\.jsonl"):
        train_corridor(tmp_path, resume=resume)
    with pytest.raises(larl.LarlError, match="is a file"):
        train_corridor(tmp_path / "traces.jsonl" / "run", resume=resume)
    assert read_files(tmp_path) == {"traces.jsonl": b"mine"}


class PickleProbe:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["checkpoint.npz", "policy.npz"])
def test_a_pickle_in_a_directory_is_never_run(directory, tmp_path, name):
    np.savez(directory / name, document=np.array([PickleProbe(tmp_path / "ran")], object))
    with pytest.raises(larl.LarlError, match="corrupt"):
        larl.load(directory)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["checkpoint.npz", "policy.npz"])
def test_a_corrupt_file_is_named(directory, name):
    data = (directory / name).read_bytes()
    for corrupt_data in (b"", data[: len(data) // 2], data[:200] + b"?" * 20 + data[220:]):
        (directory / name).write_bytes(corrupt_data)
        with pytest.raises(larl.LarlError, match=f"{name} is corrupt"):
            larl.load(directory)


def test_a_later_version_is_refused(directory):
    document = np.frombuffer(b'{"kind": "run", "version": 3}', np.uint8)
    np.savez(directory / "checkpoint.npz", document=document)
    with pytest.raises(larl.LarlError, match="version 3"):
        larl.load(directory)


def test_resuming_a_converged_run_makes_no_steps_unless_asked(tmp_path):
    first, again = (larl.train("office-coffee", out=tmp_path, resume=True) for _ in range(2))
    assert (again.stopped, again.steps) == ("settled", first.steps)
    more = larl.train("office-coffee", out=tmp_path, resume=True, steps=first.steps + 50)
    assert more.steps == first.steps + 50


def test_a_name_too_long_for_a_file_raises_larl_error():
    with pytest.raises(larl.LarlError, match="too long"):
        larl.load("a" * 300)
