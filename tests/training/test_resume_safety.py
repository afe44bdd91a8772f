import subprocess
import sys
import time
from pathlib import Path

import pytest
from gymnasium.wrappers import TransformAction
from support.corridor import Corridor, labels

import larl
from larl.worlds import grid_task, parse_grid
from larl.worlds.exact import ExactEvaluator

MAP = "a...b\n.....\n..@..\n.....\n....c"
TRUTH = larl.RewardMachine.from_dfa(larl.Dfa.milestones("a", "b", "c"))


def make_task(text=MAP, truth=TRUTH, slip=0.1):
    grid = parse_grid(text, {name: name for name in "abc"})
    return grid_task("room", grid, truth, slip=slip, episode_steps=100)


def train_task(task, out, steps, **arguments):
    return larl.train(task.make_env(), out=out, steps=steps, resume=True, **arguments)


def test_a_second_writer_is_refused_until_the_first_stops(tmp_path):
    short_run = larl.train(Corridor(), labels, steps=100, out=tmp_path)
    errors = []

    def write_concurrently(step):
        for write_run in (
            lambda: larl.train(Corridor(), labels, steps=150, out=tmp_path, resume=True),
            lambda: larl.train(Corridor(), labels, steps=150, out=tmp_path, overwrite=True),
            lambda: short_run.save(tmp_path, overwrite=True),
            lambda: short_run.save(tmp_path / "unfinished-replacement"),
        ):
            with pytest.raises(larl.LarlError, match="Another run is writing") as caught:
                write_run()
            errors.append(caught.value)

    larl.train(
        Corridor(), labels, steps=300, out=tmp_path, resume=True, on_progress=write_concurrently
    )
    assert errors and larl.load(tmp_path).steps == 300
    assert larl.train(Corridor(), labels, steps=310, out=tmp_path, resume=True).steps == 310


def test_the_lock_holds_between_processes_and_ends_with_its_owner(tmp_path):
    script = (
        "import sys, time, larl; from support.corridor import Corridor, labels;"
        "wait = lambda step: step > 200 and (print(flush=True), time.sleep(300));"
        "larl.train(Corridor(), labels, steps=1000, out=sys.argv[1], on_progress=wait)"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as owner:
        try:
            owner.stdout.readline()
            with pytest.raises(larl.LarlError, match="Another run is writing"):
                larl.train(Corridor(), labels, steps=300, out=tmp_path, resume=True)
        finally:
            owner.kill()
    assert larl.train(Corridor(), labels, steps=300, out=tmp_path, resume=True).steps == 300


def test_a_call_that_fails_before_any_step_leaves_no_directory(tmp_path):
    with pytest.raises(larl.LarlError, match="gamma"):
        larl.train(Corridor(), labels, gamma=2, out=tmp_path / "runs" / "first")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "changed",
    [
        make_task("....b\n.....\n..@..\n.....\na...c"),
        make_task("a...b\n.....\n..@..\n.....\nc...."),
        make_task("a#..b\n.#...\n.#@..\n.....\n....c"),
        make_task(truth=larl.RewardMachine.from_dfa(larl.Dfa.milestones("b", "c", "a"))),
    ],
    ids=["first station", "last station", "wall", "reward"],
)
def test_resuming_in_a_changed_environment_keeps_the_saved_run(tmp_path, changed):
    saved = train_task(make_task(), tmp_path, 2_000)
    with pytest.raises(larl.LarlError, match=r"environment has changed.*is kept") as caught:
        train_task(changed, tmp_path, 10_000)
    kept = larl.load(tmp_path)
    assert (kept.traces, kept.events) == (saved.traces, saved.events)
    assert ExactEvaluator(make_task(), 0.99).share(kept.policy) >= 0.95
    assert larl.load(tmp_path / "changed-environment").steps == caught.value.run.steps > 2_000


def test_checkpoints_written_before_the_change_is_detected_are_undone(tmp_path):
    saved = larl.train(Corridor(), labels, steps=300, out=tmp_path)
    checkpoint_steps = []

    def wait_for_checkpoint(step):
        checkpoint_steps.append(larl.load(tmp_path).steps)
        time.sleep(1.1 * (len(checkpoint_steps) == 1))

    # The actions swap only after a checkpoint, and before most conditions have recurred.
    env = Corridor()
    swapped = TransformAction(env, lambda action: action ^ (env.calls >= 10), env.action_space)
    with pytest.raises(larl.LarlError, match="result of an action"):
        larl.train(
            swapped, labels, steps=3_000, out=tmp_path, resume=True, on_progress=wait_for_checkpoint
        )
    assert max(checkpoint_steps) > 300
    assert larl.load(tmp_path).traces == larl.load(tmp_path / "traces.jsonl") == saved.traces


@pytest.mark.parametrize("saved_steps", [30, 300, 2_000])
def test_slip_and_newly_discovered_rewards_are_not_a_change(tmp_path, saved_steps):
    train_task(make_task(slip=0.3), tmp_path, saved_steps)
    assert train_task(make_task(slip=0.3), tmp_path, 5_000).steps == 5_000
