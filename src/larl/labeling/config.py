"""Tuning constants of label learning. Description lengths are in bits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RegionConfig:
    sample_count: int = 1_000
    event_share: float = 0.25
    """The fraction of regions sampled at an event, and not earlier in its episode."""
    shape_shares: tuple[float, float, float] = 0.1, 0.2, 0.7
    """Of intervals, boxes and discs."""
    relative_radii: tuple[float, float] = 0.03, 0.3
    parameter_bits: float = 3.0
    iterations_per_region: int = 120
    relative_steps: tuple[float, float] = 0.01, 0.5
    shape_change_probability: float = 0.05
    plateau_bits: float = 1.0


@dataclass(frozen=True)
class LabelSearchConfig:
    regions: RegionConfig = RegionConfig()
    max_cell_events: int = 24
    max_features: int = 512
    max_paired_features: int = 12
    """With more features than this, no predicate combines two of them."""
    max_thresholds: int = 24
    max_fitted_comparisons: int = 4
    max_family_size: int = 10_000
    max_candidate_words: int = 8_000_000
    """Bounds the memory of the candidates' bitsets, in 64-bit words."""
    family_bits: float = 3.0
    """The cost of naming a discovered predicate's family."""
    optimism_bits: float = 0.2
    """Breaks ties in favor of the predicate that holds in more episodes."""

    max_reward_classes: int = 12
    max_unique_rewards: int = 2
    max_tree_leaves: int = 24
    max_states: int = 14
    max_edges: int = 28
    iterations: int = 8_000
    iterations_per_candidate: int = 200
    max_annealing_work: int = 100_000_000
    """Iterations times the queries and bitset words that each reads. It bounds long runs."""
    refined_candidate_count: int = 300
    temperatures: tuple[float, float] = 4.0, 0.5


@dataclass(frozen=True)
class CalibrationConfig:
    bin_count: int = 11
    prior_weight: float = 4.0
    """Each bin's probability starts at its center, with the weight of this many steps."""
    miss_prior: float = 1e-3
    mismatch_probability: float = 1e-4
    """Of an output that the machine does not predict."""
    margin_bits: float = 8.0
    iterations: int = 10


@dataclass(frozen=True)
class LabelConfig:
    calibration: CalibrationConfig = CalibrationConfig()
    search: LabelSearchConfig = LabelSearchConfig()
    margin_bits: float = 8.0
    """Written labels are changed only if that shortens the description by this much."""
    surprise_bits: float = 2.0
    surprise_ratio: float = 0.1
    """A search is due when the outputs' code length has grown by both of these."""
    search_growth: float = 1.3
    """It is also due when the step count has grown by this factor."""
    review_growth: float = 1.004
    neural_relabel_growth: float = 1.5
    """Each relabeling refits the agent's networks, so new labels wait for this growth in steps."""

    probe_steps: int = 10
    grace_steps_per_pair: float = 1.5
    max_grace_steps: int = 2_000
    """Written labels have this many steps, per known pair and in all, before tours begin."""
    geometry_steps: int = 500
    """Tours of a grid wait this long, in which the agent may find how the view moves."""
    tour_shares: tuple[float, float] = 0.75, 0.15
    """The fraction of steps in tours, while the rewards are unexplained and once explained."""
    min_tour_count: int = 6
    """Convergence requires this many tours with unchanged labels."""
    replay_probability: float = 0.85
    deleted_fractions: tuple[float, float] = 0.15, 0.6
    """Once a reward is known, most tours are replays that omit this much of its episode."""
    max_tour_rounds: int = 8
    max_target_attempts: int = 10
    max_test_steps_per_state: int = 2

    max_waypoints: int = 50
    max_waypoint_steps: int = 100
    waypoint_range: tuple[float, float] = -0.05, 1.05
    """Relative to the range of the observations so far."""
    goal_waypoint_probability: float = 0.2
    replay_tournament_size: int = 6
    steering_window: int = 500
    steering_actions: int = 32

    sample_count: int = 3
    max_sample_characters: int = 600
    max_docstring_characters: int = 4_000
    max_written_labels: int = 32
    max_name_characters: int = 100

    noise_review_growth: float = 1.03
    min_false_detection_states: int = 4
    max_false_rate: float = 0.1
    min_true_rate: float = 0.7
    """A detector is taken for noisy if it has both rates, and false detections in many states."""
