"""Runs the training loop on sub-environment 0, and an actor on each of the others.

An agent reads a dataset whose episodes are contiguous. So the other actors' episodes are buffered,
and appended to the run's dataset between the loop's own. Until then they are `PeerEpisode`s.
"""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from larl.agents.agent import Transition
from larl.data.peers import PeerEpisode
from larl.training.loop import TrainingLoop
from larl.training.schedule import TrainingSchedule
from larl.training.vector.actors import (
    ActionStream,
    AgentFactory,
    PlaybackEnv,
    ReplicaActor,
    SnapshotActor,
    read_row,
)
from larl.training.vector.sub_envs import AnyVectorEnv, ResetResult, StepResult, SubEnvs


@dataclass(frozen=True)
class VectorConfig:
    max_shared_steps: int = 30_000
    """Later, episodes in progress are too small a part of the data to be worth counting early."""
    record_reward_factor: float = 2
    """A reward of this many times the best so far ends the loop's episode, to review it at once."""
    epsilon_range: tuple[float, float] = (0.3, 0.01)
    """Of the snapshot actors, spaced geometrically as in Ape-X."""
    max_repeat_steps: int = 30


@dataclass
class _Episode:
    """The raw results of one episode. `next_action` is None until its actor has seen the last."""

    start: ResetResult
    actions: ActionStream
    shared: PeerEpisode
    next_action: Any
    steps: list[tuple[Any, StepResult]] = field(default_factory=list)


