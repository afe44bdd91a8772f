"""The meaning of "solved"."""

from collections.abc import Sequence
from dataclasses import dataclass

SOLVED_SHARE = 0.95

type Curve = Sequence[tuple[int, float]]
"""(step, score) at each check. The score is usually a share of the optimum."""


@dataclass(frozen=True)
class ExactValue:
    """A policy's discounted value on a task's true model, beside the optimum."""

    value: float
    optimum: float

    @property
    def share(self) -> float:
        return compute_share(self.value, self.optimum)

    def to_json(self) -> dict[str, float]:
        return {"value": self.value, "optimum": self.optimum, "share": self.share}


def compute_share(value: float, optimum: float) -> float:
    """`value / optimum`, extended to an optimum that is negative or zero."""
    if optimum == 0:
        return float(value >= 0)
    return 1 - (optimum - value) / abs(optimum)


def find_threshold_step(curve: Curve, threshold: float = SOLVED_SHARE) -> int | None:
    """The first check from which the policy stayed at or above the threshold to the curve's end."""
    first_step = None
    for step, score in reversed(curve):
        if score < threshold:
            break
        first_step = step
    return first_step


def find_solved_step(curve: Curve, threshold: float = SOLVED_SHARE) -> int | None:
    """`find_threshold_step`, if the checks continue for at least as many steps again."""
    first_step = find_threshold_step(curve, threshold)
    return first_step if first_step is not None and curve[-1][0] >= 2 * first_step else None
