"""Recognizes image spaces, and converts their values to frames of a bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from larl.errors import LarlError

MIN_SIDE = 24
"""A smaller array, such as a symbolic grid, is flattened."""
MAX_SIDE = 64
MAX_CHANNELS = 4


@dataclass(frozen=True, eq=False)
class ImageFormat:
    """A value of `space` is `stack_size` frames, oldest first, of `channel_count` channels."""

    space: spaces.Box
    stack_size: int
    channel_count: int
    size: tuple[int, int]
    is_channels_last: bool

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """The channels, height and width of each frame that `convert_images` returns."""
        height, width = (math.ceil(side / self._pool_size) for side in self.size)
        return self.channel_count, height, width

    def convert_images(self, images: Sequence[Any]) -> torch.Tensor:
        """A float tensor [image, frame, channel, row, column], downsampled to `MAX_SIDE`."""
        return torch.stack([self._convert_image(np.asarray(image)) for image in images])

    def _convert_image(self, image: Any) -> torch.Tensor:
        if image.shape != self.space.shape:
            raise LarlError(f"An image has shape {image.shape}. Expected {self.space.shape}.")
        if image.dtype.kind == "f" and not np.isfinite(image).all():
            raise LarlError("An image has NaN or infinite values. Expected finite ones.")
        frames = torch.from_numpy(image.astype(np.float32))
        if self.is_channels_last:
            frames = frames.movedim(-1, -3)
        frames = frames.reshape(self.stack_size, self.channel_count, *self.size)
        if self._pool_size > 1:
            frames = torch.nn.functional.avg_pool2d(frames, self._pool_size, ceil_mode=True)
        return frames

    @property
    def _pool_size(self) -> int:
        return math.ceil(max(self.size) / MAX_SIDE)


def find_image_format(space: spaces.Space[Any]) -> ImageFormat | None:
    """The format of a `Box` within [0, 255] that has the shape of an image or a stack of images."""
    if not isinstance(space, spaces.Box) or (space.low < 0).any() or (space.high > 255).any():
        return None
    shape = space.shape
    is_channels_last = len(shape) > 2 and shape[-1] <= MAX_CHANNELS
    if is_channels_last:
        shape = (*shape[:-3], shape[-1], *shape[-3:-1])
    elif len(shape) == 3 and shape[0] != 3:  # a stack of grayscale frames
        shape = (shape[0], 1, *shape[1:])
    if not 2 <= len(shape) <= 4:
        return None
    stack_size, channel_count, height, width = (1, 1, *shape)[-4:]
    if min(height, width) < MIN_SIDE or max(stack_size, channel_count) >= MIN_SIDE:
        return None
    return ImageFormat(space, stack_size, channel_count, (height, width), is_channels_last)
