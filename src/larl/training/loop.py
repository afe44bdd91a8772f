"""The one training loop, for every method. Line numbers are those of the paper's Algorithm 2."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from larl.advice import Advisor
from larl.agents.agent import Agent
from larl.agents.policy import Policy
from larl.data.expressions import LabelExpressions
from larl.inference.hypothesis import HypothesisManager, KnownMachine
from larl.training.schedule import TrainingSchedule
from larl.worlds.adapter import EnvironmentAdapter


class EpisodeActor(Protocol):
    """The part of `Agent` that selects actions."""

    def begin_episode(self, state: int) -> Any: ...

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any: ...


class Collector(Protocol):
    """Buffers the episodes that other actors run in parallel with the loop's own."""

    @property
    def must_end_episode(self) -> bool: ...

    def begin_episode(self, schedule: TrainingSchedule) -> None: ...

    def append_episodes(self, on_reward: Callable[[float], None], is_final: bool) -> None:
        """Add the finished episodes to the dataset; with `is_final`, those in progress too."""

    def flush_episodes(self) -> None:
        """After an exception, add all buffered steps to the dataset, and call no agent."""


@dataclass
class TrainingLoop:
    adapter: EnvironmentAdapter
    agent: Agent
    advisor: Advisor
    hypotheses: HypothesisManager | KnownMachine
    collector: Collector | None = field(default=None, kw_only=True)
    max_alphabet_size: float = field(default=math.inf, kw_only=True)
    """An episode ends early at this many distinct labels, so that they can be reviewed."""

    def run_training(self, schedule: TrainingSchedule) -> None:
        self.advisor.request_initial_advice()  # 2: ask the model for a DFA
        self._review_episodes()  # 3: a first machine, compatible with it
        self.agent.set_hypothesis(self.hypotheses.machine, self.advisor.active)  # 4
        while not schedule.is_finished:  # 5
            self._run_episode(schedule)  # 8
            if schedule.start_review() and self._review_episodes():  # 9-18
                self.agent.set_hypothesis(self.hypotheses.machine, self.advisor.active)  # 19
                schedule.record_change()
            schedule.observer.on_episode()

    def get_policy(self) -> Policy:
        policy, function = self.agent.get_policy(), self.adapter.label_reader.function
        if isinstance(function, LabelExpressions):
            vars(policy)["label_function"] = function
        return policy

    def _review_episodes(self) -> bool:
        """Check advice and hypothesis against the new episodes. True if either changed."""
        advisor, step = self.advisor, self.adapter.dataset.env_steps
        sample, checked_count = self.hypotheses.decompose_rewards()  # 9-11
        changed = advisor.review_advice(sample, checked_count, step)  # 13-17: refute, ask again
        for dfa, labels in self.agent.pop_unrewarded_advice():
            changed |= advisor.report_unrewarded_advice(dfa, labels, sample, step)
        return self.hypotheses.revise_hypothesis(advisor.active, advisor.refuted) or changed  # 18

    def _run_episode(self, schedule: TrainingSchedule) -> None:
        self._run_actor(self.agent, schedule)

    def _run_actor(self, actor: EpisodeActor, schedule: TrainingSchedule) -> None:
        adapter, dataset, collector = self.adapter, self.adapter.dataset, self.collector
        last_step = schedule.get_episode_deadline()
        if collector:
            collector.begin_episode(schedule)
        action = actor.begin_episode(adapter.reset())
        while True:
            state, symbol, reward, terminated, truncated = adapter.step(action)
            is_last = terminated or truncated or dataset.env_steps >= last_step
            is_last = is_last or len(dataset.alphabet) >= self.max_alphabet_size
            is_last = is_last or (collector is not None and collector.must_end_episode)
            action = actor.observe_step(state, symbol, reward, terminated, is_last)
            if reward > 0:
                schedule.observer.on_reward(reward)
            if dataset.env_steps >= schedule.next_check:
                schedule.run_check(self.agent)
            if is_last or action is None:
                break
        dataset.finish_episode()
        if collector:
            collector.append_episodes(schedule.observer.on_reward, schedule.is_finished)
