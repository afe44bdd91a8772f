"""What a log says about the policy that was planned from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OfflineEstimate:
    value: float
    """The policy's discounted return under the fitted model."""
    interval: tuple[float, float]
    """A 95% interval for the true return, provided that the machine is right."""
    coverage: float
    """The fraction of state-action pairs with a sample, among the log's nonterminal states."""
    checked_episode_count: int
    """The episodes that the machine was inferred from or checked against."""

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"The log covers {self.coverage:.1%} of its state-action pairs. "
            f"Estimated value {self.value:.4g} (95% interval {low:.4g} to {high:.4g})."
        )
