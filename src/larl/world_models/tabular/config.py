"""Tuning constants of the tabular world model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TabularModelConfig:
    window_steps: int = 2_000
    """The latest steps from which action effects and noise propositions are estimated."""

    learn_displacements: bool = True
    learn_inverse_actions: bool = True
    min_effect_support: int = 2
    min_effect_agreement: float = 0.6
    prior_weight: float = 3.0
    """The pseudo-count of the outcome that an action's effect predicts."""
    known_visit_count: int = 3
    blocked_value_loss: float = 0.1
    """The fraction of value lost by repeating a blocked action until it slips."""

    max_pooled_actions: int = 16
    """With more actions, slips are not pooled."""
    max_pooled_count: float = 100
    min_slip_probability: float = 0.005
    em_iterations: int = 8

    max_flags: int = 6
    max_names_for_pair_flags: int = 6
    dirichlet_concentration: float = 0.3
    flag_log_bayes_factor: float = 3.0
    """To add a context flag, beyond the log of the number of tests."""
    split_log_bayes_factor: float = 1.5
    """To split another state-action pair by a flag that was added."""
    resettable_flag_penalty: float = 2.0

    min_noise_states: int = 8
    min_noise_changes: int = 4
    min_noise_rate: float = 0.5
    """Relative to the rate of change of a proposition that is resampled on every step."""

    reward_spread_z_score: float = 3.0
    reward_outlier_z_score: float = 4.5
