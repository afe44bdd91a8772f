"""A task: an environment, the sentence that describes it, and whatever else is known about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from larl.automata import Dfa, RewardMachine
from larl.data.expressions import AutoLabels
from larl.data.labeling import LabelingFunction
from larl.worlds.grid import Grid
from larl.worlds.mdp import LabeledMdp


@dataclass(frozen=True, eq=False)
class Task:
    """Everything `train` needs, plus the ground truth that only evaluation may read."""

    name: str
    sentence: str
    propositions: dict[str, str]
    """What each proposition means, in words for a language model."""
    make_env: Callable[[], gymnasium.Env[Any, Any]] = field(repr=False)
    labels: LabelingFunction | None = field(default=None, repr=False)
    """(observation, action, next observation, info) -> names now true; default: info["labels"]."""
    truth: RewardMachine | None = field(default=None, repr=False)
    model: Callable[[], LabeledMdp] | None = field(default=None, repr=False)
    """With `truth`, allows exact evaluation."""
    advice: Mapping[str, Dfa] = field(default_factory=dict, repr=False)
    """Ready-made advice by name, such as "right" and "wrong"."""
    replies: tuple[str, ...] = field(default=(), repr=False)
    """Recorded replies that replace a live model, in the order it is asked."""
    method: str = "plan"
    grid: Grid | None = field(default=None, repr=False)
    """The map, for drawing."""
    source: Mapping[str, Any] | None = field(default=None, repr=False)
    """What a task file says of the environment, for a run directory to keep."""
    auto_labels: AutoLabels | None = field(default=None, repr=False)
    """If set, training learns the labeling function."""

    @property
    def is_exact(self) -> bool:
        """Whether a tabular policy can be evaluated exactly."""
        return self.model is not None and self.truth is not None
