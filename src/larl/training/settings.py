"""The settings of a run, as stored. They hold nothing of the language model or its API key."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from larl.automata import Dfa, RewardMachine
from larl.errors import LarlError
from larl.training.tasks import Env

# These may differ when a run is resumed: they change what comes next, not what the steps mean.
ADJUSTABLE = ("steps", "max_steps", "llm_budget")
# Settings whose stored values are unreadable, with the name of their argument.
_ARGUMENT_NAMES = {
    "custom_labels": "labels",
    "uses_llm": "llm",
    "advice": "advice",
    "machine": "machine",
    "world_model": "world_model",
}


@dataclass(frozen=True)
class Settings:
    env: str
    """A task's name, a Gymnasium id, or an unregistered environment's class in angle brackets."""
    source: dict[str, Any] | None
    """What the task file, if there is one, says of the environment."""
    spaces: str
    custom_labels: bool
    task: str
    propositions: dict[str, str]
    method: str
    options: dict[str, Any]
    uses_llm: bool
    advice: list[dict[str, Any]]
    machine: dict[str, Any] | None
    gamma: float
    seed: int
    steps: int | None
    max_steps: int
    llm_budget: int
    world_model: str | None = None
    """The digest of the world model that the run started from."""
    label_expressions: dict[str, str] | None = None
    """As given. With `auto_labels`, those that the run started from."""
    auto_labels: bool = False

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(json.dumps(asdict(self), default=_format_value))
        return document

    def check_resumable(self, saved: Settings, saved_steps: int) -> None:
        """Refuse to add these settings' steps to a run that was made with others."""
        # A task file can be renamed, and so can a class, so neither name is compared.
        is_renamable = self.source or any(
            settings.env.startswith("<") for settings in (self, saved)
        )
        ignored = (*ADJUSTABLE, "env") if is_renamable else ADJUSTABLE
        current, previous = self.to_json(), saved.to_json()
        # One automaton has several encodings, such as with and without quotes around a name.
        previous["advice"] = [Dfa.from_json(dfa).to_json() for dfa in saved.advice]
        previous["machine"] = saved.machine and RewardMachine.from_json(saved.machine).to_json()
        current |= {name: previous[name] for name in ignored}
        if changes := list(_describe_changes(previous, current)):
            raise LarlError(
                f"Cannot resume with other settings: {'; '.join(changes)}. "
                "Repeat the first call, or start a new run in another directory."
            )
        if self.steps is not None and self.steps < saved_steps:
            raise LarlError(
                f"steps is {self.steps:,}, but the run has made {saved_steps:,} already. "
                "It counts from the first step of the whole run, so increase it."
            )


def _describe_changes(previous: dict[str, Any], current: dict[str, Any]) -> Iterator[str]:
    for name in previous | current:
        old, new = previous.get(name), current.get(name)
        if name not in previous or name not in current:
            yield f"{name} was {'dropped' if name in previous else 'added'}"
        elif old == new:
            continue
        elif name in _ARGUMENT_NAMES:
            change = "changed" if old and new else "dropped" if old else "added"
            yield f"{_ARGUMENT_NAMES[name]} was {change}"
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from (f"in {name}, {change}" for change in _describe_changes(old, new))
        else:
            yield f"{name} was {old!r:.80} and is now {new!r:.80}"


def describe_spaces(env: Env) -> str:
    return _format_value((env.observation_space, env.action_space))


def _format_value(value: object) -> str:
    """A value as text that is the same in every process."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
