"""A GIF of one evaluation episode, beside the reward machine with its current state marked."""

import os
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from larl.arguments import make_argument_error, require_integer
from larl.automata import Label, RewardMachine, format_label
from larl.automata.formats.drawing import render_image
from larl.errors import LarlError
from larl.report.scenes import TEXT_COLOR, Scene, create_scene
from larl.storage import expand_path, write_atomically
from larl.training.rollout import Step
from larl.training.run import Run
from larl.training.stored_task import load_stored_task, make_evaluation_seed, make_rollout_runner
from larl.training.tasks import EnvLike, LabelsLike, as_task
from larl.worlds.task import Task


@dataclass(frozen=True)
class AnimationConfig:
    panel_size: int = 440
    margin: int = 16
    caption_height: int = 30
    max_frames: int = 200
    """A longer episode is shown at every second step, or every fourth, and so on."""
    max_drawn_edges: int = 40
    palette_samples: int = 8
    step_milliseconds: int = 150
    pause_milliseconds: int = 900
    """At the first step, the last, and each change of the machine's state."""


_CONFIG = AnimationConfig()


@dataclass(frozen=True)
class Frame:
    step: int
    picture: Image.Image
    machine_state: str
    caption: str


def save_animation(
    run: Run,
    path: str | os.PathLike[str],
    env: EnvLike | None = None,
    labels: LabelsLike | None = None,
    *,
    seed: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write a GIF of one episode of the run's policy.

    `env` and `labels` are as for `evaluate`. A built-in task, a text map or a MiniGrid level
    needs neither.
    """
    if not isinstance(run, Run):
        raise LarlError(f"run is a {type(run).__name__}. Pass the result of train, or of load.")
    if not isinstance(path, str | os.PathLike):
        raise make_argument_error("path", path, "the path of a .gif file")
    file = expand_path(path)
    if file.suffix.lower() != ".gif":
        raise LarlError(f"Cannot write {file}: an animation is a GIF. End the name with .gif.")
    if file.exists() and not overwrite:
        raise LarlError(f"{file} exists. Pass overwrite=True, or choose another name.")
    task = load_stored_task(run) if env is None else as_task(env, labels)
    if task is None:
        raise LarlError("The run used a custom environment. Pass it as env, with its labels.")
    seed = make_evaluation_seed(run) if seed is None else require_integer("seed", seed, 0)
    write_atomically(file, encode_gif(run.machine, record_frames(run, task, seed, env)))


def record_frames(run: Run, task: Task, seed: int, given: EnvLike | None = None) -> list[Frame]:
    with make_rollout_runner(run, task, given) as runner:
        scene = create_scene(runner.env, task.grid, _CONFIG.panel_size)
        recorder = _FrameRecorder(run.machine, scene)
        for step in runner.run_episode(seed, recorder.record_reset):
            recorder.record_step(step)
    return recorder.frames


@dataclass
class _FrameRecorder:
    machine: RewardMachine
    scene: Scene
    frames: list[Frame] = field(default_factory=list)
    stride: int = 1
    total_reward: float = 0.0
    last_label: str = "none"

    def record_reset(self, observation: Any, label: Label) -> None:
        state = self.machine.step(self.machine.initial, label)[0] if label else self.machine.initial
        self.frames.append(self._create_frame(0, observation, label, state))

    def record_step(self, step: Step) -> None:
        previous = self.frames[-1]
        self.total_reward += step.reward
        state = self.machine.step(previous.machine_state, step.label)[0]
        frame = self._create_frame(previous.step + 1, step.next_observation, step.label, state)
        if step.terminated or step.truncated:
            ending = "terminated" if step.terminated else "truncated"
            frame = replace(frame, caption=f"{frame.caption}    {ending}")
        if len(self.frames) > _CONFIG.max_frames:
            self.stride *= 2
            self.frames[:] = [x for x in self.frames if x.step % self.stride == 0]
        elif previous.step % self.stride:
            self.frames.pop()
        self.frames.append(frame)

    def _create_frame(self, step: int, observation: Any, label: Label, state: str) -> Frame:
        self.last_label = f"{format_label(label):.50}" if label else self.last_label
        caption = (
            f"Step {step:,}    State {state:.20}    Return {self.total_reward:.4g}    "
            f"Last label {self.last_label}"
        )
        return Frame(step, self.scene(observation), state, caption)


def encode_gif(machine: RewardMachine, frames: list[Frame]) -> bytes:
    diagrams = _draw_diagrams(machine, {frame.machine_state for frame in frames})
    # With one palette, the file holds only the pixels that change between frames.
    samples = [*frames[:: 1 + len(frames) // _CONFIG.palette_samples], frames[-1]]
    pixels = np.concatenate([np.asarray(_compose_image(x, diagrams))[::2, ::2] for x in samples])
    palette = Image.fromarray(pixels).quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        _compose_image(frame, diagrams).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    is_changed = (old.machine_state != new.machine_state for old, new in pairwise(frames[:-1]))
    durations = [
        _CONFIG.pause_milliseconds if is_paused else _CONFIG.step_milliseconds
        for is_paused in (True, *is_changed, True)
    ]
    buffer = BytesIO()
    next(images).save(
        buffer, "GIF", save_all=True, append_images=images, duration=durations, loop=0
    )
    return buffer.getvalue()


def _compose_image(frame: Frame, diagrams: dict[str, Image.Image]) -> Image.Image:
    margin, panel_size, picture = _CONFIG.margin, _CONFIG.panel_size, frame.picture
    height = max([picture.height, *(diagram.height for diagram in diagrams.values())])
    width, top = picture.width + 3 * margin + panel_size, margin + _CONFIG.caption_height
    image = Image.new("RGB", (width, top + height + margin), "white")
    image.paste(picture, (margin, top + (height - picture.height) // 2))
    if diagram := diagrams.get(frame.machine_state):
        left = width - margin - (panel_size + diagram.width) // 2
        image.paste(diagram, (left, top + (height - diagram.height) // 2))
    ImageDraw.Draw(image).text((margin, margin), frame.caption, TEXT_COLOR, font_size=16)
    return image


def _draw_diagrams(machine: RewardMachine, states: set[str]) -> dict[str, Image.Image]:
    """For each of `states`, in the direction that fits the panel best. None if it is too large."""
    if max(len(machine), len(machine.edges)) > _CONFIG.max_drawn_edges:
        return {}

    def draw_diagram(state: str, direction: str) -> Image.Image:
        return Image.open(BytesIO(render_image(machine, "png", state, direction))).convert("RGB")

    wide, tall = (max(draw_diagram(machine.initial, x).size) for x in ("LR", "TB"))
    direction = "TB" if wide > max(tall, 1.5 * _CONFIG.panel_size) else "LR"
    diagrams = {state: draw_diagram(state, direction) for state in states}
    for diagram in diagrams.values():
        diagram.thumbnail((_CONFIG.panel_size, _CONFIG.panel_size))
    return diagrams
