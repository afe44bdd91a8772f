"""Tuning constants of the factored agent."""

from dataclasses import dataclass, field

from larl.agents.plan import PlanConfig
from larl.world_models.factored import FactoredModelConfig


@dataclass(frozen=True)
class FactoredAgentConfig:
    plan: PlanConfig = field(default_factory=PlanConfig)
    """Its exploration and convergence settings apply to this agent too."""
    model: FactoredModelConfig = field(default_factory=FactoredModelConfig)

    refit_growth: float = 1.1
    """The factor by which the step count grows between two fits, while predictions hold."""
    min_refit_growths: tuple[float, float] = 1.03, 1.005
    """The same after a misprediction, for a stochastic and for a deterministic model."""
    max_surprisal: float = 6.0
    """In nats: the CUSUM of surprisal above the predicted entropy that causes a fit."""
    error_window_steps: int = 500
    min_noise_count: int = 8
    """A proposition that held this often and depends on nothing is no subgoal."""

    max_scope_features: int = 2
    """Exploration covers the joint values of this many features first."""
    sweep_visit_counts: tuple[int, ...] = 3, 10, 30
    sweep_weights: tuple[float, float] = 2, 2

    min_tabular_error_rate: float = 0.3
    """With fewer held-out errors, the tabular model is kept without a comparison."""
    max_error_ratio: float = 0.5
    """The factored model takes over if its held-out errors are below this share of the table's."""
    max_uncontrolled_steps: int = 1_000
    """After this, a model in which no feature depends on the action is not used."""
    max_novelty_ratio: float = 0.9
    """It hands back if its contexts are this share of the table's transitions."""
