"""The options that go to Stable-Baselines3: defaults, validation and the user's overrides."""

from collections.abc import Mapping
from typing import Any

import torch

from larl.agents.deep.device import resolve_device
from larl.agents.deep.network import ACTIVATIONS
from larl.arguments import require_integer, require_number
from larl.errors import LarlError

_COMMON_DEFAULTS = {
    "learning_rate": 2e-3,
    "buffer_size": 1_000_000,
    "learning_starts": 200,
    "batch_size": 256,
    "train_freq": 4,
    "gradient_steps": 1,
    "policy_kwargs": {},
    "device": "cpu",
    "verbose": 0,
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "DQN": {
        **_COMMON_DEFAULTS,
        "tau": 1.0,
        "target_update_interval": 16,
        "exploration_final_eps": 0.1,
        "max_grad_norm": 10,
    },
    "SAC": {
        **_COMMON_DEFAULTS,
        "tau": 0.2,
        "target_update_interval": 1,
        "ent_coef": "auto_0.05",
        "target_entropy": "auto",
    },
}
# Any other key would build a network that cannot be restored from its weights.
POLICY_KWARGS = ("net_arch", "activation_fn", "n_critics", "optimizer_class", "optimizer_kwargs")
_COUNTS = ("buffer_size", "batch_size", "train_freq", "gradient_steps", "target_update_interval")
_FRACTIONS = ("learning_rate", "tau", "exploration_final_eps")


def resolve_options(algorithm: str, options: Mapping[str, Any]) -> dict[str, Any]:
    resolved = dict(DEFAULTS[algorithm])
    for name, value in options.items():
        if name not in resolved:
            raise LarlError(
                f"{algorithm} takes no option {name!r:.80} here, because larl does the data "
                f"collection, exploration and replay. Valid options: {', '.join(resolved)}."
            )
        resolved[name] = _validate_option(name, value)
    return resolved | {"policy_kwargs": _resolve_policy_kwargs(resolved["policy_kwargs"])}


def _validate_option(name: str, value: Any) -> Any:
    if name == "device":
        return resolve_device(value)
    if name in _COUNTS or name == "learning_starts":
        return require_integer(name, value, int(name in _COUNTS))
    return require_number(name, value, 0, 1) if name in _FRACTIONS else value


def _resolve_policy_kwargs(overrides: Any) -> dict[str, Any]:
    if not isinstance(overrides, Mapping) or not set(overrides) <= set(POLICY_KWARGS):
        raise LarlError(
            f"policy_kwargs is {overrides!r:.80}. A policy is saved as weights only, so pass a "
            f"dict with no other keys than {', '.join(POLICY_KWARGS)}."
        )
    kwargs = {"net_arch": [64, 64], **overrides}
    if "optimizer_class" not in overrides:
        kwargs.setdefault("optimizer_kwargs", {"fused": True})
    sizes = kwargs["net_arch"]
    if not sizes or (isinstance(sizes, Mapping) and not all(sizes.values())):
        raise LarlError(f"net_arch is {sizes!r:.80}. Pass at least one layer, as in [64, 64].")
    activation = overrides.get("activation_fn", "ReLU")
    for name in ACTIVATIONS:
        if activation in (name, getattr(torch.nn, name)):
            return {**kwargs, "activation_fn": getattr(torch.nn, name)}
    raise LarlError(
        f"activation_fn is {activation!r:.80}. Pass one of these classes of torch.nn, or its "
        f"name: {', '.join(ACTIVATIONS)}."
    )
