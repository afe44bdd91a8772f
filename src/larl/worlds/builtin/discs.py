"""Draws the continuous worlds, which consist of colored discs in a square."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

RENDER_METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}
RENDER_SIZE = 256
RGB_VALUES = {
    "red": (220, 40, 40),
    "green": (40, 180, 60),
    "blue": (50, 80, 230),
    "yellow": (230, 210, 40),
    "purple": (150, 60, 200),
    "orange": (240, 140, 30),
    "cyan": (40, 200, 210),
    "pink": (240, 130, 180),
    "magenta": (220, 40, 220),
    "aqua": (40, 200, 210),
    "white": (255, 255, 255),
}

type Disc = tuple[str, Any, float]
"""A key of `RGB_VALUES`, the center (x, y), and the radius."""


def draw_discs(
    discs: Iterable[Disc], half_width: float, size: int = RENDER_SIZE
) -> NDArray[np.uint8]:
    """An RGB image of the square [-half_width, half_width]^2, with y up and later discs on top."""
    image = np.zeros((size, size, 3), np.uint8)
    centers = half_width * np.linspace(1 / size - 1, 1 - 1 / size, size)
    for color, (x, y), radius in discs:
        squared_distances = np.add.outer((centers[::-1] - y) ** 2, (centers - x) ** 2)
        image[squared_distances <= radius**2] = RGB_VALUES[color]
    return image
