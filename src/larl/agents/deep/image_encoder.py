"""Encodes a frame as its moving objects' coordinates, and principal components of the rest."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from larl.agents.deep.keypoints import (
    KeypointConfig,
    KeypointModel,
    get_pixel_centers,
    initialize_weights,
    locate_keypoints,
)
from larl.agents.deep.network import Weights

# A pixel that differs from the background by this much more than noise is wholly foreground.
_FULL_CONTRAST = 0.2


@dataclass(frozen=True)
class EncoderConfig:
    keypoints: KeypointConfig = field(default_factory=KeypointConfig)
    first_fit_step: int = 200
    refit_growth: float = 3.0
    sample_size: int = 512
    """The number of distinct observations that one fit uses."""
    min_explained_variance: float = 0.9
    """The encoder is kept if it linearly explains this fraction of each of a refit's features."""
    noise_multiple: float = 4.0
    max_noise_floor: float = 0.25
    max_spread_fraction: float = 0.1
    """A component that is wider than this fraction of the frame is not an object."""
    mask_spreads: float = 3.0
    residual_quantile: float = 0.8
    """Residuals are measured at this quantile, which ignores brief occlusions."""
    max_components: int = 16
    min_component_variance: float = 0.001
    min_imputation_variance: float = 0.02
    """Like `min_component_variance`, a fraction of the foreground's variance."""


@dataclass(frozen=True, eq=False)
class ImageEncoder:
    """`weights` has the keypoint network's tensors, and these.

    - "scale", "background" and "noise_floor" define the foreground.
    - "readout" maps all keypoint coordinates to the features that are kept.
    - "components" maps the foreground's difference from the background to further features.
    """

    weights: Weights

    @classmethod
    def create_untrained(cls, frame_shape: tuple[int, ...]) -> "ImageEncoder":
        """An encoder whose only feature is 0."""
        config, background = KeypointConfig(), torch.zeros(frame_shape)
        weights = initialize_weights(frame_shape[0], config, torch.Generator())
        weights |= {"scale": torch.ones(1), "background": background, "noise_floor": torch.zeros(1)}
        weights["readout"] = torch.zeros(2 * config.keypoint_count, 1)
        weights["components"] = torch.zeros(background.numel(), 0)
        return cls(weights)

    @property
    def is_constant(self) -> bool:
        return not (self.weights["readout"].any() or self.weights["components"].any())

    def encode_frames(self, frames: Tensor) -> Tensor:
        """Map [frame, channel, row, column] to [frame, feature]."""
        weights = self.weights
        frames = frames / weights["scale"]
        difference, foreground = _subtract_background(weights, frames)
        coordinates = locate_keypoints(weights, frames, foreground).flatten(1) @ weights["readout"]
        if not weights["components"].numel():
            return coordinates
        scores = (foreground * difference).flatten(1) @ weights["components"]
        return torch.cat([coordinates, scores], dim=1)


def fit_image_encoder(frames: Tensor, config: EncoderConfig, seed: int) -> ImageEncoder:
    """Train on the device of `frames`, and return an encoder on the CPU."""
    weights = _fit_background(frames, config)
    frames = frames / weights["scale"]
    difference, foreground = _subtract_background(weights, frames)
    has_foreground = foreground.flatten(1).any(dim=1)
    if not has_foreground.any():
        return ImageEncoder.create_untrained(frames.shape[1:])
    generator = torch.Generator().manual_seed(seed)
    model = KeypointModel(
        frames[has_foreground], foreground[has_foreground], config.keypoints, generator
    )
    model.fit_parameters()
    weights |= dict(model.requires_grad_(False).weights)
    keypoints, spreads = locate_keypoints(weights, frames, foreground), model.spreads
    is_object = (
        (model.count_visible_frames() > len(frames) / 2)
        & (spreads < config.max_spread_fraction * max(frames.shape[2:]))
        & (_measure_residuals(keypoints.flatten(1), [], config).view(-1, 2).amax(dim=1) > spreads)
    )
    objects = [
        index for index in model.logits.argsort(descending=True).tolist() if is_object[index]
    ]
    weights["readout"] = _select_coordinates(keypoints, spreads, objects, config)
    pixels = get_pixel_centers(*frames.shape[2:], frames.device)
    distances = torch.cdist(keypoints[:, objects], pixels[None]) / spreads[objects, None]
    is_explained = (distances < config.mask_spreads).any(dim=1).view_as(foreground)
    weights["components"] = _find_components(foreground * difference, is_explained, config)
    encoder = ImageEncoder({name: tensor.detach().cpu() for name, tensor in weights.items()})
    return ImageEncoder.create_untrained(frames.shape[1:]) if encoder.is_constant else encoder


