"""Runs a policy in an environment, in episodes that no learner sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from larl.agents.policy import Policy
from larl.automata import Label
from larl.data.labeling import LabelReader
from larl.training.tasks import Env
from larl.worlds.env_api import reset_env, step_env

DEFAULT_EPISODE_LIMIT = 1_000


class Step(NamedTuple):
    observation: Any
    next_observation: Any
    label: Label
    reward: float
    terminated: bool
    truncated: bool


@dataclass(frozen=True)
class RolloutRunner:
    policy: Policy
    env: Env
    label_reader: LabelReader
    limit: int

    def run_episode(
        self, seed: int | None, on_reset: Callable[[Any, Label], None] | None = None
    ) -> Iterator[Step]:
        policy, env, label_reader = self.policy, self.env, self.label_reader
        observation, info = reset_env(env, seed=seed)
        policy.reset()
        if label := label_reader.begin_episode(observation, info):
            policy.observe(label)
        if on_reset is not None:
            on_reset(observation, label)
        for _ in range(self.limit):
            action = policy.act(observation)
            next_observation, reward, terminated, truncated, info = step_env(env, action)
            label = label_reader.read_label(action, next_observation, info)
            policy.observe(label_reader.detections or label)
            yield Step(observation, next_observation, label, reward, terminated, truncated)
            if terminated or truncated:
                return
            observation = next_observation


def get_episode_limit(env: Env) -> int:
    return getattr(getattr(env, "spec", None), "max_episode_steps", None) or DEFAULT_EPISODE_LIMIT
