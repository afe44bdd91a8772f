"""Gymnasium wrappers for use with another trainer.

Both wrap a single environment. An automatic reset, by an outer vector environment or an inner
`Autoreset`, never counts as a step.
"""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from larl.automata import EMPTY, Label, RewardMachine, Trace
from larl.data.labeling import (
    MAX_STEPS_WITHOUT_LABELS,
    LabelingFunction,
    LabelReader,
    make_missing_labels_error,
)
from larl.errors import LarlError
from larl.worlds.env_api import Info, reset_env, step_env


class _LabelWrapper(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Puts each step's label in `info["labels"]`, for outer wrappers too, and calls its hooks."""

    def __init__(self, env: gym.Env[Any, Any], labels: LabelingFunction | None) -> None:
        name = type(self).__name__
        if not isinstance(env, gym.Env):
            raise LarlError(
                f"{name} wraps one Gymnasium environment, not a {type(env).__name__}. In a vector "
                f"environment, wrap each part: SyncVectorEnv([lambda: {name}(make_env(), ...)])."
            )
        gym.Wrapper.__init__(self, env)
        self._label_reader = LabelReader(labels)
        self._step_count = 0
        self._autoreset = _find_autoreset(env)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        return self._handle_reset(*reset_env(self.env, seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        is_reset = self._autoreset is not None and self._autoreset.autoreset
        observation, reward, terminated, truncated, info = step_env(self.env, action)
        if is_reset:
            observation, info = self._handle_reset(observation, info)
            return observation, reward, terminated, truncated, info
        label = self._label_reader.read_label(action, observation, info)
        self._step_count += 1
        if not self._label_reader.has_source:
            is_success = terminated and reward > 0
            if is_success or self._step_count >= MAX_STEPS_WITHOUT_LABELS:
                raise make_missing_labels_error(self._step_count)
        self._observe_step(label, reward, terminated, truncated)
        info = {**info, "labels": label}
        return self._transform_observation(observation), reward, terminated, truncated, info

    def _handle_reset(self, observation: Any, info: Info) -> tuple[Any, Info]:
        label = self._label_reader.begin_episode(observation, info)
        self._begin_episode(label)
        return self._transform_observation(observation), {**info, "labels": label}

    def _begin_episode(self, label: Label) -> None:
        raise NotImplementedError

    def _observe_step(self, label: Label, reward: float, terminated: bool, truncated: bool) -> None:
        raise NotImplementedError

    def _transform_observation(self, observation: Any) -> Any:
        return observation


class RecordTraces(_LabelWrapper):
    """Appends a `Trace` to `traces` when an episode ends, or is truncated by `reset` or `close`."""

    def __init__(self, env: gym.Env[Any, Any], labels: LabelingFunction | None = None) -> None:
        RecordConstructorArgs.__init__(self, labels=labels, _disable_deepcopy=True)
        super().__init__(env, labels)
        self.traces: list[Trace] = []
        self._labels: list[Label] = []
        self._rewards: list[float] = []
        self._reset_label = EMPTY

    def close(self) -> None:
        self._finish_trace(terminated=False)
        super().close()

    def _begin_episode(self, label: Label) -> None:
        self._finish_trace(terminated=False)
        self._reset_label = label

    def _observe_step(self, label: Label, reward: float, terminated: bool, truncated: bool) -> None:
        if self._reset_label:
            self._labels, self._rewards, self._reset_label = [self._reset_label], [0.0], EMPTY
        self._rewards.append(reward)
        self._labels.append(label)
        if terminated or truncated:
            self._finish_trace(terminated)

    def _finish_trace(self, terminated: bool) -> None:
        if self._labels:
            self.traces.append(Trace(self._labels, self._rewards, terminated))
            self._labels, self._rewards = [], []


class MachineObservation(_LabelWrapper):
    """Observes the flattened observation, then a one-hot code in the order of `machine.states`.

    Entries of a Dict that cannot be flattened are left out. Rewards and termination remain
    the environment's own.
    """

    def __init__(
        self, env: gym.Env[Any, Any], machine: RewardMachine, labels: LabelingFunction | None = None
    ) -> None:
        RecordConstructorArgs.__init__(self, machine=machine, labels=labels, _disable_deepcopy=True)
        super().__init__(env, labels)
        if not isinstance(machine, RewardMachine):
            raise LarlError(
                f"MachineObservation needs a RewardMachine, not a {type(machine).__name__}. "
                "Pass run.machine, larl.load(FILE) or RewardMachine.from_dfa(dfa)."
            )
        self.machine = machine
        self.machine_state = machine.initial
        self._flattened_space = _select_flattenable(env.observation_space)
        self.observation_space = _extend_space(self._flattened_space, len(machine))
        self._indices = {state: index for index, state in enumerate(machine.states)}

    def _begin_episode(self, label: Label) -> None:
        self.machine_state = self.machine.initial
        if label:
            self._observe_step(label, 0.0, False, False)

    def _observe_step(self, label: Label, reward: float, terminated: bool, truncated: bool) -> None:
        self.machine_state = self.machine.step(self.machine_state, label)[0]

    def _transform_observation(self, observation: Any) -> Any:
        one_hot = np.zeros(len(self._indices))
        one_hot[self._indices[self.machine_state]] = 1
        flat = spaces.flatten(self._flattened_space, observation)
        return np.concatenate([np.asarray(flat), one_hot], dtype=np.float32)


def _find_autoreset(env: gym.Env[Any, Any]) -> gym.wrappers.Autoreset[Any, Any] | None:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.Autoreset):
            return env
        env = env.env
    return None


def _is_flattenable(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:  # A custom space, such as MiniGrid's mission.
        return False


def _select_flattenable(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """A Dict without its entries of no fixed size, unless those are all."""
    if not isinstance(space, spaces.Dict):
        return space
    entries = [(name, _select_flattenable(entry)) for name, entry in space.items()]
    kept = [(name, entry) for name, entry in entries if _is_flattenable(entry)]
    return spaces.Dict(kept) if kept else space


def _extend_space(space: spaces.Space[Any], state_count: int) -> spaces.Box:
    if not _is_flattenable(space):
        raise LarlError(
            f"Observations of {space} cannot be flattened. Wrap the environment so that they "
            "have a fixed size."
        )
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    with np.errstate(over="ignore"):  # bounds past the range of float32 become infinite
        low = np.concatenate([flat.low, np.zeros(state_count)], dtype=np.float32)
        high = np.concatenate([flat.high, np.ones(state_count)], dtype=np.float32)
    return spaces.Box(low, high, dtype=np.float32)
