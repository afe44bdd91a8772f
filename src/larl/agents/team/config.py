"""Tuning constants of a team."""

from dataclasses import dataclass, field

from larl.exploration import ExplorationConfig
from larl.world_models.team import TeamModelConfig


@dataclass(frozen=True)
class TeamConfig:
    model: TeamModelConfig = field(default_factory=TeamModelConfig)
    exploration: ExplorationConfig = field(
        # Their work grows with the number of labels, which is exponential in the team's size.
        default_factory=lambda: ExplorationConfig(
            disabled=frozenset({"ConformanceTester", "TransitionCover", "LabelTour"})
        )
    )
    max_product_states: int = 256
    """A conjunction whose product could have more states is never multiplied out."""
    refit_growth: float = 1.1
    """The factor by which the step count grows between two fits of the causes."""

    max_expansions: int = 3_000
    improvement_expansions: int = 40
    """Search nodes expanded after the first plan, to find one with a lower makespan."""
    max_conjunctions: int = 64
    """For each guard, the sets of simultaneous propositions that the planner considers."""
    avoidance_cost: int = 20
    max_soundness_transitions: int = 50_000

    timeout_factor: float = 1.5
    timeout_steps: int = 4
    """A plan is abandoned after `timeout_factor` times its makespan, plus this."""
    max_label_options: int = 6
    hold_steps: int = 2
    frontier_weights: tuple[float, float] = 4, 2
    tour_weights: tuple[float, float] = 8, 3
    tour_rounds: int = 4
    rollout_weight: float = 2
    sweep_steps: int = 40

    min_convergence_steps: int = 2_000
    convergence_growth: float = 2
    convergence_rollouts: int = 10
    min_success_rate: float = 0.8
