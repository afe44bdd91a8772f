"""Writes a run's events, episodes and exact values for TensorBoard."""

import os
from collections import Counter
from textwrap import indent
from typing import Any
lazy from io import BytesIO

import numpy as np
lazy from PIL import Image

from larl.automata import RewardMachine
from larl.automata.formats.drawing import can_draw, render_image
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError, require_extra
from larl.events import Event
from larl.storage import expand_path
from larl.training.value_curve import ValueCurve
from larl.worlds.solved import compute_share

_COUNTED_EVENTS = frozendict(
    advice="advice/received", advice_refuted="advice/refuted", model_call="advice/model_calls"
)


class TensorBoardLogger:
    """Each call writes what is new. A resumed run is written again from its first step."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        if not isinstance(directory, str | os.PathLike) or not os.fspath(directory):
            raise LarlError(f"tensorboard is {directory!r:.80}. Give the path of a directory.")
        self._library = require_extra("tensorboardX", "tensorboard")
        # An absolute path, since the library uploads to a name such as s3://bucket.
        self._directory = expand_path(directory).absolute()
        self._writer: Any = None
        self._event_count = self._episode_count = self._point_count = 0
        self._kind_counts = Counter[str]()

    def write_progress(
        self, events: list[Event], dataset: TransitionDataset, curve: ValueCurve
    ) -> None:
        self._writer = self._writer or self._open_writer()
        for event in events[self._event_count :]:
            self._write_event(event)
        for step, value in curve.points[self._point_count :]:
            self._writer.add_scalar("policy/exact_value", value, step)
            self._writer.add_scalar("policy/share", compute_share(value, curve.optimum or 0), step)
        self._write_episodes(dataset)
        self._event_count, self._point_count = len(events), len(curve.points)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _open_writer(self) -> Any:
        try:
            # `purge_step` hides an earlier run in the directory.
            return self._library.SummaryWriter(str(self._directory), purge_step=0, flush_secs=5)
        except OSError as error:
            raise LarlError(
                f"Cannot write to {self._directory}: {error.strerror}. Choose another directory."
            ) from error

    def _write_event(self, event: Event) -> None:
        writer = self._writer
        # TensorBoard reads Markdown, in which an indented block stays text.
        text = indent(event.message.encode(errors="backslashreplace").decode(), "    ")
        writer.add_text(f"events/{event.kind}", text, event.step)
        self._kind_counts[event.kind] += 1
        if tag := _COUNTED_EVENTS.get(event.kind):
            writer.add_scalar(tag, self._kind_counts[event.kind], event.step)
        if event.kind == "hypothesis" and "machine" in event.data:
            machine = RewardMachine.from_json(event.data["machine"])
            writer.add_scalar("hypothesis/states", len(machine), event.step)
            if can_draw(machine):
                image = Image.open(BytesIO(render_image(machine, "png"))).convert("RGB")
                pixels = np.asarray(image)
                writer.add_image("hypothesis/machine", pixels, event.step, dataformats="HWC")

    def _write_episodes(self, dataset: TransitionDataset, max_points: int = 100) -> None:
        """The mean of each group of new episodes, at the step on which the group ended."""
        bounds = dataset.bounds.array[self._episode_count :]
        if len(bounds) < 2:
            return
        rewards = dataset.reward.array[: bounds[-1]]
        returns = np.add.reduceat(rewards, bounds[:-1])
        env_bounds = bounds - dataset.reset_steps.array.searchsorted(bounds)
        for group in np.array_split(np.arange(len(returns)), min(len(returns), max_points)):
            step = int(env_bounds[group[-1] + 1])
            length = (step - env_bounds[group[0]]) / len(group)
            self._writer.add_scalar("episode/return", returns[group].mean(), step)
            self._writer.add_scalar("episode/length", length, step)
        self._episode_count = dataset.episodes
