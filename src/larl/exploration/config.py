"""Tuning constants of the exploration strategies."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExplorationConfig:
    """A pair of weights holds a strategy's weight before and after a goal is known."""

    disabled: frozenset[str] = frozenset()
    """Class names of the strategies to leave out, for ablations."""

    min_background_share: float = 0.05
    """The fraction of steps, after `grace_steps`, that preempting strategies leave to the rest."""
    grace_steps: int = 1_000
    min_charged_steps: int = 10
    free_search_count: int = 30_000
    steps_per_search: int = 50
    """After `free_search_count`, each path search is charged as this many steps."""

    advice_retry_growth: float = 1.4
    """After two failed attempts at advice, the step count grows by this factor before each more."""

    advice_retry_delay: float = 0.1
    """After attempt n has ended an episode, the delay is at most n times this times its length."""

    tour_weights: tuple[float, float] = 4, 1
    first_tour_rounds: int = 12
    max_tour_labels: int = 24
    random_word_weights: tuple[float, float] = 2, 1
    mean_word_length: float = 3
    repeat_probability: float = 0.2
    random_walk_weights: tuple[float, float] = 1, 1
    min_rollout_steps: int = 30
    greedy_weights: tuple[float, float] = 0, 2
    epsilon_greedy_weights: tuple[float, float] = 1, 3
    epsilon: float = 0.25

    query_weight: float = 4
    query_grace_steps: int = 500
    """Queries preempt until the step count has doubled, plus this, with an unchanged hypothesis."""
    remembered_episodes: int = 200
    max_word_length: int = 2_000
    max_label_repeats: int = 4
    max_words_per_reward: int = 24
    same_reward_ratio: float = 0.8
    initial_chunk_count: int = 6
    candidate_query_count: int = 24
    max_query_retries: int = 2
    """For a word whose execution contained other labels and was not rewarded."""
    outlier_z_score: float = 4
    max_replays: int = 8
    max_variations: int = 60

    cover_weight: float = 6
    max_cover_attempts: int = 5
    max_cover_tests: int = 300
    conformance_weights: tuple[float, float] = 2, 12
    assumed_state_count: int = 6
    """The conformance test's depth is this, plus 1, minus the hypothesis' state count."""
    max_test_words: tuple[int, int] = 20_000, 2_500
    test_coverage: float = 0.9
    attempts_per_test_word: float = 2
    stagnation_factor: float = 1.25
    max_stagnation_attempts: int = 1_500
    """Up to this, the test continues until the attempts have grown by that factor without gain."""

    optimistic_weights: tuple[float, float] = 2, 6
    confidence_scale: float = 1.0
    """A pair with n visits may have this much probability, over sqrt(n), on its best outcome."""

    frontier_weights: tuple[float, float] = 4, 6
    frontier_visit_factor: float = 1.5
    """The frontier preempts while the step count is below this many times the known pairs."""
    min_sweep_counts: tuple[int, int] = 1, 4
    """Visits to every reachable pair, in a deterministic and in a stochastic environment."""
    sweep_weights: tuple[float, float] = 6, 2
    """Before and after those visits."""

    max_failures: int = 3
    """Failed attempts to reach a target before it is abandoned."""
    other_label_penalty_steps: int = 4
    termination_penalty_steps: int = 100
    max_uncounted_steps: int = 200
    free_planning_work: int = 20_000_000
    planning_work_per_step: int = 200
    planning_call_work: int = 100_000
