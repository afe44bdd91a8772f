"""Tuning parameters. Work is counted in units of about one millisecond, and costs in nats.

The parameters that a Numba kernel reads are named tuples, which it accepts as arguments.
"""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class ScheduleConfig:
    """Each search's work in the first round, which doubles up to `max_scale`; 0 disables it."""

    max_scale: int = 10
    initial_merging: int = 25  # before any other search, on many short episodes
    conjunction: int = 1
    disjunction: int = 1
    leading_merging: int = 64
    merging: int = 1
    leading_sat: int = 10
    sat: int = 1
    dense_beam: int = 64
    beam: int = 4
    annealing: int = 8
    em: int = 30
    em_first_round: int = 3


@dataclass(frozen=True)
class BudgetConfig:
    # In `infer`. Fractions are of the timeout, or of `max_time_scale` seconds if that is less.
    reserved_fraction: float = 0.1  # for building the result
    min_wait_fraction: float = 0.005
    min_proof_fraction: float = 0.02
    overfit_compression: float = 2.4  # the compression ratio that an overfitted machine can reach
    max_proved_states: int = 20  # the proof for a larger machine is given less time
    max_time_scale: float = 600.0
    compilation_poll_seconds: float = 0.01
    min_slices: int = 5  # even with a timeout of 0
    min_slices_to_stop: int = 8  # so that a loaded CPU does not lose easy proofs
    held_out_fraction: float = 0.1  # of the episodes
    min_held_out_episodes: int = 5
    validation_fraction: float = 0.5  # for the search without the held-out episodes
    validation_proof_fraction: float = 0.05
    max_relative_error: float = 0.02  # of a validated machine, on the held-out episodes
    min_validation_episodes: int = 20  # held out, with a nondefault output
    max_repair_growth: float = 1.1  # of the description length, as the held-out episodes are added
    # In training.
    min_work: int = 34
    max_work: int = 330
    paper_work: int = 400
    calls_before_minimizing: int = 32


@dataclass(frozen=True)
class ProofConfig:
    """Exact merging and SAT. A work count below a `noise` value does not predict growth."""

    merging_operations_per_work: int = 200_000
    merging_noise: int = 200_000
    max_leading_growth: float = 8.0  # merging leads while its work per size grows by less
    dense_initial_steps: int = 20_000
    sparse_initial_steps: int = 1000  # every merge folds most of a tree of long episodes
    max_partitions: int = 12
    conflicts_per_work: int = 15
    conflicts_per_call: int = 10
    clauses_per_conflict: int = 40
    sat_noise: int = 30
    sat_acceleration: float = 2.0
    max_conflicts_per_call: int = 2000  # bounds the latency of Ctrl-C
    max_sat_cells: int = 2000
    max_sat_states: int = 8  # for more, merging proves faster on many short episodes


class BeamParameters(NamedTuple):
    target_pseudocount: float = 2.0
    state_cost: float = 5.0
    min_log_odds: float = 4.0
    max_guide_bonus: float = 10.0


@dataclass(frozen=True)
class BeamConfig:
    parameters: BeamParameters = BeamParameters()  # noqa: RUF009 (immutable)
    dense_initial_steps: int = 400_000
    sparse_initial_steps: int = 20_000
    operations_per_level: int = 8000
    input_concentration: float = 1.0
    # How far a choice may score below the best one for the same blue edge.
    min_discrepancy: float = 10.0
    discrepancy_per_width: float = 0.25
    max_comparison_width: int = 16  # a wider beam uses only the first remaining kind of evidence
    max_length_ratio: float = 1.3  # to the best kind of evidence; others are dropped
    min_stall_work: int = 30
    widths: tuple[int, ...] = (1, 4, 16, 64, 256, 1024, 4096)
    guided_width: int = 16
    lookahead: int = 64  # blue edges
    max_lookahead_ratio: float = 3.0  # to the operations of the previous pass


