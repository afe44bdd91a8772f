"""Hyperparameters of the Q-learning agents. The paper specifies none of them."""

from dataclasses import dataclass

from larl.arguments import require_number


@dataclass(frozen=True)
class QrmConfig:
    """After n visits, the step size is `learning_rate * (1 + n / decay_visits) ** -decay_exponent`.

    A constant step size never averages out the noise.
    """

    learning_rate: float = 1.0
    epsilon: float = 0.3
    initial_value: float = 0.5
    decay_visits: float = 5.0
    decay_exponent: float = 0.6
    # Convergence: the initial state's value is constant over the latest half of the run.
    min_steps: int = 20_000
    min_reward_count: int = 100
    value_tolerance: float = 0.02

    def __post_init__(self) -> None:
        require_number("learning_rate", self.learning_rate, 0, 1)
        require_number("epsilon", self.epsilon, 0, 1)
        require_number("initial_value", self.initial_value)
