"""The deterministic forward pass of an SB3 policy, computed from its weights alone."""

from collections.abc import Mapping

import torch

type Weights = Mapping[str, torch.Tensor]

# Layers of torch.nn without parameters, so that a saved policy needs only the name.
ACTIVATIONS = ("ELU", "GELU", "LeakyReLU", "Mish", "ReLU", "SiLU", "Sigmoid", "Softplus", "Tanh")
# The modules of SB3's MlpPolicy that select actions: DQN's, or SAC's hidden layers and mean.
_SEQUENTIAL_MODULES = ("q_net.q_net", "actor.latent_pi")
_MEAN_LAYER = "actor.mu"


class Network:
    """Shares the tensors of `weights`, so in-place updates to them take effect."""

    def __init__(self, weights: Weights, activation: str) -> None:
        if activation not in ACTIVATIONS:
            raise ValueError(f"there is no activation {activation!r:.40}")
        self.weights = weights
        self.activation = activation
        indices = range(0, len(weights), 2)  # linear layers alternate with activations
        names = [f"{module}.{index}" for module in _SEQUENTIAL_MODULES for index in indices]
        *self._hidden_layers, self._output_layer = (
            (weights[f"{name}.weight"], weights[f"{name}.bias"])
            for name in (*names, _MEAN_LAYER)
            if f"{name}.weight" in weights and f"{name}.bias" in weights
        )
        self._apply_activation = getattr(torch.nn, activation)().forward

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        inputs = inputs.to(self._output_layer[0].device)
        for weight, bias in self._hidden_layers:
            inputs = self._apply_activation(torch.nn.functional.linear(inputs, weight, bias))
        return torch.nn.functional.linear(inputs, *self._output_layer).cpu()

    def validate_layers(self, input_size: int, output_size: int) -> None:
        """Raise a `ValueError` unless the layers map `input_size` floats to `output_size`."""
        size = input_size
        for weight, bias in (*self._hidden_layers, self._output_layer):
            shapes = tuple(weight.shape), tuple(bias.shape)
            expected = (bias.numel(), size), (bias.numel(),)
            if shapes != expected or {weight.dtype, bias.dtype} != {torch.float32}:
                raise ValueError(f"expected a float32 layer of shapes {expected}, got {shapes}")
            size = bias.numel()
        if size != output_size:
            raise ValueError(f"expected {output_size} network outputs, got {size}")

    def copy_to(self, device: torch.device | str) -> "Network":
        """A copy that shares no tensor with this network."""
        weights = {name: tensor.to(device, copy=True) for name, tensor in self.weights.items()}
        return Network(weights, self.activation)
