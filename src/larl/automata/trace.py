"""One observed episode."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from reprlib import repr as abbreviate

import numpy as np

from larl.automata.labels import Label, normalize_labels
from larl.automata.memo import Memo
from larl.automata.rewards import normalize_reward
from larl.errors import LarlError


@dataclass(frozen=True, slots=True, init=False)
class Trace:
    """A label and a reward for each step.

    `terminated` is whether the last step terminated the episode, or None if unknown.
    """

    labels: list[Label]
    rewards: list[float]
    terminated: bool | None

    def __init__(
        self,
        labels: Iterable[Iterable[str]],
        rewards: Iterable[float],
        terminated: bool | None = None,
    ) -> None:
        object.__setattr__(self, "labels", normalize_labels(labels))
        object.__setattr__(self, "rewards", _normalize_rewards(rewards))
        object.__setattr__(self, "terminated", _normalize_flag(terminated))
        if len(self.labels) != len(self.rewards):
            raise LarlError(
                f"A trace has {len(self.labels):,} labels but {len(self.rewards):,} rewards. "
                "Give one of each per step; the reset has neither."
            )

    def __len__(self) -> int:
        return len(self.labels)

    def __hash__(self) -> int:
        return hash((tuple(self.labels), tuple(self.rewards), self.terminated))


_interned_rewards: Memo[float, float] = Memo(normalize_reward)


def _normalize_rewards(rewards: Iterable[float]) -> list[float]:
    values = rewards.tolist() if isinstance(rewards, np.ndarray) else rewards
    if type(values) is not list:
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise LarlError(
                f"Rewards are a list with one number per step, not {abbreviate(values)}."
            )
        values = list(values)
    try:
        return list(map(_interned_rewards.__getitem__, values))
    except TypeError:
        return [
            normalize_reward(value) for value in values
        ]  # Names the value that is not a number.


def _normalize_flag(terminated: object) -> bool | None:
    if terminated is None:
        return None
    if isinstance(terminated, (int, np.bool_, np.integer)) and terminated in (0, 1):
        return bool(terminated)
    raise LarlError(
        f"'terminated' is one true or false for the whole episode, or None, "
        f"not {abbreviate(terminated)}."
    )
