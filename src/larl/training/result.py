"""A run as data, which storage and plotting depend on. `Run` adds the methods that use them."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from larl.advice import AdviceRecord
from larl.agents.policy import Policy
from larl.automata import RewardMachine, Trace
from larl.data.expressions import LabelExpressions
from larl.data.snapshot import DatasetSnapshot
from larl.errors import LarlError
from larl.events import Event
from larl.llm import Transcript
from larl.training.estimate import OfflineEstimate
from larl.training.generalization import (
    describe_generalization_failure,
    get_held_out_error,
    get_world_model_kind,
)
from larl.training.methods import find_method
from larl.training.settings import Settings
from larl.training.transfer.kinds import extract_world_model
from larl.training.transfer.model import LearnedWorldModel
from larl.worlds.solved import ExactValue, compute_share, find_threshold_step

type Stopped = Literal["steps", "settled", "cap", "interrupted", "error", "unfinished", "log"]

STOP_REASONS: dict[Stopped, str] = {
    "steps": "it made the steps asked for",
    "settled": "the policy and the machine have passed the stopping tests",
    "cap": "it reached the cap on steps before it settled",
    "interrupted": "it was interrupted",
    "error": "an error was raised",
    "unfinished": "this is a checkpoint of a run that is still going, or was killed",
    "log": "it read the whole log",
}


@dataclass(frozen=True, eq=False, repr=False)
class RunResult:
    """A policy and a reward machine, with all that they were learned from."""

    machine: RewardMachine
    minimal: bool
    """Whether it is proved that no smaller machine fits the episodes."""
    policy: Policy
    advice: list[AdviceRecord]
    transcript: Transcript
    findings: list[dict[str, Any]]
    """Rewards and terminations that the labels do not explain, each with two example episodes."""
    events: list[Event]
    stopped: Stopped
    settings: Settings
    history: DatasetSnapshot
    curve: list[tuple[int, float]]
    """The policy's exact value by step, if the run has a directory and an exact model."""
    optimum: float | None
    advisor_state: dict[str, Any]
    folder: Path | None = None
    labels: LabelExpressions | None = None
    """The labeling function that `policy.observe` expects, if it consists of expressions."""
    prior_model: LearnedWorldModel | None = None
    """The `world_model` that the run was given."""
    estimate: OfflineEstimate | None = None
    """The coverage and the estimated value, if the run was trained on a log."""

    @cached_property
    def world_model(self) -> LearnedWorldModel:
        """The dynamics and the labels, without this task's rewards and terminations."""
        if self.world_model_kind == "team":
            raise LarlError("A team's run has no world model that can be reused. Train a new run.")
        return extract_world_model(self.policy, self.history, self.settings, self.prior_model)

    @property
    def policies(self) -> dict[str | int, Policy]:
        """For a team, each agent's own policy."""
        if not hasattr(self.policy, "policies"):
            raise LarlError("This run has a single agent. Use run.policy.")
        return dict(self.policy.policies)

    @property
    def steps(self) -> int:
        return int(self.history.env_step_bounds[-1])

    @property
    def episodes(self) -> int:
        return len(self.history.bounds) - 1

    @cached_property
    def traces(self) -> list[Trace]:
        """Every episode as it was observed."""
        return list(self.history.to_sample().iter_traces())

    @cached_property
    def returns(self) -> list[float]:
        """The sum of rewards in each training episode, exploration included."""
        sums = np.add.reduceat(self.history.arrays["reward"], self.history.bounds[:-1])
        return list(sums.tolist())

    @property
    def exact(self) -> ExactValue | None:
        """The last point of the curve."""
        if self.optimum is None or not self.curve:
            return None
        return ExactValue(self.curve[-1][1], self.optimum)

    @property
    def solved_since(self) -> int | None:
        """The step from which the curve has stayed at 95% of the optimum or more."""
        optimum = self.optimum or 0.0
        return find_threshold_step(
            [(step, compute_share(value, optimum)) for step, value in self.curve]
        )

    @property
    def learns_machine(self) -> bool:
        return find_method(self.settings.method).inference is not None

    @property
    def world_model_kind(self) -> str | None:
        """The world model that the policy was planned on, if any."""
        if self.settings.method == "plan":
            return get_world_model_kind(self.policy)
        return getattr(self.policy, "world_model_kind", None)

    @property
    def verdict(self) -> str:
        """In words, how far the policy, the machine and an offline estimate can be trusted."""
        failure = None
        if find_method(self.settings.method).tabular and self.estimate is None:
            states, error = self.history.arrays["state"], get_held_out_error(self.policy)
            failure = describe_generalization_failure(error, states, self.history.bounds)
        stops = [event for event in self.events if event.kind == "stopped"]
        tested = stops[-1].data.get("tested") if stops and self.stopped != "unfinished" else None
        sentences = failure, self._describe_machine(), tested, self.estimate
        return " ".join(map(str, filter(None, sentences)))

    def _describe_machine(self) -> str:
        if not self.learns_machine:
            return f"{self.settings.method} is a baseline: it learns no machine."
        if self.settings.machine is not None:
            return "The machine was given, not learned."
        if self.stopped in ("interrupted", "error", "unfinished"):
            return "The run did not finish, so the machine may not fit its last episode."
        if not self.history.arrays["reward"].any():
            return (
                "No reward was seen, so the machine says nothing yet about rewards. Train longer."
            )
        fits = "fits every episode seen"
        if self.estimate and self.estimate.checked_episode_count < self.episodes:
            fits = f"fits a subsample of {self.estimate.checked_episode_count:,} episodes"
        if self.findings:
            fits += ", apart from what the labels do not explain"
        size = "No smaller machine does." if self.minimal else "It is not proved the smallest."
        return f"The machine {fits}. {size}"

    def summary(self) -> dict[str, Any]:
        """The results, as JSON holds them."""
        return {
            "task": self.settings.env,
            "method": self.settings.method,
            "world_model": self.world_model_kind,
            "seed": self.settings.seed,
            "steps": self.steps,
            "episodes": self.episodes,
            "stopped": self.stopped,
            "states": len(self.machine),
            "minimal": self.minimal,
            "machine": self.machine.to_json(),
            **({"labels": self.labels.expressions} if self.labels else {}),
            "advice": [record.to_json() for record in self.advice],
            "model_calls": len(self.transcript),
            "model_outages": [call.error for call in self.transcript if call.error],
            "findings": self.findings,
            "exact": self.exact and self.exact.to_json(),
            "solved_since": self.solved_since,
            "curve": self.curve,
            **({"estimate": asdict(self.estimate)} if self.estimate else {}),
        }

    def __repr__(self) -> str:
        return (
            f"<Run of {self.settings.env}: steps={self.steps}, episodes={self.episodes}, "
            f"states={len(self.machine)}, stopped={self.stopped!r}>"
        )
