"""When the training loop reviews its episodes, runs checks, writes checkpoints and stops."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from larl.agents.agent import Agent
from larl.data.dataset import TransitionDataset
from larl.training.generalization import describe_generalization_failure, get_held_out_error


@dataclass(frozen=True)
class ScheduleConfig:
    check_spacing: float = 0.02
    """The interval between checks, as a fraction of the steps so far."""
    min_check_interval: int = 10
    min_episode_limit: int = 1_000
    unbatched_steps: int = 3_000
    """For this many steps after a change of hypothesis, each episode is reviewed at once."""
    max_review_interval: int = 1_000
    unmet_expectation_factor: float = 4
    """With an unseen proposition or unsatisfied advice, a run lasts this many times as long."""
    first_checkpoint_step: int = 100
    checkpoint_growth: float = 1.5
    checkpoint_seconds: float = 1.0
    max_checkpoint_overhead: float = 0.05
    states_evaluated_per_step: int = 25
    """Bounds the cost of the exact curve in a large world."""
    solved_curve_spacing: float = 0.1


class TrainingObserver(Protocol):
    """It may end a run by raising or prolong it, but never changes an action."""

    def on_reward(self, reward: float) -> None:
        """Called after each step with a positive reward."""

    def on_check(self) -> None:
        """Called about every 2% of the steps so far."""

    def on_episode(self) -> None:
        """Called between episodes."""

    def allows_stop(self) -> bool:
        """Asked whenever the agent has converged."""


@dataclass
class TrainingSchedule:
    """The run makes `steps` steps or, if that is None, continues until convergence."""

    dataset: TransitionDataset
    steps: int | None
    max_steps: int
    observer: TrainingObserver
    has_converged: bool
    config: ScheduleConfig

    def __post_init__(self) -> None:
        self.has_converged &= self.steps is None
        self.next_check = self.dataset.env_steps + self.config.min_check_interval
        self.last_step = self.steps or self.max_steps
        self._review_step = self._change_step = self.dataset.env_steps

    @property
    def is_finished(self) -> bool:
        return self.has_converged or self.dataset.env_steps >= self.last_step

    @property
    def stop_reason(self) -> Literal["steps", "settled", "cap"]:
        return "settled" if self.has_converged else "cap" if self.steps is None else "steps"

    def get_episode_deadline(self) -> int:
        """The last step of an episode with no time limit. It grows, so no history is excluded."""
        dataset = self.dataset
        state_count = len(dataset.observations) if dataset.tabular else 0
        limit = max(
            self.config.min_episode_limit, 4 * state_count, 10 * math.isqrt(dataset.env_steps)
        )
        return min(self.last_step, dataset.env_steps + limit)

    def start_review(self) -> bool:
        """True after every episode; but long after the last change, only after a batch of them."""
        step, config = self.dataset.env_steps, self.config
        interval = config.check_spacing * (step - self._change_step - config.unbatched_steps)
        interval = min(interval, config.max_review_interval)
        if is_due := self.is_finished or step >= self._review_step + interval:
            self._review_step = step
        return is_due

    def record_change(self) -> None:
        self._change_step, self.has_converged = self.dataset.env_steps, False

    def run_check(self, agent: Agent) -> None:
        step, config = self.dataset.env_steps, self.config
        self.next_check = step + max(config.min_check_interval, int(config.check_spacing * step))
        self.observer.on_check()
        self.has_converged = (
            self.steps is None and agent.has_converged() and self.observer.allows_stop()
        )
        if self.has_converged and self.dataset.tabular:
            states, bounds = self.dataset.state.array, self.dataset.bounds.array
            failure = describe_generalization_failure(get_held_out_error(agent), states, bounds)
            self.has_converged = failure is None


class CheckpointSchedule:
    """Due after an interval of time, which grows with the cost, or when the steps have grown."""

    def __init__(self, step: int, config: ScheduleConfig) -> None:
        self._config = config
        self._schedule_next(step, duration=0.0)

    def is_due(self, step: int) -> bool:
        return step >= self._next_step or time.monotonic() >= self._next_time

    @contextmanager
    def time_checkpoint(self, step: int) -> Iterator[None]:
        start_time = time.monotonic()
        yield
        self._schedule_next(step, time.monotonic() - start_time)

    def _schedule_next(self, step: int, duration: float) -> None:
        config = self._config
        self._next_step = max(config.first_checkpoint_step, config.checkpoint_growth * step)
        interval = max(config.checkpoint_seconds, duration / config.max_checkpoint_overhead)
        self._next_time = time.monotonic() + interval
