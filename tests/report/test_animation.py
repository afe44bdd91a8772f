"""The GIF of an evaluation episode."""

import numpy as np
import pytest
from PIL import Image, ImageSequence
from support.corridor import LENGTH, OPTIMAL_LENGTH, START, Corridor, labels
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.report.animation import record_frames


class RenderedCorridor(Corridor):
    metadata = frozendict(render_modes=["rgb_array"])

    def render(self):
        assert self.render_mode == "rgb_array"
        pixels = np.zeros((1, LENGTH, 3), np.uint8)
        pixels[0, self.position, 0] = 255
        return pixels


def read_frames(path):
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(image)]


def find_color(frame, color):
    """The mean row and column of the pixels near `color`."""
    return np.argwhere(abs(frame - color).max(axis=2) < 12).mean(axis=0)


def test_frames_show_the_rendered_environment_and_mark_the_machine_state(tmp_path):
    run, env = larl.train(Corridor(), labels, steps=400), RenderedCorridor()
    larl.save_animation(run, tmp_path / "a.gif", env, labels)
    frames = read_frames(tmp_path / "a.gif")
    assert len(frames) == OPTIMAL_LENGTH + 1
    columns = [find_color(frame, (255, 0, 0))[1] for frame in frames]
    assert np.argmin(columns) == START and np.argmax(columns) == OPTIMAL_LENGTH
    markers = np.array([find_color(frame, (0x25, 0x63, 0xEB)) for frame in frames])
    assert np.flatnonzero(abs(np.diff(markers, axis=0)).max(axis=1) > 20).tolist() == [START - 1]
    assert env.render_mode is None and not env.closed


def test_a_long_episode_is_subsampled_and_keeps_both_ends():
    task = larl.find_task("office-egc")
    run = larl.train(task, method="q-learning", steps=10)
    assert [frame.step for frame in record_frames(run, task, 0)] == list(range(0, 1_001, 8))


def test_eval_writes_a_video_and_replaces_no_file(tmp_path):
    run = larl.train("errand-4-3-2-0", steps=400, out=tmp_path / "run")
    command = ["eval", str(run.folder), "--episodes", "1", "--video", str(tmp_path / "a.gif")]
    assert CliRunner().invoke(build_app(), command).exit_code == 0
    length = larl.evaluate(run.policy, "errand-4-3-2-0", episodes=1, seed=1).mean_length
    assert len(read_frames(tmp_path / "a.gif")) == length + 1
    assert "exists" in str(CliRunner().invoke(build_app(), command).exception)
    with pytest.raises(larl.LarlError, match=r"\.gif"):
        larl.save_animation(run, tmp_path / "a.mp4")
