"""Finds propositions that hold at random in any state, and so cannot serve as subgoals."""

import numpy as np

from larl.data.dataset import TransitionDataset
from larl.world_models.tabular.config import TabularModelConfig


def find_noise_propositions(
    dataset: TransitionDataset, config: TabularModelConfig
) -> frozenset[str]:
    """Names that change between steps, and between repeats of a transition, as i.i.d. ones do."""
    columns = dataset.state, dataset.action, dataset.next_state, dataset.symbol
    state, action, next_state, symbol = (column.array[-config.window_steps :] for column in columns)
    order = np.lexsort((next_state, action, state))
    repeats = ~np.diff([state[order], action[order], next_state[order]]).any(axis=0)
    first, second = symbol[order[:-1][repeats]], symbol[order[1:][repeats]]
    if np.count_nonzero(first != second) < config.min_noise_changes:
        return frozenset()
    symbols, by_step = np.unique(symbol, return_inverse=True)
    first, second = np.searchsorted(symbols, first), np.searchsorted(symbols, second)
    labels = [dataset.alphabet[symbol] for symbol in symbols]
    noise_names = set()
    for name in set[str]().union(*labels):
        holds = np.array([name in label for label in labels])
        holds_by_step = holds[by_step]
        independent_rate = 2 * holds_by_step.mean() * (1 - holds_by_step.mean())
        across_repeats, across_steps = holds[first] != holds[second], np.diff(holds_by_step)
        observed_rate = min(across_repeats.mean(), across_steps.mean())
        if (
            len(np.unique(next_state[holds_by_step])) >= config.min_noise_states
            and across_repeats.any()
            and observed_rate >= config.min_noise_rate * independent_rate
        ):
            noise_names.add(name)
    return frozenset(noise_names)
