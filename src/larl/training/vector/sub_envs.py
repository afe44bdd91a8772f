"""The sub-environments of a vector environment, with its autoreset mode hidden."""

import copy
import signal
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

from larl.errors import LarlError
from larl.worlds.env_api import Info, read_reward
from larl.worlds.task import Task
from larl.worlds.teams.parallel import is_parallel_env

type AnyVectorEnv = VectorEnv[Any, Any, Any]


class ResetResult(NamedTuple):
    observation: Any
    info: Info


class StepResult(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Info


def vectorize_task(task: Task, count: int) -> Task:
    """The task with `count` copies of its environment, each in a process of its own."""
    return replace(task, make_env=partial(_make_vector_env, task.make_env, count))


def _make_vector_env(make_env: Any, count: int) -> Any:
    env = make_env()
    if hasattr(env, "close"):
        env.close()
    if is_parallel_env(env):
        raise LarlError("A team's environment cannot be vectorized. Use one copy.")
    # The workers inherit this disposition, so that Ctrl-C reaches only the trainer.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return AsyncVectorEnv(
            [make_env] * count, shared_memory=False, autoreset_mode=AutoresetMode.SAME_STEP
        )
    finally:
        signal.signal(signal.SIGINT, handler)


class SubEnvs:
    """Steps all sub-environments at once, and starts their episodes one at a time."""

    def __init__(self, env: AnyVectorEnv) -> None:
        self.count: int = env.num_envs
        self._env: Any = env if isinstance(env, DictInfoToList) else DictInfoToList(env)
        declared_mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared_mode))
        base = env.env if isinstance(env, DictInfoToList) else env
        # Other classes may ignore `reset_mask`, and a wrapper may reset its state for all.
        self.has_partial_reset = self._mode is AutoresetMode.DISABLED or isinstance(
            base, SyncVectorEnv | AsyncVectorEnv
        )
        # Without shared memory, AsyncVectorEnv keeps a pending autoreset across `reset`.
        has_shared_memory = getattr(env.unwrapped, "shared_memory", True)
        self._keeps_autoreset = self._mode is AutoresetMode.NEXT_STEP and not has_shared_memory
        if self._keeps_autoreset and not self.has_partial_reset:
            raise LarlError(
                "A wrapped AsyncVectorEnv with shared_memory=False cannot be reset reliably in "
                "the NEXT_STEP mode. Wrap its sub-environments instead, or change autoreset_mode."
            )
        self._action_space = copy.deepcopy(env.single_action_space)
        self._action_space.seed(0)
        self._last_actions = [self._action_space.sample()] * self.count
        self._starts: dict[int, ResetResult] = {}
        self._autoresetting: set[int] = set()
        """The sub-environments whose next step is a reset, which ignores the action."""

    def reset_all(self, seed: int | None = None) -> None:
        self._autoresetting.clear()
        self._starts = self._split_reset(*self._env.reset(seed=seed))
        if self._keeps_autoreset:  # One discarded step clears what earlier use left pending.
            self.step_all([None] * self.count)

    def start_episodes(self, indices: Sequence[int]) -> dict[int, ResetResult]:
        """The first observations, but for sub-environments that need an autoreset step first."""
        ready = [index for index in indices if index not in self._autoresetting]
        if missing := [index for index in ready if index not in self._starts]:
            mask = np.isin(np.arange(self.count), missing)
            starts = self._split_reset(*self._env.reset(options={"reset_mask": mask}))
            self._starts |= {index: starts[index] for index in missing}
        return {index: self._starts.pop(index) for index in ready}

    def step_all(self, actions: Sequence[Any]) -> dict[int, StepResult]:
        """The transitions, which exclude autoreset steps. Their action may be None."""
        space, fallbacks = self._action_space, self._last_actions
        self._last_actions = [
            y if x is None else x for x, y in zip(actions, fallbacks, strict=True)
        ]
        batch: Any = create_empty_array(space, self.count)
        batch = concatenate(space, self._last_actions, batch)
        observations, rewards, terminations, truncations, infos = self._env.step(batch)
        autoreset_steps, self._autoresetting, self._starts = self._autoresetting, set(), {}
        results = {}
        for index, start in self._split_reset(observations, infos).items():
            if index in autoreset_steps:
                self._starts[index] = start
                continue
            flags, (observation, info) = (
                (bool(terminations[index]), bool(truncations[index])),
                start,
            )
            if any(flags) and self._mode is AutoresetMode.SAME_STEP:
                observation, info = start.info.pop("final_obs"), start.info.pop("final_info")
                observation, self._starts[index] = _copy_observation(observation), start
            elif any(flags) and self._mode is AutoresetMode.NEXT_STEP:
                self._autoresetting.add(index)
            results[index] = StepResult(observation, read_reward(rewards[index]), *flags, info)
        return results

    def _split_reset(self, batch: Any, infos: list[Info]) -> dict[int, ResetResult]:
        observations = map(_copy_observation, iterate(self._env.observation_space, batch))
        return dict(enumerate(map(ResetResult, observations, infos, strict=True)))


def _copy_observation(observation: Any) -> Any:
    """An environment may overwrite the arrays that it returned."""
    return int(observation) if isinstance(observation, np.integer) else copy.deepcopy(observation)
