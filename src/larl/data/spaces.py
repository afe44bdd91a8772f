"""Gymnasium spaces as JSON, so that a saved policy needs no environment and no pickle."""

from typing import Any

import numpy as np
from gymnasium import spaces

from larl.errors import LarlError


def space_to_json(space: spaces.Space[Any]) -> dict[str, Any]:
    match space:
        case spaces.Box():
            bounds = {"low": space.low.tolist(), "high": space.high.tolist()}
            return {"space": "box", **bounds, "dtype": str(space.dtype)}
        case spaces.Discrete():
            return {"space": "discrete", "size": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            sizes, start = space.nvec.tolist(), space.start.tolist()
            return {"space": "multi_discrete", "sizes": sizes, "start": start}
        case spaces.MultiBinary():
            return {"space": "multi_binary", "shape": list(space.shape)}
        case spaces.Tuple():
            return {"space": "tuple", "parts": [space_to_json(part) for part in space]}
        case spaces.Dict():
            parts = [[name, space_to_json(part)] for name, part in space.items()]
            return {"space": "dict", "parts": parts}
    raise LarlError(
        f'method="deep" cannot observe a {type(space).__name__} space. Wrap the environment so '
        "that it observes only Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict spaces."
    )


def space_from_json(data: object) -> spaces.Space[Any]:
    """The inverse of `space_to_json`. Raises ValueError if `data` describes no space."""
    try:
        match data:
            case {"space": "box", "low": low, "high": high, "dtype": str(dtype)}:
                low, high = np.array(low, dtype), np.array(high, dtype)
                return spaces.Box(low, high, dtype=low.dtype.type)
            case {"space": "discrete", "size": size, "start": start}:
                return spaces.Discrete(size, start=start)
            case {"space": "multi_discrete", "sizes": sizes, "start": start}:
                return spaces.MultiDiscrete(sizes, start=start)
            case {"space": "multi_binary", "shape": shape}:
                return spaces.MultiBinary(shape)
            case {"space": "tuple", "parts": parts}:
                return spaces.Tuple([space_from_json(part) for part in parts])
            case {"space": "dict", "parts": parts}:
                return spaces.Dict([(name, space_from_json(part)) for name, part in parts])
    except (AssertionError, TypeError, OverflowError) as error:  # Gymnasium's argument checks.
        raise ValueError(f"the space {data!r:.80} is invalid") from error
    raise ValueError(f"the space {data!r:.80} is unknown")
