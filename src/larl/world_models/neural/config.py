"""Tuning constants of the neural world model and its planner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DynamicsConfig:
    member_count: int = 3
    hidden_size: int = 64
    batch_size: int = 128
    refit_growth: float = 1.4
    updates_per_step: float = 0.2
    min_updates: int = 250
    max_updates: int = 3_000
    """Of one fit."""
    learning_rate: float = 6e-3
    """The first rate of each fit. It decays linearly to 0."""
    huber_delta: float = 0.02
    """The loss is linear beyond this many standard deviations, so rare jumps do not bias it."""
    regression_rows: int = 2_000
    regression_iterations: int = 7
    ridge: float = 1e-3
    extrapolation: float = 0.25
    """Predictions may pass an unsaturated bound by this fraction of the observed range."""
    max_contacts: int = 12
    min_contact_steps: int = 8
    contact_margin: float = 3e-3
    """In standard deviations of the feature."""
    error_paths: int = 500
    """The number of recorded paths on which multi-step errors are measured."""


@dataclass(frozen=True)
class RegionConfig:
    max_regions: int = 6
    """For each proposition."""
    max_features: int = 6
    min_search_examples: int = 12
    min_curvature: float = 0.2
    """With fewer examples, a region curves along each axis by this fraction of its maximum."""
    max_box_features: int = 4
    bin_count: int = 32
    min_scale_range: tuple[float, float] = 0.03, 0.2
    """Bounds the least width of a new region, in standard deviations of each feature."""
    parameter_cost: float = 1.0
    """The description length of one weight, in nats."""
    timing_cost: float = 3.0
    """That of each difference from the timing that the propositions share."""
    ridge: float = 3e-4
    max_probability: float = 0.999
    sampling_rounds: int = 4
    newton_iterations: int = 10
    newton_tolerance: float = 0.1
    uniform_rows: int = 400
    max_rows: int = 2_000
    oversampling: float = 50
    """A row is sampled with this many times its absolute error as the probability."""
    shrink_iterations: int = 10
    shrink_factor: float = 0.6
    tolerance: float = 0.05
    """Regions suffice if their loss is below this fraction of a constant prediction's."""
    search_growth: float = 1.5
    """Otherwise the search is repeated each time the positive examples grow by this factor."""


@dataclass(frozen=True)
class PlannerConfig:
    horizon: int = 12
    stride: int = 4
    """The length of a graph edge, and the interval at which a rollout's value is estimated."""
    candidate_count: int = 64
    particle_count: int = 16
    """Each has its own label classifiers and its own quantile of the prediction error."""
    clearance: float = 0.6
    """This fraction of a step is added to that error, so that no plan grazes a region."""
    max_clearance: float = 0.04
    """In standard deviations of each feature."""
    bank_size: int = 2_048
    switch_probabilities: tuple[float, ...] = 0, 0.15, 0.3, 0.5
    amplitude_range: tuple[float, float] = 0.2, 3.0
    """Of continuous actions, before they are clipped to [-1, 1]."""

    max_nodes: int = 1_500
    node_paths: int = 500
    max_node_candidates: int = 6_000
    max_dense_features: int = 8
    """With more state features, the graph is used only if it meets `max_resolution`."""
    max_edges_per_node: int = 9
    leaf_size: int = 16
    neighbor_count: int = 3
    graph_particle_count: int = 4
    max_resolution: float = 0.5
    """Held-out states must be within this fraction of an edge from a node."""
    value_tolerance: float = 1e-3
    max_sweeps: int = 300
    max_event_steps: float = 10
    """Without the graph, a label's distance in steps saturates at this value."""


@dataclass(frozen=True)
class ValidationConfig:
    """New steps contradict a model if their errors exceed those of its own steps by this much."""

    reference_steps: int = 5_000
    error_ratio: float = 2
    state_margin: float = 0.2
    label_margin: float = 0.4
    min_label_errors: int = 4


@dataclass(frozen=True)
class NeuralModelConfig:
    dynamics: DynamicsConfig = DynamicsConfig()
    regions: RegionConfig = RegionConfig()
    planner: PlannerConfig = PlannerConfig()
