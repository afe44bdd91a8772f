"""Tuning constants of the hypothesis. Description lengths are in nats."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HypothesisConfig:
    # Output models: prior lengths. An exact model pays `output_nats` for each further output.
    output_nats: float = 7.0
    # Where only some steps of a label terminate, varying terminal rewards suggest randomness.
    terminal_output_nats: float = 20.0
    table_nats: float = 5.0
    structured_nats: float = 15.0
    stochastic_nats: float = 25.0
    markovian_nats: float = 27.0
    # A shorter fixed horizon is cheap to count, and may be part of the task.
    max_counted_horizon: int = 12

    # Machines: lengths on top of the transition table, since thousands of tables are compared.
    edge_nats: float = 2.0
    state_nats: float = 3.0
    advice_weight: float = 0.1
    exactness_bonus_nats: float = 40.0
    typical_state_nats: float = 10.0
    # The exact search may use `base_max_states + max_states_growth * sqrt(steps)` states.
    base_max_states: int = 24
    max_states_growth: float = 0.25
    max_consecutive_failures: int = 7

    # Hill climbing.
    max_search_steps: int = 20_000
    max_steps_per_iteration: int = 20_000_000
    max_neighbors: int = 4_000
    max_iterations: int = 40
    max_search_labels: int = 20

    # Statistical tests, in standard errors. Means closer than `distinct_z` are pooled, and a mean
    # is updated once its estimate has moved by `update_z`.
    distinct_z: float = 3.5
    update_z: float = 1.5
    refutation_z: float = 4.0
    min_refuting_rewards: int = 4

    # Without a counterexample, the decomposition is repeated when the dataset has grown by a
    # fraction that rises through this range.
    min_growth: float = 0.05
    max_growth: float = 0.75
