"""The work that a proof has taken for each machine size, extrapolated to larger sizes."""

import math


class ProofEffort:
    """Work below `noise` is ignored. Each size multiplies the growth rate by `acceleration`."""

    def __init__(self, noise: float, acceleration: float = 1.0) -> None:
        self._work_by_size = [noise] * 3
        self._noise, self._acceleration = noise, acceleration

    def add_work(self, work: float) -> None:
        self._work_by_size[-1] += work

    def begin_size(self) -> None:
        self._work_by_size.append(self._noise)

    @property
    def growth(self) -> float:
        """The ratio of the work of one size to that of the previous size."""
        older, previous, current = self._work_by_size[-3:]
        return max(previous / older, current / previous, 1.0)

    def estimate_ratio(self, size_count: int) -> float:
        """The work to decide `size_count` sizes from this one on, over the work so far."""
        current, later = self._work_by_size[-2] * self.growth, size_count - 1
        acceleration = later * (later + 1) / 2 * math.log(self._acceleration)
        total = current * math.exp(min(later * math.log(self.growth) + acceleration, 100))
        return max(total / sum(self._work_by_size), 1.0)
