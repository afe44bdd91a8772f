"""The actors of the sub-environments that the training loop's own agent does not control."""

import copy
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from larl.agents.agent import Agent, Transition
from larl.data.dataset import TransitionDataset
from larl.data.peers import ROW_COLUMNS, PeerEpisode, PeerView
from larl.training.loop import TrainingLoop
from larl.training.vector.sub_envs import ResetResult, StepResult
from larl.worlds.adapter import EnvironmentAdapter

type AgentFactory = Callable[[TransitionDataset, int], Agent]
type ActionStream = Generator[Any, tuple[StepResult, bool]]
"""Yields actions as `EnvironmentAdapter.step` takes them, and gets (result, is_last) for each."""


class PlaybackEnv:
    """Returns results that a sub-environment has already produced."""

    reset_result: ResetResult
    step_result: StepResult

    def reset(self, **arguments: Any) -> ResetResult:
        return self.reset_result

    def step(self, action: Any) -> StepResult:
        return self.step_result


def read_row(dataset: TransitionDataset, step: int) -> list[Any]:
    return [dataset.columns[name].array.item(step) for name in ROW_COLUMNS]


class ReplicaActor:
    """A second agent, whose dataset gains the others' episodes before each of its own.

    `actions` are the run's action indices in the replica's order. A permutation makes replicas
    with equal data break ties differently.
    """

    def __init__(
        self, loop: TrainingLoop, build_agent: AgentFactory, seed: int, actions: list[int]
    ) -> None:
        self._loop, self._build_agent, self._seed, self._actions = loop, build_agent, seed, actions
        self._original: Agent | None = None
        self._playback: Any = PlaybackEnv()
        self.peers = PeerView()

    def run_episode(self, start: ResetResult, shared: PeerEpisode) -> ActionStream:
        self._synchronize_replica()
        adapter, agent, dataset = self._adapter, self._agent, self._adapter.dataset
        shared.actor, shared.alphabet = self.peers, dataset.alphabet
        self._playback.reset_result, is_last = start, False
        action = agent.begin_episode(adapter.reset())
        while action is not None and not is_last:
            if adapter.pending_reset_step is None:
                self._playback.step_result, is_last = yield self._actions[action]
            state, symbol, reward, terminated, _ = adapter.step(action)
            source = dataset.state.array.item(-1)
            shared.rows.append((source, self._actions[action], state, symbol, reward, terminated))
            action = agent.observe_step(state, symbol, reward, terminated, is_last)
        dataset.finish_episode()
        agent.pop_unrewarded_advice()

    def _synchronize_replica(self) -> None:
        loop = self._loop
        if loop.agent is self._original:
            self._import_episodes(self._agent.learn_transition)
        else:  # The loop replaces its agent when it has relabeled the dataset.
            self._build_replica()
        self._adapter.label_reader = copy.copy(loop.adapter.label_reader)
        if self._hypothesis != (hypothesis := (loop.hypotheses.machine, (*loop.advisor.active,))):
            self._hypothesis: object = hypothesis
            self._agent.set_hypothesis(*hypothesis)

    def _build_replica(self) -> None:
        source = self._loop.adapter.dataset
        dataset = TransitionDataset(source.observation_space, source.action_space, source.tabular)
        dataset.observations, dataset.alphabet = source.observations, source.alphabet
        dataset.actions = [source.actions[action] for action in self._actions]
        self.peers = PeerView(source.peers.episodes, np.argsort(self._actions).tolist())
        dataset.peers = self.peers
        self._adapter = EnvironmentAdapter(self._playback, None, dataset, self._seed)
        self._original, self._hypothesis = self._loop.agent, None
        self._import_episodes(lambda transition: None)
        self._agent = self._build_agent(dataset, self._seed)

    def _import_episodes(self, on_transition: Callable[[Transition], None]) -> None:
        source, dataset, peers = self._loop.adapter.dataset, self._adapter.dataset, self.peers
        own_indices = {episode.index for episode in peers.episodes if episode.actor is peers}
        for index in range(peers.imported_count, source.episodes):
            if index in own_indices:
                continue
            first, end = source.bounds.array[index : index + 2].tolist()
            columns = [source.columns[name].array[first:end].tolist() for name in ROW_COLUMNS]
            columns[1] = [peers.action_indices[action] for action in columns[1]]
            for step, row in enumerate(zip(*columns, strict=True)):
                if step == 0 and first in source.reset_steps.array:
                    dataset.add_reset_step(row[0], row[1], row[2], row[3], {})
                else:
                    dataset.add_transition(*row)
                on_transition(Transition._make((*row, step == 0)))
            dataset.finish_episode()
        peers.imported_count = source.episodes


@dataclass
class SnapshotActor:
    """Follows a snapshot of the policy, with temporally extended epsilon-greedy exploration."""

    loop: TrainingLoop
    epsilon: float
    max_repeat_steps: int
    sample_action: Callable[[], Any]
    rng: np.random.Generator

    def run_episode(self, start: ResetResult, shared: PeerEpisode) -> ActionStream:
        policy, reader = self.loop.get_policy(), copy.copy(self.loop.adapter.label_reader)
        dataset, observation = self.loop.adapter.dataset, start.observation
        indices = {_make_key(action): index for index, action in enumerate(dataset.actions)}
        policy.reset()
        if label := reader.begin_episode(*start):
            policy.observe(label)
        repeat_count, is_last = 0, False
        while not is_last:
            if repeat_count == 0 and self.rng.random() < self.epsilon:
                repeat_count = math.floor(self.max_repeat_steps ** self.rng.random())
                action = self.sample_action()
            elif repeat_count == 0:
                action = policy.act(observation)
                action = indices[_make_key(action)] if indices else action
            repeat_count = max(0, repeat_count - 1)
            result, is_last = yield action
            env_action = dataset.get_action(action) if indices else action
            observation = result.observation
            label = reader.read_label(env_action, observation, result.info)
            policy.observe(reader.detections or label)


def _make_key(action: Any) -> tuple[int, ...]:
    return tuple(np.ravel(action).tolist())
