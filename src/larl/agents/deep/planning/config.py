"""Tuning constants of the model-based learner."""

from dataclasses import dataclass, field

from larl.exploration import ExplorationConfig
from larl.world_models.neural.config import NeuralModelConfig

_EXPLORATION = ExplorationConfig(
    # The model improves with every attempt, so failed advice is retried sooner than on a table.
    advice_retry_growth=1.03,
    min_background_share=0.25,
    grace_steps=600,
    random_word_weights=(4, 2),
    mean_word_length=5,
    tour_weights=(4, 1),
    random_walk_weights=(0.5, 0.5),
    greedy_weights=(0, 0),
    epsilon_greedy_weights=(0, 1),
    # Planning makes steps expensive, so the suites are small.
    cover_weight=2,
    max_cover_attempts=3,
    max_cover_tests=50,
    conformance_weights=(2, 2),
    max_test_words=(200, 50),
)


@dataclass(frozen=True)
class PlanningConfig:
    exploration: ExplorationConfig = _EXPLORATION
    model: NeuralModelConfig = field(default_factory=NeuralModelConfig)
    max_state_size: int = 128
    first_fit_steps: int = 100
    refit_growth: float = 1.3
    early_refit_growth: float = 1.04
    """Applies after a plan has failed. A new proposition is fitted at once."""
    stall_steps: int = 50
    """A plan has failed if its predicted value has not risen for this many steps."""
    detour_discount: float = 0.8
    """Of each step in another label, on the way to a subgoal that avoids others."""
    advice_detour_discount: float = 0.97
    arrival_fraction: float = 0.9
    """Exploration starts at a node whose novelty is this fraction of the best reachable one."""
    frontier_random_steps: int = 6
    random_steps: int = 24
    """Of exploration without a graph."""
    max_repeat_steps: int = 24
    frontier_weights: tuple[float, float] = 8, 1
    """Before and after a goal is known, as in `exploration`."""
    missing_label_weight: float = 40
    min_validation_margin: int = 2
    """A model is exported once its successful evaluations outnumber the others by this many."""
    evaluation_weights: tuple[float, float] = 1, 5
