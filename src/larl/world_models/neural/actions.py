"""Random action vectors for the planner."""

import numpy as np

from larl.world_models.neural.config import PlannerConfig
from larl.world_models.neural.transitions import Floats


def sample_action_sequences(
    size: int, is_discrete: bool, count: int, rng: np.random.Generator, config: PlannerConfig
) -> Floats:
    """`actions[step, sequence]`, each constant between random switches."""
    shape = config.horizon, count
    if is_discrete:
        actions = np.eye(size)[rng.integers(size, size=shape)]
    else:
        low, high = config.amplitude_range
        amplitudes = low * (high / low) ** rng.random((count, 1))
        actions = np.clip(amplitudes * rng.normal(size=(*shape, size)), -1, 1)
    switches = rng.random(shape) < rng.choice(config.switch_probabilities, count)
    steps = np.maximum.accumulate(np.arange(config.horizon)[:, None] * switches)
    return np.asarray(actions[steps, np.arange(count)], np.float32)
