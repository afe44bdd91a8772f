"""Calls `reset` and `step`, and validates their results against the Gymnasium API."""

import re
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from larl.automata.rewards import normalize_reward
from larl.errors import LarlError

type Info = dict[str, Any]

_RESET_SIGNATURE_ERROR = re.compile(
    r"reset\(\) got an unexpected keyword argument '(seed|options)'"
)


def reset_env(env: gym.Env[Any, Any], **arguments: Any) -> tuple[Any, Info]:
    try:
        result = env.reset(**arguments)
    except TypeError as error:
        if not _RESET_SIGNATURE_ERROR.search(str(error)):
            raise
        raise LarlError(
            f"{error}. As in Gymnasium, define reset(self, *, seed=None, options=None), call "
            "super().reset(seed=seed) in it, and return (observation, info)."
        ) from error
    if not (isinstance(result, tuple) and len(result) == 2):
        raise LarlError("env.reset must return (observation, info), as in Gymnasium.")
    _check_info(result[1], "env.reset must return (observation, info)")
    return result


def step_env(env: gym.Env[Any, Any], action: Any) -> tuple[Any, float, bool, bool, Info]:
    result = env.step(action)
    if len(result) != 5:
        raise LarlError(
            f"env.step returned {len(result)} values. As in Gymnasium, it must return "
            "(observation, reward, terminated, truncated, info)."
        )
    observation, reward, terminated, truncated, info = result
    if type(info) is not dict:
        _check_info(info, "env.step must return info as its fifth value")
    return observation, read_reward(reward), bool(terminated), bool(truncated), info


def read_reward(value: Any) -> float:
    """The reward that `env.step` returned, which may be in an array or a tensor."""
    try:
        return normalize_reward(
            value if isinstance(value, (float, int)) else np.asarray(value).item()
        )
    except ValueError:
        raise LarlError(
            f"env.step gave the reward {value!r:.80}. Return one finite number."
        ) from None


def _check_info(info: object, requirement: str) -> None:
    if not isinstance(info, Mapping):
        raise LarlError(f"{requirement}, but info is {info!r:.80}. Return a dict, such as {{}}.")
