"""Pictures of an environment's current state, for an animation."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from larl.worlds.grid import Cell, Grid

type Scene = Callable[[Any], Image.Image]
"""Draws the environment, given its latest observation."""

TEXT_COLOR = "#1f2937"
_MIN_IMAGE_SIDE = 16


def create_scene(env: Any, grid: Grid | None, size: int) -> Scene:
    """The task's map; or else `env.render()`; or else the observation, as an image or as text."""
    if grid is not None:
        return _GridScene(grid, size)
    env = getattr(env, "env", env) if isinstance(env.action_space, dict) else env  # a team's
    if "rgb_array" in getattr(env, "metadata", {}).get("render_modes", ()):
        return lambda observation: _fit_image(_render_env(env), size)
    return lambda observation: _draw_observation(observation, size)


def _render_env(env: Any) -> Image.Image:
    """The mode is set for this call alone, since a task's `make_env` takes no arguments."""
    base = getattr(env, "unwrapped", env)
    previous_mode, base.render_mode = base.render_mode, "rgb_array"
    try:
        return Image.fromarray(np.asarray(base.render(), np.uint8))
    finally:
        base.render_mode = previous_mode


def _fit_image(image: Image.Image, size: int) -> Image.Image:
    scale = size / max(image.size)
    resampling = Image.Resampling.NEAREST if scale > 2 else Image.Resampling.BILINEAR
    new_size = max(1, round(scale * image.width)), max(1, round(scale * image.height))
    return image.convert("RGB").resize(new_size, resampling)


def _draw_observation(observation: Any, size: int) -> Image.Image:
    is_image = isinstance(observation, np.ndarray) and observation.dtype == np.uint8
    if is_image and observation.shape[2:] == (3,) and min(observation.shape[:2]) >= _MIN_IMAGE_SIDE:
        return _fit_image(Image.fromarray(observation), size)
    image = Image.new("RGB", (size, size // 2), "#f3f4f6")
    with np.printoptions(precision=3, suppress=True, threshold=60):
        lines = textwrap.wrap(f"{observation!s:.600}", 52, max_lines=8)
    text, font = "\n".join(["Observation", *lines]), ImageFont.load_default(15)
    ImageDraw.Draw(image).text((12, 12), text, TEXT_COLOR, font)
    return image


class _GridScene:
    """The map, with the agent and the cells that it has visited."""

    def __init__(self, grid: Grid, size: int) -> None:
        self._grid, self._size = grid, size
        self._unit = unit = max(1, min(56, size // max(grid.width, grid.height)))
        self._map = Image.new("RGB", (unit * grid.width + 1, unit * grid.height + 1), "white")
        self._last_center: tuple[float, float] | None = None
        draw = ImageDraw.Draw(self._map)
        for cell in np.ndindex(grid.width, grid.height) if unit > 5 else ():
            draw.rectangle(self._get_box(cell), outline="#e5e7eb")
        for cell in grid.blocked:
            draw.rectangle(self._get_box(cell), "#cbd5e1")
        for cell in grid.objects:
            draw.rectangle(self._get_box(cell), "#fef3c7", "#f59e0b")
        for wall in grid.walls:
            lefts, tops, rights, bottoms = zip(*map(self._get_box, wall), strict=True)
            draw.line((max(lefts), max(tops), min(rights), min(bottoms)), "#4b5563", 3)
        draw.rectangle((0, 0, self._map.width - 1, self._map.height - 1), outline="#4b5563")
        self._names = Image.new("L", self._map.size)
        font = ImageFont.load_default(11)
        for cell, label in grid.objects.items() if unit > 9 else ():
            name = " ".join(sorted(label))[: unit // 4]
            ImageDraw.Draw(self._names).text(self._get_center(cell), name, 255, font, "mm")

    def __call__(self, observation: Any) -> Image.Image:
        x, y = center = self._get_center(self._grid.find_cell(observation))
        if self._last_center is not None:
            ImageDraw.Draw(self._map).line((self._last_center, center), "#93c5fd", 3)
        self._last_center, image = center, self._map.copy()
        image.paste("#78350f", self._names)
        ImageDraw.Draw(image).circle((x, y), max(3, 0.28 * self._unit), "#2563eb")
        return image if max(image.size) <= self._size + 1 else _fit_image(image, self._size)

    def _get_box(self, cell: tuple[int, ...]) -> tuple[int, int, int, int]:
        """The grid's y points up, and an image's down."""
        left, top = self._unit * cell[0], self._unit * (self._grid.height - 1 - cell[1])
        return left, top, left + self._unit, top + self._unit

    def _get_center(self, cell: Cell) -> tuple[float, float]:
        left, top, right, bottom = self._get_box(cell)
        return (left + right) / 2, (top + bottom) / 2
