"""A finite action space as a list, which agents index."""

import math
from typing import Any

import numpy as np
lazy from gymnasium import spaces

from larl.errors import LarlError
from larl.limits import MAX_ACTIONS


def list_actions(space: spaces.Space[Any], integer_box: bool = False) -> list[Any] | None:
    """Every action of a finite space: integers, or arrays of its dtype. None if it is continuous.

    With `integer_box`, a Box of integers with at most `MAX_ACTIONS` elements counts as finite.
    """
    match space:
        case spaces.Discrete():
            start, sizes = space.start, [int(space.n)]
        case spaces.MultiBinary():
            start, sizes = np.zeros(space.shape, space.dtype), [2] * math.prod(space.shape)
        case spaces.MultiDiscrete():
            start, sizes = space.start, space.nvec.ravel().tolist()
        case spaces.Box():
            if not integer_box or space.low.dtype.kind == "f":
                return None
            ranges = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            start, sizes = space.low, [high - low + 1 for low, high in ranges]
            if math.prod(sizes) > MAX_ACTIONS:
                return None
        case _:
            raise LarlError(
                f"The action space {space} is not supported. Wrap the environment so that its "
                "actions are Discrete, MultiDiscrete, MultiBinary or Box."
            )
    if (count := math.prod(sizes)) > MAX_ACTIONS:
        raise LarlError(
            f"The environment has {count:,} actions; the limit is {MAX_ACTIONS:,}. "
            "Wrap it so that it has fewer."
        )
    if isinstance(space, spaces.Discrete):
        return list(range(int(start), int(start) + count))
    offsets = (np.reshape(offset, space.shape) for offset in np.ndindex(*sizes))
    return [np.asarray(start + offset).astype(space.dtype) for offset in offsets]


def as_env_action(listed: Any) -> Any:
    """An entry of `list_actions` for `env.step`, which may modify an array."""
    return listed if type(listed) is int else np.array(listed)
