"""What inference returns, and the errors that it raises."""

from dataclasses import dataclass

from larl.automata import Dfa, RewardMachine
from larl.errors import LarlError


@dataclass(frozen=True)
class Inference:
    """A machine consistent with the traces, and what is known about its size.

    No machine with fewer than `lower_bound` states is consistent with the traces and the advice
    that was kept. `refuted` is the advice that was dropped, and `outliers` are the indices of the
    mispredicted episodes. `held_out_accuracy` is the fraction of `held_out_count` random episodes
    that were predicted exactly by a search that did not see them.
    """

    machine: RewardMachine
    lower_bound: int
    refuted: tuple[Dfa, ...] = ()
    outliers: tuple[int, ...] = ()
    timed_out: bool = False
    held_out_accuracy: float | None = None
    held_out_count: int = 0

    @property
    def minimal(self) -> bool:
        """Whether it is proved that no smaller machine is consistent."""
        return len(self.machine) <= self.lower_bound


class Contradiction(LarlError):
    """Two episodes agree on their labels up to `step`, and differ in reward or termination."""

    def __init__(self, message: str, episodes: tuple[int, int], step: int) -> None:
        super().__init__(message)
        self.episodes = episodes
        self.step = step

    def __reduce__(self) -> tuple[type, tuple[str, tuple[int, int], int]]:
        # The error is pickled when a worker process raises it.
        return type(self), (str(self), self.episodes, self.step)


class TooManyStates(LarlError):
    """No machine within the allowed number of states was found."""
