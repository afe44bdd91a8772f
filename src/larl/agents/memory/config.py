"""Tuning constants of the memory agent."""

import sys
from dataclasses import dataclass, field

from larl.exploration import ExplorationConfig
from larl.world_models.memory import MemoryModelConfig


@dataclass(frozen=True)
class MemoryAgentConfig:
    model: MemoryModelConfig = field(default_factory=MemoryModelConfig)
    exploration: ExplorationConfig = field(
        default_factory=lambda: ExplorationConfig(
            tour_weights=(1, 0.5),
            random_word_weights=(0.5, 0.5),
            random_walk_weights=(0.5, 0.5),
            query_weight=0.5,
            query_grace_steps=-sys.maxsize,  # A word seldom fits the next hidden state.
            conformance_weights=(0.5, 0.5),
            attempts_per_test_word=1,
            max_test_words=(2_000, 150),
            cover_weight=0.5,
            max_cover_tests=60,
            greedy_weights=(2, 10),
            epsilon_greedy_weights=(2, 5),
            frontier_weights=(12, 10),
        )
    )
    novelty_steps: int = 200
    """The steps for which the novelty search keeps control."""
    novelty_discount: float = 0.93
    event_visit_weight: float = 0.3
    """A visit counts this much if the pair tends to change the label, where memory matters."""
    initial_sweeps: int = 50
    min_visit_count: int = 3
    refit_growth: float = 1.03
    flag_growth: float = 1.2
    """The factors by which the step count grows between two fits, and two searches for flags."""
    max_regret: float = 0.02
    """Of an earlier policy under the current model, as a fraction of the optimal return."""
    convergence_growth: float = 1.5
