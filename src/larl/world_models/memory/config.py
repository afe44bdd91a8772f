"""Tuning constants of the memory world model. Evidence is a log Bayes factor, in nats."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MemoryModelConfig:
    concentration: float = 0.2
    """Of the Dirichlet prior on a leaf's outcomes."""
    leaf_weight: float = 10.0
    """The pseudo-count of a leaf's distribution in each of its memory states."""
    min_split_evidence: float = 2.0
    min_flag_evidence: float = 2.0
    """Summed over the leaves, beyond the log of the number of candidates."""
    state_cost: float = 3.0
    """For each combination of the flags that occurs."""
    unobserved_value: float = 0.5
    """The fraction of value kept after a label that never occurred in the memory state."""
    uncertainty_loss: float = 0.08
    """A pair with n visits loses this fraction of its value, over 1 + n."""
    max_flags: int = 12
    max_guards: int = 64
    max_outcome_steps: int = 1_000
    """Flags are scored on this many steps of each leaf's outcomes, so rare outcomes keep all."""
    max_scored_steps: int = 20_000
    max_states: int = 200_000
    """Of the memory times the observations."""

    min_outcome_count: int = 4
    """The occurrences of each of two labels that make a leaf ambiguous."""
