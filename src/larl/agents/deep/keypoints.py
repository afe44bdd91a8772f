"""A convolutional network that outputs keypoints by spatial softmax (Finn et al. 2016).

It is trained without rewards or labels, by maximum likelihood: the positions and colors of a
frame's foreground pixels follow a Gaussian mixture whose components are centered on the keypoints.
Unlike a reconstruction loss, this has a gradient however far a keypoint is from its object.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from larl.agents.deep.network import Weights

_STRIDE = 2


@dataclass(frozen=True)
class KeypointConfig:
    keypoint_count: int = 12
    hidden_channels: int = 16
    update_count: int = 200
    batch_size: int = 16
    pixel_sample_size: int = 64
    """The number of foreground pixels of each frame that estimate its likelihood."""
    learning_rate: float = 0.003
    mixture_learning_rate: float = 0.05
    initial_spread: float = 8.0
    min_spread: float = 1.5
    """The standard deviation of a component's position, in pixels."""
    color_spread: float = 0.15
    outlier_weight: float = 0.01


def locate_keypoints(weights: Weights, frames: Tensor, foreground: Tensor) -> Tensor:
    """The (row, column) of each keypoint in pixels, as [frame, keypoint, 2].

    `frames` are in [0, 1], and `foreground` is a mask with one channel.
    """
    inputs = torch.cat([foreground, foreground * (4 * frames - 2)], dim=1)
    hidden = functional.conv2d(inputs, weights["input"], stride=_STRIDE, padding=1).relu()
    hidden = functional.conv2d(hidden, weights["hidden"], padding=1).relu()
    prior = functional.avg_pool2d(foreground, _STRIDE).add(1e-7).log()
    logits = functional.conv2d(hidden, weights["output"]) + prior
    centers = get_pixel_centers(*logits.shape[2:], logits.device)
    return logits.flatten(2).softmax(dim=2) @ (_STRIDE * centers)


@cache
def get_pixel_centers(height: int, width: int, device: torch.device) -> Tensor:
    """The (row, column) of each pixel's center, in row-major order."""
    return torch.cartesian_prod(torch.arange(height), torch.arange(width)).add(0.5).to(device)


def initialize_weights(
    channel_count: int, config: KeypointConfig, generator: torch.Generator
) -> dict[str, Tensor]:
    hidden = config.hidden_channels
    shapes = {
        "input": (hidden, channel_count + 1, 2 * _STRIDE, 2 * _STRIDE),
        "hidden": (hidden, hidden, 3, 3),
        "output": (config.keypoint_count, hidden, 1, 1),
    }
    return {
        name: torch.randn(shape, generator=generator) / math.sqrt(math.prod(shape[1:]))
        for name, shape in shapes.items()
    }


class KeypointModel(torch.nn.Module):
    """The network's `weights` and the mixture's parameters, for `frames` that have a foreground."""

    def __init__(
        self, frames: Tensor, foreground: Tensor, config: KeypointConfig, generator: torch.Generator
    ) -> None:
        super().__init__()
        self._config, self._generator = config, generator
        self._frames, self._foreground = frames, foreground
        count, channel_count = config.keypoint_count, frames.shape[1]
        self.weights = torch.nn.ParameterDict(initialize_weights(channel_count, config, generator))
        colors = self._sample_pixels(torch.arange(len(frames)))[1].flatten(0, 1).cpu()
        self.colors = torch.nn.Parameter(_select_distant_rows(colors, count, generator))
        self.logits = torch.nn.Parameter(torch.zeros(count))
        self.log_spreads = torch.nn.Parameter(torch.full((count,), math.log(config.initial_spread)))
        self.to(frames.device)

    @property
    def spreads(self) -> Tensor:
        return self._config.min_spread + self.log_spreads.exp()

    def fit_parameters(self) -> None:
        config, mixture = self._config, [self.colors, self.logits, self.log_spreads]
        groups = [
            {"params": self.weights.parameters(), "lr": config.learning_rate},
            {"params": mixture, "lr": config.mixture_learning_rate},
        ]
        optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.update_count)
        shape = config.update_count, config.batch_size
        for indices in torch.randint(len(self._frames), shape, generator=self._generator):
            log_ratios = self._compute_log_ratios(indices) + self.logits.log_softmax(dim=0)
            log_ratios = functional.pad(log_ratios, (0, 1), value=math.log(config.outlier_weight))
            optimizer.zero_grad()
            torch.autograd.backward(-log_ratios.logsumexp(dim=2).mean())
            optimizer.step()
            schedule.step()

    def count_visible_frames(self) -> Tensor:
        """For each keypoint, the frames in which it explains a pixel better than chance does."""
        return (self._compute_log_ratios(torch.arange(len(self._frames))).amax(dim=1) > 0).sum(
            dim=0
        )

    def _compute_log_ratios(self, indices: Tensor) -> Tensor:
        """Each component's log density over the uniform one, as [frame, pixel, keypoint]."""
        positions, colors = self._sample_pixels(indices)
        frames, foreground = self._frames[indices], self._foreground[indices]
        keypoints = locate_keypoints(dict(self.weights), frames, foreground)
        _, channel_count, height, width = frames.shape
        variances, color_variance = self.spreads.square(), self._config.color_spread**2
        return (
            math.log(height * width)
            - _compute_squared_distances(positions, keypoints) / (2 * variances)
            - torch.log(math.tau * variances)
            - _compute_squared_distances(colors, self.colors) / (2 * color_variance)
            - channel_count / 2 * math.log(math.tau * color_variance)
        )

    def _sample_pixels(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The positions and colors of foreground pixels, by systematic sampling."""
        frames, count = self._frames[indices], self._config.pixel_sample_size
        cumulative = self._foreground[indices].flatten(1).cumsum(dim=1)
        offsets = torch.rand(len(indices), 1, generator=self._generator)
        quantiles = ((torch.arange(count) + offsets) / count).to(frames.device)
        pixels = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:])
        colors = frames.flatten(2).take_along_dim(pixels[:, None], dim=2).mT
        return get_pixel_centers(*frames.shape[2:], frames.device)[pixels], colors


def _compute_squared_distances(points: Tensor, centers: Tensor) -> Tensor:
    center_norms = centers.square().sum(dim=-1).unsqueeze(-2)
    return points.square().sum(dim=-1, keepdim=True) - 2 * points @ centers.mT + center_norms


def _select_distant_rows(rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """The seeding of k-means++, so that a small object gets a component of its own color."""
    distances, selected = torch.full((len(rows),), float(rows.shape[1])), []
    for _ in range(count):
        selected.append(rows[torch.multinomial(distances + 1e-6, 1, generator=generator)])
        distances = distances.minimum((rows - selected[-1]).square().sum(dim=1))
    return torch.cat(selected)
