"""Hyperparameters of the deep agent, other than the `options` that go to Stable-Baselines3."""

from dataclasses import dataclass, field

from larl.agents.deep.planning.config import PlanningConfig
from larl.exploration import ExplorationConfig

_EXPLORATION = ExplorationConfig(
    # Skills improve on every step, so failed advice is retried sooner than on a table.
    advice_retry_growth=1.1,
    # Few subgoals fit into an episode, so most steps go to long words over all labels.
    random_word_weights=(8, 2),
    mean_word_length=20,
    tour_weights=(2, 1),
    random_walk_weights=(0.5, 0.5),
    greedy_weights=(2, 3),
    epsilon_greedy_weights=(0, 0),  # The controller adds its own noise.
    # Network updates make steps expensive, so the suites are small.
    cover_weight=2,
    max_cover_attempts=3,
    max_cover_tests=50,
    conformance_weights=(2, 2),
    max_test_words=(200, 50),
)


@dataclass(frozen=True)
class GoalConfig:
    max_skills: int = 32
    goal_value: float = 10.0
    """Rewards are scaled so that a goal has about this value, which suits SB3's losses."""
    skill_gamma: float = 0.96
    other_label_discount: float = 0.5
    """The additional discount of a skill that enters a label other than its own."""
    steps_per_event: int = 10
    """The number of steps between two events that the shaping potentials assume."""
    potential_iterations: int = 200
    reward_tolerance: float = 0.1
    """Machines whose rewards differ by less than this fraction of `max_value` are one task."""


@dataclass(frozen=True)
class ReplayConfig:
    hindsight_fraction: float = 0.3
    hindsight_mean_steps: int = 3
    advantage_coefficient: float = 0.9
    """Alpha of advantage learning: the fraction of the advantage that is added to the reward."""
    cost_horizon: int = 20
    """With only negative rewards, the reward scale is the cost of this many steps."""
    cost_sample_size: int = 1_000
    # Rescaling shifts the network's inputs or targets, so it needs a change by these ratios.
    reward_rescale_ratio: float = 2.0
    observation_rescale_ratio: float = 1.25


@dataclass(frozen=True)
class TrainerConfig:
    learning_rate_decay_updates: int = 2_000
    warmup_updates: int = 2_000
    """The length of the warmup once a policy has passed evaluation."""
    max_warmup_updates: int = 30_000
    final_tau_fraction: float = 0.1
    """After the warmup, DQN's `tau` is multiplied by this, which averages out target noise."""
    averaging_fraction: float = 0.05
    """The exported weights average this fraction of the latest updates, within the bounds."""
    averaging_bounds: tuple[int, int] = (10, 500)
    min_parameters_for_threads: int = 500_000
    """Smaller networks train faster on one thread."""


@dataclass(frozen=True)
class ControllerConfig:
    min_horizon: int = 60
    # Fractions of the horizon, which is the length of the longest episode.
    subgoal_timeout_fraction: float = 1 / 3
    max_repeat_fraction: float = 0.2
    dfa_timeout_factor: int = 2
    """`follow_dfa` allows this many subgoal timeouts in each DFA state."""
    repeat_probability: float = 0.02
    """The probability, on each step toward a goal, of repeating a random action instead."""
    action_noise: float = 0.2
    stall_steps: int = 4
    stall_fraction: float = 0.75
    """A stall: in `stall_steps`, no coordinate moves by this fraction of its mean step size."""
    step_size_window: int = 1_000


@dataclass(frozen=True)
class SelectionConfig:
    episode_count: int = 20
    tolerance: float = 0.01
    """A significant difference in mean return exceeds this fraction and two standard errors."""
    replacement_episode_count: int = 60
    """Replacements are tried often, so one that fails rarely would soon pass a short test."""
    min_steps_to_accept_failures: int = 30_000
    """Earlier failures are attributed to the policy, not to a stochastic environment."""


@dataclass(frozen=True)
class FallbackConfig:
    min_success_rate: float = 0.8
    """Below this, the other learner gets a trial."""
    max_held_out_error: float = 0.5
    first_trial_step: int = 6_000
    """While the model exceeds `max_held_out_error`, a trial can start at `min_trial_steps`."""
    min_trial_steps: int = 1_500
    trial_fraction: float = 0.15
    """Of the steps so far."""
    trial_growth: int = 2


@dataclass(frozen=True)
class DeepConfig:
    """`planning` is the model-based learner's. The fields after `selection` are model-free."""

    planning: PlanningConfig = field(default_factory=PlanningConfig)
    fallback: FallbackConfig = FallbackConfig()
    selection: SelectionConfig = SelectionConfig()
    goals: GoalConfig = GoalConfig()
    replay: ReplayConfig = ReplayConfig()
    trainer: TrainerConfig = TrainerConfig()
    controller: ControllerConfig = ControllerConfig()
    exploration: ExplorationConfig = _EXPLORATION
    discovery_weights: tuple[float, float] = 2, 0.5
    """Before and after a goal is known, as in `exploration`."""
    missing_label_weight: float = 40
    """Before a goal is known: while an advised name, or `min_label_count`, is not observed."""
    min_label_count: int = 3
    evaluation_weights: tuple[float, float] = 1, 3
    """Before and after a positive reward."""
    min_steps_without_reward: int = 50_000
    """With only negative rewards so far, the fastest termination may not be the task."""
