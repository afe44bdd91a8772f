"""Tuning constants of the grid world model."""

from dataclasses import dataclass, field

from larl.world_models.rules import RuleConfig


@dataclass(frozen=True)
class GridModelConfig:
    map_size: int = 128
    """Positions are taken modulo this, so a larger world overlaps itself in the map."""

    min_steps_per_action: int = 12
    """Before the first estimate of the geometry."""
    geometry_growth: float = 1.5
    """The dataset grows by this factor between two estimates of the geometry."""
    geometry_steps_per_action: int = 120
    mismatch_probability: float = 0.02
    """Of a cell that differs between two aligned views."""
    min_motion_evidence: float = 10.0
    """In nats, for a motion against the identity."""
    refutation_weight: float = 0.5
    """Of the evidence against a motion from steps that change the view without it."""
    min_explained_share: float = 0.75
    max_local_changes: int = 2
    """A step is explained if the aligned views differ in at most this many cells."""
    min_wrapped_share: float = 0.97
    min_occluded_share: float = 0.03

    first_fit_share: float = 0.75
    error_window: int = 500
    """The steps over which the rate of held-out errors is averaged."""
    free_refits: int = 12
    """Of each rule tree. Every further one adds `refit_growth` to the spacing between them."""
    refit_growth: float = 0.004
    max_flags: int = 3
    max_flag_steps: int = 2_000
    """Flags are selected on this many of the latest steps whose context is ambiguous."""
    min_flag_evidence: float = 2.0
    """In nats, beyond the cost of naming the flag."""
    changing_context_trials: int = 3
    """A context in which a cell changes counts as tested after this many steps."""
    noisy_context_trials: int = 12
    certain_probability: float = 0.75
    """A change of a cell is planned with only if it has this probability."""
    rules: RuleConfig = field(default_factory=RuleConfig)
