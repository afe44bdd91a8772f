"""The only access that a learner has to an environment, through `reset` and `step`."""

from typing import Any

import gymnasium as gym

from larl.data.actions import as_env_action
from larl.data.dataset import TransitionDataset
from larl.data.labeling import DETECTIONS, LabelingFunction, LabelReader
from larl.worlds.env_api import Info, reset_env, step_env


class EnvironmentAdapter:
    """Encodes observations, actions and labels as indices, and records each step in `dataset`.

    A nonempty label from `reset` becomes a reset step, as `TransitionDataset` describes, so that
    agents and inference consume it like any other label.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        labels: LabelingFunction | None,
        dataset: TransitionDataset,
        seed: int,
    ) -> None:
        self.env = env
        self.label_reader = LabelReader(labels)
        self.learns_labels = False
        """If so, it is no error that every label so far is empty."""
        self.dataset = dataset
        # A resumed run must not repeat the random draws of its first steps.
        self._reset_arguments = {"seed": seed + 1_000_003 * dataset.steps}
        self._state = -1
        self.pending_reset_step: tuple[int, int, Info] | None = None
        """The state, symbol and info that the next `step` returns without calling `env.step`."""

    def reset(self) -> int:
        observation, info = reset_env(self.env, **self._reset_arguments)
        self._reset_arguments, self.pending_reset_step = {}, None
        self._state = self.dataset.observations.add_observation(observation)
        if label := self.label_reader.begin_episode(observation, info):
            self.pending_reset_step = self._state, self.dataset.observe_label(label), info
            self._state = self.dataset.add_reset_state(self._state)
        return self._state

    def step(self, action: Any) -> tuple[int, int, float, bool, bool]:
        """Take an action: its index, or a vector if actions are continuous.

        Returns the next state, the label's symbol, the reward, terminated and truncated.
        """
        dataset = self.dataset
        if dataset.actions:
            env_action = as_env_action(dataset.actions[action])
        else:
            env_action, action = action, dataset.action_vectors.add_value(action)
        if self.pending_reset_step is not None:
            (state, symbol, info), self.pending_reset_step = self.pending_reset_step, None
            dataset.add_reset_step(self._state, action, state, symbol, info)
            self._state = state
            return state, symbol, 0.0, False, False
        observation, reward, terminated, truncated, info = step_env(self.env, env_action)
        symbol = dataset.observe_label(self.label_reader.read_label(env_action, observation, info))
        if self.label_reader.detections is not None:
            info = {**info, DETECTIONS: self.label_reader.detections}
        state = dataset.observations.add_observation(observation)
        dataset.add_transition(
            self._state, action, state, symbol, reward, terminated, truncated, info
        )
        self._state = state
        return state, symbol, reward, terminated, truncated and not terminated
