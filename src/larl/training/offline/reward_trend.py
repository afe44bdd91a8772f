"""A linear regression of the machine's largest rewards on the time step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from larl.automata import compute_machine_states
from larl.training.offline.inference import OfflineHypothesis


@dataclass(frozen=True)
class RewardTrend:
    """The machine outputs `mean`, which is the reward at `mean_step`."""

    mean: float = 1.0
    mean_step: float = 0.0
    slope: float = 0.0
    relative_error: float = 0.0
    """The standard error of `mean`, as a fraction of it."""

    @classmethod
    def from_hypothesis(cls, hypothesis: OfflineHypothesis) -> Self:
        sample = hypothesis.subsample.to_sample()
        table = hypothesis.hypotheses.machine.table(sample.alphabet)
        outputs = table.reward[compute_machine_states(table.next, sample), sample.symbols]
        # A machine fitted to few rewards may have several outputs for one of them.
        indices = np.flatnonzero(outputs > max(0.0, outputs.max()) / 2)
        if len(indices) < 3:
            return cls()
        mean = float(outputs[indices].mean())
        steps = indices - sample.bounds[sample.find_episodes(indices)]
        offsets, rewards = steps - steps.mean(), sample.rewards[indices]
        is_timed = any(x["kind"] == "timed" for x in hypothesis.hypotheses.findings)
        slope = offsets @ rewards / (offsets @ offsets) if is_timed and offsets.any() else 0.0
        residuals = rewards - (mean + slope * offsets if slope else outputs[indices])
        error = np.std(residuals, ddof=2) / np.sqrt(len(indices))
        if slope:
            error += outputs[indices].std()
        return cls(mean, float(steps.mean()), float(slope), float(error / mean))

    def rescale_value(self, value: float, gamma: float) -> float:
        """`value` with the reward at the time step that its discount implies, in place of `mean`.

        A policy reaches the reward earlier than the log's episodes did.
        """
        if value <= 0:
            return value
        step = max(0.0, float(np.log(value / self.mean) / np.log(gamma)))
        return value * max(0.0, 1 + self.slope * (step - self.mean_step) / self.mean)
