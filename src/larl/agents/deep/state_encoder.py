"""Encodes observations as state vectors: images by a learned encoder, all else by flattening."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray

from larl.agents.deep.encoding import Vector, VectorMatrix, validate_vectors
from larl.agents.deep.image_encoder import (
    EncoderConfig,
    ImageEncoder,
    compute_residuals,
    fit_image_encoder,
)
from larl.agents.deep.images import find_image_format
from larl.data.dataset import TransitionDataset
from larl.data.observations import VectorStore


class StateEncoder:
    """An immutable map from observations of `space` to `size` floats.

    `image_encoders` is keyed by the index of a leaf of `space`. Every other leaf is flattened.
    """

    def __init__(
        self, space: spaces.Space[Any], image_encoders: Mapping[int, ImageEncoder] | None = None
    ) -> None:
        self.space = space
        self.image_encoders = dict(image_encoders or {})
        self._leaves = list(_iter_leaves(space, space))
        self.image_formats = {
            index: image_format
            for index, leaf in enumerate(self._leaves)
            if (image_format := find_image_format(leaf))
        }
        self.size = sum(
            self._encode_images(index, [np.zeros(leaf.shape or ())]).shape[1]
            if index in self.image_encoders
            else spaces.flatdim(leaf)
            for index, leaf in enumerate(self._leaves)
        )

    @classmethod
    def from_arrays(
        cls, space: spaces.Space[Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "StateEncoder":
        """The inverse of `to_arrays`. Raises ValueError unless `arrays` suit `space`."""
        weights: dict[int, dict[str, torch.Tensor]] = {}
        try:
            for key, array in arrays.items():
                index, name = key.split(".")
                weights.setdefault(int(index), {})[name] = torch.tensor(array)
            encoder = cls(space, {index: ImageEncoder(part) for index, part in weights.items()})
        except (KeyError, IndexError, RuntimeError, TypeError) as error:
            raise ValueError(f"the image encoder's arrays are invalid ({error!s:.80})") from error
        if not weights.keys() <= encoder.image_formats.keys():
            raise ValueError("an image encoder has no image in the observation space")
        return encoder

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The weights of the image encoders."""
        return {
            f"{index}.{name}": tensor.contiguous().numpy()
            for index, encoder in self.image_encoders.items()
            for name, tensor in encoder.weights.items()
        }

    def encode_observation(self, observation: Any) -> Vector:
        vector: Vector = self.encode_observations([observation])[0]
        return vector

    def encode_observations(self, observations: Sequence[Any]) -> Vector:
        """A row for each observation. NaN passes through, and infinity is an error."""
        parts: list[Any]
        if self.image_encoders:
            parts = [
                self._encode_images(index, values)
                if index in self.image_encoders
                else [spaces.flatten(self._leaves[index], value) for value in values]
                for index, values in enumerate(self.split_observations(observations))
            ]
        else:
            parts = [[spaces.flatten(self.space, value) for value in observations]]
        return validate_vectors(np.hstack(parts, dtype=np.float32), self.size, self.space)

    def split_observations(self, observations: Sequence[Any]) -> list[Sequence[Any]]:
        """For each leaf of the space, its values in `observations`."""
        return list(zip(*(_iter_leaves(self.space, value) for value in observations), strict=True))

    def _encode_images(self, index: int, images: Sequence[Any]) -> Any:
        """For a stack of frames: the differences between their features, then the last features."""
        frames = self.image_formats[index].convert_images(images)
        features = self.image_encoders[index].encode_frames(frames.flatten(0, 1)).numpy()
        features = features.reshape(*frames.shape[:2], -1)
        return np.hstack([np.diff(features, axis=1), features[:, -1:]]).reshape(len(images), -1)


class StateEncoderTrainer:
    """Fits `encoder` to the observations of `dataset`. An encoder that is passed in is frozen."""

    def __init__(
        self,
        dataset: TransitionDataset,
        seed: int,
        device: str,
        encoder: StateEncoder | None = None,
        config: EncoderConfig | None = None,
    ) -> None:
        self._dataset, self._device = dataset, device
        self._config = config or EncoderConfig()
        self._rng = np.random.default_rng([seed, dataset.steps])
        self._next_fit_step: float = self._config.first_fit_step
        if encoder is None:
            formats = StateEncoder(dataset.observation_space).image_formats
            untrained = {
                i: ImageEncoder.create_untrained(f.frame_shape) for i, f in formats.items()
            }
            encoder = StateEncoder(dataset.observation_space, untrained)
        self._is_frozen = not any(part.is_constant for part in encoder.image_encoders.values())
        self._set_encoder(encoder)

    def read_states(self) -> Vector:
        """The state vector of each of the dataset's observations, under `encoder`."""
        return self.matrix.read_rows()

    def update_encoder(self) -> StateEncoder:
        """Refit if it is due. `encoder` stays the same object unless its features must change."""
        dataset, config, encoder = self._dataset, self._config, self.encoder
        if self._is_frozen or dataset.env_steps < self._next_fit_step:
            return encoder
        self._next_fit_step = config.refit_growth * dataset.env_steps
        states = self._rng.permutation(len(dataset.observations))[: config.sample_size]
        leaves = encoder.split_observations([dataset.get_observation(state) for state in states])
        replacements = {}
        for index, current in encoder.image_encoders.items():
            frames = encoder.image_formats[index].convert_images(leaves[index])[:, -1]
            seed = int(self._rng.integers(2**32))
            refit = fit_image_encoder(frames.to(self._device), config, seed)
            if not self._is_equivalent(current.encode_frames(frames), refit.encode_frames(frames)):
                replacements[index] = refit
        if replacements:
            self._set_encoder(StateEncoder(encoder.space, encoder.image_encoders | replacements))
        return self.encoder

    def _is_equivalent(self, features: torch.Tensor, refit_features: torch.Tensor) -> bool:
        unexplained = compute_residuals(refit_features, features).var(dim=0, correction=0)
        limits = (1 - self._config.min_explained_variance) * refit_features.var(dim=0, correction=0)
        return features.shape == refit_features.shape and bool((unexplained <= limits).all())

    def _set_encoder(self, encoder: StateEncoder) -> None:
        store = self._dataset.observations
        assert isinstance(store, VectorStore)
        self.encoder = encoder
        self.matrix = VectorMatrix(store, encoder.size, encoder.encode_observations)


def _iter_leaves(space: spaces.Space[Any], value: Any) -> Iterator[Any]:
    """The parts of `value`, which may be `space` itself, in the order of `spaces.flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _iter_leaves(part, value[key])
    else:
        yield value
