"""Tuning constants of offline training."""

from dataclasses import dataclass, field

from larl.world_models.tabular import TabularModelConfig


@dataclass(frozen=True)
class OfflineConfig:
    model: TabularModelConfig = field(
        default_factory=lambda: TabularModelConfig(
            learn_displacements=False, learn_inverse_actions=False
        )
    )
    """No transition is predicted that the log does not hold."""
    max_inference_steps: int = 400_000
    """Of a longer log, this many steps are inferred from, and the others checked."""
    counterexamples_per_round: int = 50
    max_rounds: int = 20

    min_tabular_error_rate: float = 0.005
    """Other models are tried if this share of later transitions has not occurred before."""
    max_structure_steps: int = 30_000
    """The grid and the factored model are fitted to this many steps."""

    max_layouts: int = 200
    max_simulated_steps: int = 10_000
    """A grid policy is simulated on the log's layouts until either limit is reached."""
    horizon_discount: float = 0.01
    """A simulated episode stops when its discount falls to this."""
    opacity_view_count: int = 1_000
    min_opacity: float = 0.25
    layout_bootstrap_sample_count: int = 2_000

    simulations: int = 24
    """The episodes that estimate the value of a policy for continuous states."""
    coverage_samples: int = 1_000

    min_concentration: float = 0.2
    """The least c, where a planned pair with n samples fails with probability c / (n + c)."""
    confidence: float = 0.95
    bootstrap_sample_counts: tuple[int, int] = 40, 200
    max_bootstrap_work: int = 300_000_000
    """Beyond this, the sample count is reduced toward its minimum."""
