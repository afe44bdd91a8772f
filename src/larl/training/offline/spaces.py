"""The observation space that a log does not state."""

from typing import Any

import numpy as np
from gymnasium import spaces


def infer_space(observations: list[Any]) -> spaces.Space[Any]:
    """A space with the integers of `observations`, and bounds that allow other values."""
    first = observations[0]
    if isinstance(first, dict):
        keys = [key for key in first if all(isinstance(x, dict) and key in x for x in observations)]
        return spaces.Dict({key: infer_space([x[key] for x in observations]) for key in keys})
    if all(isinstance(x, tuple) and len(x) == len(first) for x in (first, *observations)):
        return spaces.Tuple(infer_space(list(each)) for each in zip(*observations, strict=True))
    types = int, np.integer, np.ndarray
    if all(isinstance(x, types) and np.shape(x) == np.shape(first) for x in (first, *observations)):
        values = np.array(observations)
        if values.dtype.kind in "biu" and values.size:
            low, high = min(0, int(values.min())), int(values.max())
            return spaces.Box(low, 1 if high <= 1 else max(high, 255), values.shape[1:], np.int64)
    return spaces.Space()
