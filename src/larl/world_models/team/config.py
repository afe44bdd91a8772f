"""Tuning constants of a team's world model."""

from dataclasses import dataclass, field

from larl.world_models.tabular.config import TabularModelConfig


@dataclass(frozen=True)
class TeamModelConfig:
    effects: TabularModelConfig = field(default_factory=TabularModelConfig)
    effect_refit_growth: float = 1.25
    prior_count: float = 1.5
    """The pseudo-count of the successor that an action's displacement predicts."""
    min_no_op_states: int = 8
    """An action that has had no effect in this many states, and none elsewhere, is a no-op."""
    min_precision: float = 0.9
    """The fraction of arrivals in a state on which a proposition that it causes must hold."""
    min_arrivals: int = 2