@dataclass(frozen=True)
class SubsequenceConfig:
    initial_episodes: int = 24
    max_steps: int = 200_000
    max_edits: int = 3
    max_words: int = 6
    max_word_length: int = 200
    max_conjunct_length: int = 16
    max_union_states: int = 100
    max_product_states: int = 4096
    max_refinements: int = 6
    max_reassignments: int = 12
    beam_width: int = 16
    beam_width_per_letter: int = 8
    max_name_letters: int = 128
    max_label_letters: int = 64
    max_paired_names: int = 12


class AnnealingParameters(NamedTuple):
    initial_temperature: float = 3.0
    final_temperature: float = 0.7
    state_cost: float = 3.0
    rule_cost: float = 2.0
    literal_cost: float = 1.5
    irregularity_cost: float = 0.5  # for a back edge, a negation or a rule of every state
    rejection_margin: float = 8.0
    final_checkpoints: int = 4


@dataclass(frozen=True)
class AnnealingConfig:
    parameters: AnnealingParameters = AnnealingParameters()  # noqa: RUF009 (immutable)
    operations_per_work: int = 100_000
    max_refinement_work: int = 20  # of one run, once a machine with guards is consistent
    initial_steps: int = 30_000
    initial_nondefault_steps: int = 128
    min_steps: int = 4000
    max_steps: int = 250_000
    # Pairs of a weight on the rules' length and a temperature scale, used in rotation. A high
    # weight removes redundant rules; a low one keeps a rule that corrects few errors.
    regimes: tuple[tuple[float, float], ...] = ((0.5, 0.3), (0.2, 0.15), (0.7, 0.35), (0.1, 0.07))
    warm_start_regime: tuple[float, float] = (0.3, 0.15)
    runs_per_restart: int = 12
    runs_per_doubling: int = 4


class EmParameters(NamedTuple):
    step_size: float = 0.7
    pseudocount: float = 1.5e-3  # It is divided by the mean number of events in an episode.
    min_belief: float = 1e-5  # skipping less probable states saves most of the work
    epsilon: float = 1e-12  # avoids slow subnormal numbers


@dataclass(frozen=True)
class EmConfig:
    parameters: EmParameters = EmParameters()  # noqa: RUF009 (immutable)
    events_per_work: int = 2500
    # Redundant states help EM to leave local optima, but slow it down.
    restart_sizes: tuple[int, ...] = (16, 32, 16, 64)
    warm_start_size: int = 32
    max_plausible_states: int = 16  # a larger machine may be consistent by overfitting
    max_steps: int = 400_000
    max_episode_steps: int = 10_000
    max_symbols: int = 64  # of labels, and of reward levels
    min_batch_episodes: int = 8
    min_batch_events: int = 250
    batches_per_evaluation: int = 50
    events_per_label_update: int = 5
    max_stalled_evaluations: int = 10
    logit_deviation: float = 2.0
    initial_logit: float = 8.0
    unseen_output_count: float = 1e-4


@dataclass(frozen=True)
class InferenceConfig:
    schedule: ScheduleConfig = ScheduleConfig()
    budget: BudgetConfig = BudgetConfig()
    proof: ProofConfig = ProofConfig()
    beam: BeamConfig = BeamConfig()
    subsequence: SubsequenceConfig = SubsequenceConfig()
    annealing: AnnealingConfig = AnnealingConfig()
    em: EmConfig = EmConfig()
    max_small_alphabet: int = 32
    literals_per_label: int = 4  # to identify one label of a large alphabet
    max_dense_length: int = 32  # the mean episode length up to which prefixes overlap enough
    min_dense_episodes: int = 90
    max_statistics_steps: int = 500_000
    outlier_cost: float = 10.0
    backoff_weight: float = 4.0  # of all symbols' targets, in the prediction for one symbol
    default_output_pseudocount: int = 2
    max_retargeting_steps: int = 20_000_000
    max_minimized_states: int = 100


DEFAULT_CONFIG = InferenceConfig()
TRAINING_CONFIG = InferenceConfig(
    ScheduleConfig(
        max_scale=1,
        initial_merging=0,
        leading_merging=1,
        leading_sat=0,
        sat=0,
        dense_beam=4,
    )
)
