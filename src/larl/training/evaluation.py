"""`larl.evaluate`: a policy's returns on fresh episodes."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from larl.agents.policy import Policy
from larl.arguments import require_discount, require_integer
from larl.data.labeling import LabelReader, make_missing_labels_error
from larl.errors import LarlError
from larl.training.rollout import RolloutRunner, Step, get_episode_limit
from larl.training.tasks import EnvLike, LabelsLike, as_task, open_env, select_labels
from larl.worlds.teams.parallel import TeamEnv


@dataclass(frozen=True)
class Episode:
    total: float
    discounted: float
    length: int
    terminated: bool
    cut_short: bool
    """Stopped by `max_episode_steps`, not by the environment."""


@dataclass(frozen=True)
class Evaluation:
    episodes: tuple[Episode, ...]

    @property
    def returns(self) -> list[float]:
        return [episode.total for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return statistics.fmean(self.returns)

    @property
    def standard_error(self) -> float | None:
        """Of the mean return. A single episode has none."""
        count = len(self.episodes)
        return statistics.stdev(self.returns) / math.sqrt(count) if count > 1 else None

    @property
    def mean_discounted(self) -> float:
        return statistics.fmean(episode.discounted for episode in self.episodes)

    @property
    def mean_length(self) -> float:
        return statistics.fmean(episode.length for episode in self.episodes)

    def to_json(self) -> dict[str, Any]:
        return {
            "episodes": len(self.episodes),
            "mean_return": self.mean_return,
            "standard_error": self.standard_error,
            "mean_discounted": self.mean_discounted,
            "mean_length": self.mean_length,
            "terminated": sum(episode.terminated for episode in self.episodes),
            "cut_short": sum(episode.cut_short for episode in self.episodes),
        }

    def __repr__(self) -> str:
        return f"Evaluation(episodes={len(self.episodes)}, mean_return={self.mean_return:.4g})"


def evaluate(
    policy: Policy,
    env: EnvLike,
    labels: LabelsLike | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    gamma: float = 0.99,
    max_episode_steps: int | None = None,
) -> Evaluation:
    """Run `episodes` episodes of `env`, which is anything that `train` takes.

    Without `labels`, a policy that was trained with label expressions uses those.
    An episode is truncated after `max_episode_steps`: by default the environment's registered
    time limit, or else 1,000.
    """
    if not all(hasattr(policy, name) for name in ("reset", "act", "observe")):
        raise LarlError(f"A {type(policy).__name__} is not a policy. Pass run.policy.")
    episodes, seed = require_integer("episodes", episodes, 1), require_integer("seed", seed, 0)
    gamma = require_discount(gamma)
    task = as_task(env, labels)
    function = select_labels(policy, task) if labels is None or task.auto_labels else task.labels
    with open_env(task, env, allow_team=True) as environment:
        if isinstance(environment, TeamEnv) and not hasattr(policy, "policies"):
            raise LarlError(f"{task.name} has several agents. Pass a team's run.policy.")
        if max_episode_steps is None:
            max_episode_steps = get_episode_limit(environment)
        limit = require_integer("max_episode_steps", max_episode_steps, 1)
        runner = RolloutRunner(policy, environment, LabelReader(function), limit)
        evaluation = measure_returns(runner, episodes, seed, gamma)
    if getattr(policy, "has_memory", False) and not runner.label_reader.has_source:
        raise make_missing_labels_error(sum(episode.length for episode in evaluation.episodes))
    return evaluation


def measure_returns(runner: RolloutRunner, episodes: int, seed: int, gamma: float) -> Evaluation:
    seeds = [seed, *[None] * (episodes - 1)]
    return Evaluation(tuple(_summarize_episode(runner.run_episode(seed), gamma) for seed in seeds))


def _summarize_episode(steps: Iterator[Step], gamma: float) -> Episode:
    total = discounted = 0.0
    for index, step in enumerate(steps):
        total += step.reward
        discounted += gamma**index * step.reward
    cut_short = not (step.terminated or step.truncated)
    return Episode(total, discounted, index + 1, bool(step.terminated), cut_short)
