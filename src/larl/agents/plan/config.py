"""Tuning constants of the default agent."""

from dataclasses import dataclass, field

from larl.exploration import ExplorationConfig
from larl.world_models.tabular.config import TabularModelConfig


@dataclass(frozen=True)
class PlanConfig:
    model: TabularModelConfig = field(default_factory=TabularModelConfig)
    exploration: ExplorationConfig = field(default_factory=ExplorationConfig)
    effect_refit_growth: float = 1.25
    context_refit_growth: float = 1.4
    """The factors by which the step count grows between two fits."""

    min_convergence_steps: int = 3_000
    convergence_growth: float = 1.25
    max_regret: float = 0.01
    max_posterior_regret: float = 0.05
    """As fractions of the optimal return."""
    prior_concentration: float = 1.0
    posterior_sample_range: tuple[int, int] = 10, 200
    posterior_work: int = 100_000_000
    """Large models get fewer samples; their regret is a sum of many terms, and varies less."""
