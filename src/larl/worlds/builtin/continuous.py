"""Builds a task from a continuous environment that emits labels and a DFA over those labels."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym

from larl.automata import Dfa, Edge, RewardMachine
from larl.worlds.env_api import Info
from larl.worlds.task import Task


class HiddenMachineReward(gym.Wrapper[Any, Any, Any, Any]):
    """Adds the reward and termination of `machine`, which reads `info["labels"]`, and a time limit.

    The machine's state is not observed.
    """

    def __init__(self, env: gym.Env[Any, Any], machine: RewardMachine, episode_steps: int) -> None:
        super().__init__(env)
        self._machine = machine
        self._episode_steps = episode_steps
        self._machine_state = machine.initial
        self._step_count = 0

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._machine_state, self._step_count = self._machine.initial, 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, env_reward, env_terminated, _, info = self.env.step(action)
        self._machine_state, reward, terminated = self._machine.step(
            self._machine_state, info["labels"]
        )
        self._step_count += 1
        truncated = self._step_count >= self._episode_steps
        return (
            observation,
            reward + float(env_reward),
            terminated or env_terminated,
            truncated,
            info,
        )


def build_continuous_task(
    name: str,
    sentence: str,
    propositions: Mapping[str, str],
    make_labeled_env: Callable[[], gym.Env[Any, Any]],
    advice: Mapping[str, Dfa],
    episode_steps: int,
) -> Task:
    """A task with reward 1 once `advice["right"]` accepts, which terminates once it cannot."""
    truth = _terminate_on_rejection(RewardMachine.from_dfa(advice["right"]))
    return Task(
        name=name,
        sentence=sentence,
        propositions=dict(propositions),
        make_env=partial(_make_task_env, make_labeled_env, truth, episode_steps),
        truth=truth,
        advice=advice,
        replies=(json.dumps(advice["right"].to_json()),),
        method="deep",
    )


def _make_task_env(
    make_labeled_env: Callable[[], gym.Env[Any, Any]], machine: RewardMachine, episode_steps: int
) -> HiddenMachineReward:
    return HiddenMachineReward(make_labeled_env(), machine, episode_steps)


def _terminate_on_rejection(machine: RewardMachine) -> RewardMachine:
    """Terminate on each edge into a sink state, which is the rejecting state of a minimal DFA."""
    live = {edge.source for edge in machine.edges if edge.ends or edge.target != edge.source}
    edges = [
        Edge(edge.source, edge.when, edge.target, edge.reward, edge.ends or edge.target not in live)
        for edge in machine.edges
        if edge.source in live
    ]
    return RewardMachine(machine.initial, edges)
