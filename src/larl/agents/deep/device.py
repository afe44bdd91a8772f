"""Selects the PyTorch device that networks are trained on."""

from typing import Any

import torch

from larl.errors import LarlError


def resolve_device(name: Any) -> str:
    """The device for the option `device`. "auto" is a CUDA device if there is one, or the CPU."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    devices = _list_devices()
    if not isinstance(name, str | torch.device) or str(name) not in devices:
        raise LarlError(
            f"device is {name!r:.80}, which PyTorch does not find on this machine. "
            f"Pass one of: auto, {', '.join(devices)}."
        )
    return str(name)


def _list_devices() -> list[str]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return ["cpu"]
    indices = range(torch.accelerator.device_count())
    return ["cpu", accelerator.type, *(f"{accelerator.type}:{index}" for index in indices)]
