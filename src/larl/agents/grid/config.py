"""Tuning constants of the grid agent."""

import sys
from dataclasses import dataclass, field

from larl.exploration import ExplorationConfig
from larl.world_models.grid import GridModelConfig, PlannerConfig


@dataclass(frozen=True)
class GridAgentConfig:
    model: GridModelConfig = field(default_factory=GridModelConfig)
    planner: PlannerConfig = field(default_factory=PlannerConfig)
    exploration: ExplorationConfig = field(
        default_factory=lambda: ExplorationConfig(
            tour_weights=(2, 0.5),
            random_word_weights=(1, 0.5),
            random_walk_weights=(0.5, 0.5),
            query_weight=1,
            query_grace_steps=-sys.maxsize,  # Words seldom fit a new layout, so they never preempt.
            conformance_weights=(1, 6),
            attempts_per_test_word=1,
            max_test_words=(2_000, 150),
            cover_weight=1,
            max_cover_tests=60,
            greedy_weights=(0, 6),
            epsilon_greedy_weights=(0, 1),
        )
    )

    start_samples: int = 4
    """One-step episodes that show whether the initial observation varies."""
    random_steps_per_action: int = 60
    """The most random steps spent on finding how the view moves."""
    fixed_start_steps: int = 2_000
    """With one initial observation, the grid model is first considered after this many steps."""
    max_error_ratio: float = 0.5
    """A model replaces the other if its errors are below this share of the other's."""
    min_error_gap: int = 10

    random_episode_steps: int = 20
    """The length of the random episodes from which the geometry is first estimated."""
    rule_test_weights: tuple[float, float] = 8, 4
    max_idle_steps: int = 30
    """Steps in a row on low-priority experiments, after which a plan's goal is abandoned."""
    label_timeout: int = 40
    """The steps spent searching for a label to which no route is known."""
    min_timeout: int = 200
    timeout_share: float = 0.1
    """A strategy's episode lasts at most `min_timeout` steps, or this share of the run."""

    min_convergence_steps: int = 2_000
    convergence_growth: float = 1.4
    """The run grows by this factor with no change of the rules or of the machine's structure."""
    convergence_rollouts: int = 20
    min_success_rate: float = 0.9
    """Of the latest `convergence_rollouts` greedy episodes."""