def _fit_background(frames: Tensor, config: EncoderConfig) -> dict[str, Tensor]:
    """The background is each pixel's median. Noise is estimated from adjacent pixels."""
    scale = frames.max().clamp_min(1e-6)
    background = frames.median(dim=0).values
    noise = (frames - background).diff(dim=3).abs().median() / scale
    noise_floor = (config.noise_multiple * noise).clamp_max(config.max_noise_floor)
    return {
        "scale": scale[None],
        "background": background / scale,
        "noise_floor": noise_floor[None],
    }


def _subtract_background(weights: Weights, frames: Tensor) -> tuple[Tensor, Tensor]:
    """The difference from the background, and a foreground mask in [0, 1] with one channel."""
    difference = frames - weights["background"]
    contrast = difference.abs().amax(dim=1, keepdim=True) - weights["noise_floor"]
    return difference, (contrast / _FULL_CONTRAST).clamp(0, 1)


def _select_coordinates(
    keypoints: Tensor, spreads: Tensor, order: list[int], config: EncoderConfig
) -> Tensor:
    """A matrix that selects each coordinate unless earlier ones predict it within its spread."""
    coordinates, selected = keypoints.flatten(1), list[int]()
    for keypoint in order:
        for index in (2 * keypoint, 2 * keypoint + 1):
            if _measure_residuals(coordinates, selected, config)[index] > spreads[keypoint]:
                selected.append(index)
    return torch.eye(coordinates.shape[1])[:, selected]


def _measure_residuals(values: Tensor, predictors: list[int], config: EncoderConfig) -> Tensor:
    residuals = compute_residuals(values, values[:, predictors])
    return residuals.abs().quantile(config.residual_quantile, dim=0)


def compute_residuals(targets: Tensor, inputs: Tensor) -> Tensor:
    """The residuals of the least-squares affine map from rows of `inputs` to rows of `targets`."""
    inputs, targets = inputs - inputs.mean(dim=0), targets - targets.mean(dim=0)
    residuals: Tensor = targets - inputs @ (torch.linalg.pinv(inputs) @ targets)
    return residuals


def _find_components(difference: Tensor, is_explained: Tensor, config: EncoderConfig) -> Tensor:
    """The principal components of the pixels that no keypoint explains, as columns."""
    total_variance = float((difference - difference.mean(dim=0)).square().sum())
    rows = difference.masked_fill(is_explained, 0).flatten(1)
    # Explained pixels are missing values. Left at 0, each occlusion would add a component.
    major = _compute_components(rows, config.min_imputation_variance * total_variance)
    mean = rows.mean(dim=0)
    imputed = mean + (rows - mean) @ major @ major.T
    rows = torch.where(is_explained.expand_as(difference).flatten(1), imputed, rows)
    components = _compute_components(rows, config.min_component_variance * total_variance)
    return components[:, : config.max_components]


def _compute_components(rows: Tensor, min_variance: float) -> Tensor:
    """Unit columns by decreasing variance, which is summed over `rows`."""
    rows = rows - rows.mean(dim=0)
    variances, vectors = torch.linalg.eigh(rows @ rows.T)
    return torch.nn.functional.normalize(
        rows.T @ vectors[:, variances > min_variance].flip(1), dim=0
    )
