"""Chooses `method="deep"` for a continuous environment, when the caller names no method."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from larl.data.actions import list_actions
from larl.data.spaces import space_to_json
from larl.errors import LarlError
from larl.training.monitor import TrainingMonitor
from larl.training.result import RunResult
from larl.training.tasks import Env
from larl.worlds.diagnosis import find_tabular_obstacle

_PROBE_RESETS = 32
_MIN_IMAGE_SIDE = 24
# The cells of a symbolic grid, which can be as large as an image, have smaller codes.
_MIN_IMAGE_PEAK = 64


def has_deep_extra() -> bool:
    return all(map(find_spec, ("stable_baselines3", "safetensors", "scipy")))


def is_continuous(env: Env) -> bool:
    """Whether the actions are continuous, or the initial observations are images or never repeat.

    Floats alone do not show it, since a grid's coordinates may be floats. This calls only `reset`.
    """
    is_vector = isinstance(env, VectorEnv)
    space, action_space = (
        getattr(env, "single_" * is_vector + name) for name in ("observation_space", "action_space")
    )
    if isinstance(action_space, spaces.Box) and list_actions(action_space, True) is None:
        return True
    boxes = [box for box, _ in _iter_boxes(space)]
    if not any(box.low.dtype.kind == "f" or _has_image_shape(box) for box in boxes):
        return False
    rows = []
    for seed in range(_PROBE_RESETS):
        result: Any = env.reset(seed=seed)
        try:
            parts = [(box, np.asarray(x, float)) for box, x in _iter_boxes(space, result[0])]
            rows.append(np.concatenate([x.ravel() for _, x in parts]))
            values = np.sort(np.nan_to_num(rows), axis=0)
        except LookupError, TypeError, ValueError:
            return False  # Training reports an observation that does not fit its space.
        if any(_has_image_shape(box) and x.max() >= _MIN_IMAGE_PEAK for box, x in parts):
            return True
        is_distinct = (values[1:] > values[:-1]).all(axis=0) & (values % 1 != 0).any(axis=0)
        if seed and not is_distinct.any():
            return False
    return True


def convert_tabular_run(error: LarlError, monitor: TrainingMonitor) -> RunResult | None:
    """The run for `method="deep"` to continue, if `error` says that observations never repeat."""
    run: RunResult | None = getattr(error, "run", None)
    dataset = monitor.loop.adapter.dataset
    if run is None or str(error) != find_tabular_obstacle(dataset):
        return None
    try:
        space_to_json(dataset.observation_space)
    except LarlError:
        return None
    events = [event for event in run.events if event.kind != "stopped"]
    settings = replace(run.settings, method="deep", options={})  # The options were tabular.
    return replace(run, settings=settings, events=events)


def _has_image_shape(box: spaces.Box) -> bool:
    return sum(side >= _MIN_IMAGE_SIDE for side in box.shape) == 2


def _iter_boxes(space: spaces.Space[Any], value: Any = None) -> Iterator[tuple[spaces.Box, Any]]:
    if isinstance(space, spaces.Box):
        yield space, value
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _iter_boxes(part, None if value is None else value[key])
