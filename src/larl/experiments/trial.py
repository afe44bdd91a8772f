"""One run of a sweep: its specification and its result."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from larl.advice import Prompting
from larl.automata import Dfa
from larl.experiments.fingerprints import compute_fingerprint, hash_library
from larl.experiments.serialization import SerializedTask
from larl.llm import ChatFunction, Model
from larl.training.offline.logs import Log
from larl.training.transfer.model import LearnedWorldModel

TRANSFER, OFFLINE = "transfer", "offline"
"""The names in a sweep of `method="plan"` with a given world model, and on a log."""


def get_training_method(name: str) -> str:
    return "plan" if name in (TRANSFER, OFFLINE) else name


@dataclass(frozen=True)
class Arm:
    """A method and its inputs. `advice` is the name that tables and figures show."""

    method: str
    advice: str
    dfas: tuple[Dfa, ...] = ()
    llm: ChatFunction | None = None
    llm_budget: int = 3
    prompting: Prompting | None = None
    uses_true_machine: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    world_model: LearnedWorldModel | None = None
    log: Log | None = None

    @cached_property
    def fingerprint(self) -> str:
        model = self.llm.fingerprint if isinstance(self.llm, Model) else self.llm
        return compute_fingerprint(
            (self.method, self.uses_true_machine, sorted(self.options.items()), self.dfas),
            model and (model, self.llm_budget, self.prompting, _read_templates(self.prompting)),
            self.world_model and self.world_model.compute_digest(),
            self.log and (self.log.dataset.create_snapshot(), self.log.dataset.actions),
        )


@dataclass(frozen=True)
class TrialConfig:
    """The length of a run, and how its policy is evaluated."""

    steps: int  # a run not solved by this step is unsolved; confirmation may double the length
    gamma: float = 0.99
    stop_when_solved: bool = True
    episodes: int = 20
    target: float | None = None  # with no exact model, the mean return that counts as solved
    keep_returns: bool = False
    min_steps: int = 1_000  # a small world can appear solved by chance in its first steps
    first_rollout_step: int = 100
    rollout_interval_ratio: float = 1.15  # rollouts cost far more than exact evaluation
    log_growth: float = 1.4  # each subset of a log is trained on from scratch


@dataclass(frozen=True, eq=False)
class Trial:
    task: SerializedTask
    arm: Arm
    seed: int
    config: TrialConfig

    @cached_property
    def key(self) -> str:
        """Equal for two trials only if the result of one is valid for the other."""
        task, arm = self.task.fingerprint, self.arm.fingerprint
        return compute_fingerprint(hash_library(), task, arm, self.seed, self.config)


def _read_templates(prompting: Prompting | None) -> list[bytes]:
    if prompting is None or prompting.templates is None:
        return []
    files = sorted(Path(prompting.templates).expanduser().iterdir())
    return [file.read_bytes() for file in files if file.is_file()]


@dataclass(frozen=True)
class TrialResult:
    """Equal on every worker. A failed run has only its `error`. The field names are stored."""

    version: Literal[1] = 1
    measure: Literal["share of optimum", "mean return"] | None = None
    curve: tuple[tuple[int, float], ...] = ()  # (step, score) of each evaluation
    solved_at: int | None = None
    resets_to_solve: int | None = None
    steps: int = 0
    resets: int = 0
    returns: tuple[tuple[int, float], ...] = ()  # (last step, return) of each training episode
    states: int | None = None
    model_calls: int = 0
    refuted: int = 0
    standing: int = 0  # the number of advice DFAs that were not refuted
    error: str | None = None
