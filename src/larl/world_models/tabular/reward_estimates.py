"""The Markovian reward component of each outcome, with noise averaged out.

One high sample on a repeatable transition would look like a loop with a higher value than the task.
So an outcome keeps its own mean only as far as outcomes with the same event are shown to differ.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.world_models.product import Records
from larl.world_models.tabular.config import TabularModelConfig


def estimate_step_cost(rewards: NDArray[np.float64]) -> float:
    """The median reward if a sign test shows that it is negative, and otherwise 0."""
    rewards = rewards[np.isnan(rewards).sum() :]  # Another task's steps come first.
    subsample = np.sort(rewards[:: 1 + len(rewards) // 200])
    sign_sum = 2 * np.count_nonzero(subsample < 0) - len(subsample)
    is_negative = sign_sum > min(len(subsample) / 2, 3 * np.sqrt(len(subsample)))
    return float(subsample[len(subsample) // 2]) if is_negative else 0.0


def estimate_rewards(outcomes: Records, config: TabularModelConfig) -> NDArray[np.float64]:
    """By outcome, where the machine's reward is zero and where it is not: noise may differ."""
    if not outcomes["reward_sum"].any():
        return np.zeros((len(outcomes), 2))
    counts, sums, squares = (outcomes[f"reward_{name}"] for name in ("count", "sum", "squares"))
    unrewarded, rewarded = (
        shrink_means(outcomes["event"], counts[:, i], sums[:, i], squares[:, i], config)
        for i in range(2)
    )
    rewards = np.column_stack([unrewarded, np.where(counts[:, 1] > 0, rewarded, unrewarded)])
    return rewards.take(outcomes["reward_source"], axis=0)


def shrink_means(
    events: NDArray[np.integer],
    counts: NDArray[Any],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
    config: TabularModelConfig,
) -> NDArray[np.float64]:
    """Empirical Bayes, with the outcomes of one event as one population."""

    def sum_by_event(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(events, values)[events].astype(np.float64))

    group_size, step_count = sum_by_event(counts > 0), np.maximum(sum_by_event(counts), 1)
    means, pooled = sums / np.maximum(counts, 1), sum_by_event(sums) / step_count
    variance = sum_by_event(squares - sums * means).clip(0) / np.maximum(step_count - group_size, 1)
    deviations = counts * (means - pooled) ** 2
    null_bound = variance * (group_size + config.reward_spread_z_score * np.sqrt(2 * group_size))
    spread = counts * (sum_by_event(deviations) - null_bound).clip(0) / step_count
    own_weight = spread / np.maximum(spread + variance, 1e-300)
    own_weight[deviations >= config.reward_outlier_z_score**2 * variance] = 1
    # Summed over the horizon, even the sampling error of a pooled mean can outweigh the task.
    pooled[step_count * pooled**2 < config.reward_outlier_z_score**2 * variance] = 0
    return np.where(counts > 0, own_weight * means + (1 - own_weight) * pooled, pooled)