class VectorCollector:
    """The loop's `Collector`, and to its adapter a single environment."""

    def __init__(self, env: AnyVectorEnv) -> None:
        self._envs, self._config = SubEnvs(env), VectorConfig()
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        self.unwrapped = getattr(env.unwrapped, "envs", [env])[0].unwrapped
        self._running: dict[int, _Episode] = {}
        self._finished: deque[_Episode] = deque()
        self._buffered_count, self._best_reward, self._has_record_reward = 0, 0.0, False

    def attach_loop(
        self, loop: TrainingLoop, build_agent: AgentFactory, seed: int, permutes_actions: bool
    ) -> None:
        self._loop, self._dataset, loop.collector = loop, loop.adapter.dataset, self
        dataset, config = self._dataset, self._config
        self._rng = rng = np.random.default_rng([seed, dataset.steps, self._envs.count])
        self._sampled_space = copy.deepcopy(self.action_space)
        self._sampled_space.seed(int(rng.integers(2**31)))
        dataset.peers.action_indices = range(len(dataset.actions))

        def build_actor(epsilon: float) -> ReplicaActor | SnapshotActor:
            if not dataset.tabular:  # A network for each replica would multiply the training time.
                repeat_steps = config.max_repeat_steps
                return SnapshotActor(loop, epsilon, repeat_steps, self._sample_action, rng)
            actions = (rng.permutation if permutes_actions else np.arange)(len(dataset.actions))
            return ReplicaActor(loop, build_agent, int(rng.integers(2**31)), actions.tolist())

        epsilons = np.geomspace(*config.epsilon_range, self._envs.count - 1).tolist()
        self._actors = dict(enumerate(map(build_actor, epsilons), 1))

    @property
    def must_end_episode(self) -> bool:
        return self._has_record_reward or self._count_remaining_steps() <= 0

    def begin_episode(self, schedule: TrainingSchedule) -> None:
        dataset, peers = self._dataset, self._dataset.peers
        self._last_step, self._has_record_reward = schedule.last_step, False
        self._episode_limit = schedule.get_episode_deadline() - dataset.env_steps
        views = [x.peers for x in self._actors.values() if isinstance(x, ReplicaActor)]
        oldest = min((view.imported_count for view in views), default=dataset.episodes)
        peers.episodes[:] = [x for x in peers.episodes if x.index is None or x.index >= oldest]
        self._shared = PeerEpisode(peers, dataset.alphabet, dataset.episodes)
        peers.episodes.append(self._shared)

    def reset(self, seed: int | None = None) -> ResetResult:
        if seed is not None or not self._envs.has_partial_reset:
            self._envs.reset_all(seed)
        while not (starts := self._envs.start_episodes([0])):
            self._step_envs(None)
        return starts[0]

    def step(self, action: Any) -> StepResult:
        dataset, rows = self._dataset, self._shared.rows
        for step in range(dataset.finished_steps + len(rows), dataset.steps):
            rows.append(tuple(read_row(dataset, step)))
        return self._step_envs(action)[0]

    def append_episodes(self, on_reward: Callable[[float], None], is_final: bool) -> None:
        is_final |= self._count_remaining_steps() <= 0 or not self._envs.has_partial_reset
        self._advance_actors(is_final)

        def on_transition(transition: Transition) -> None:
            self._loop.agent.learn_transition(transition)
            if transition.reward > 0:
                on_reward(transition.reward)

        self._append_finished(on_transition)

    def flush_episodes(self) -> None:
        dataset = self._dataset
        # An interrupt may have left a step partly recorded.
        if all(len(column.array) == dataset.steps for column in dataset.columns.values()):
            dataset.finish_episode()
            for index in list(self._running):
                self._finish_episode(index)
            self._append_finished(lambda transition: None)

    def _append_finished(self, on_transition: Callable[[Transition], None]) -> None:
        """Through the loop's adapter, whose labels may have changed since an episode began."""
        adapter, dataset = self._loop.adapter, self._dataset
        playback: Any = PlaybackEnv()
        env, adapter.env = adapter.env, playback
        try:
            while self._finished:
                episode = self._finished.popleft()
                self._buffered_count -= len(episode.steps)
                episode.shared.index, playback.reset_result = dataset.episodes, episode.start
                adapter.reset()
                reset_steps = episode.steps[:1] if adapter.pending_reset_step else []
                for index, (action, result) in enumerate(reset_steps + episode.steps):
                    playback.step_result = result
                    adapter.step(action)
                    on_transition(Transition._make((*read_row(dataset, -1), index == 0)))
                dataset.finish_episode()
        finally:
            adapter.env, dataset.peers.imported_count = env, dataset.episodes

    def _step_envs(self, loop_action: Any) -> dict[int, StepResult]:
        self._advance_actors(is_final=False)
        self._start_actors()
        actions = [loop_action, *[None] * len(self._actors)]
        for index, episode in self._running.items():
            action = episode.next_action
            actions[index] = self._dataset.actions[action] if self._dataset.actions else action
        results = self._envs.step_all(actions)
        for index, episode in list(self._running.items()):
            # One step is reserved for the loop, and those past the run's last are discarded.
            if self._count_remaining_steps() <= 1:
                self._finish_episode(index)
                continue
            episode.steps.append((episode.next_action, result := results[index]))
            episode.next_action = None
            self._buffered_count += 1
            if result.reward > self._config.record_reward_factor * self._best_reward:
                self._best_reward, self._has_record_reward = result.reward, True
        return results

    def _advance_actors(self, is_final: bool) -> None:
        """An actor gets each result only now, when it is known whether it is the episode's last."""
        for index, episode in list(self._running.items()):
            if episode.next_action is not None:
                continue
            result = episode.steps[-1][1]
            is_done = result.terminated or result.truncated or is_final
            is_last = is_done or len(episode.steps) >= self._episode_limit
            try:
                episode.next_action = episode.actions.send((result, is_last))
            except StopIteration:
                if is_done or self._envs.has_partial_reset:
                    self._finish_episode(index)
                else:
                    episode.next_action = self._sample_action()

    def _start_actors(self) -> None:
        dataset = self._dataset
        idle = [index for index in self._actors if index not in self._running]
        for index, start in self._envs.start_episodes(idle).items():
            dataset.peers.episodes.append(shared := PeerEpisode(None))
            actions = self._actors[index].run_episode(start, shared)
            if (action := next(actions, None)) is None:
                action = self._sample_action()
            self._running[index] = _Episode(start, actions, shared, action)
        if dataset.steps > self._config.max_shared_steps:
            for shared in dataset.peers.episodes:
                shared.alphabet = ()  # No view lists it any more.

    def _finish_episode(self, index: int) -> None:
        if (episode := self._running.pop(index)).steps:
            self._finished.append(episode)

    def _count_remaining_steps(self) -> int:
        return self._last_step - self._dataset.env_steps - self._buffered_count

    def _sample_action(self) -> Any:
        count = len(self._dataset.actions)
        return int(self._rng.integers(count)) if count else self._sampled_space.sample()
