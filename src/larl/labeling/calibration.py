"""Calibrates detections against the rewards, by expectation maximization.

The machine's state and the true labels are hidden; the rewards and terminations are observed.
"""

import math
from collections.abc import Mapping
from itertools import compress, product

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import RewardMachine
from larl.data.beliefs import find_bins, find_terminations
from larl.data.dataset import TransitionDataset
from larl.labeling.config import CalibrationConfig
from larl.labeling.kernels import Floats, Ints


def fit_calibrations(
    dataset: TransitionDataset,
    machine: RewardMachine,
    scores: Mapping[str, Floats],
    config: CalibrationConfig,
) -> tuple[dict[str, list[float]], float | None]:
    """The `calibrations` and `terminal_reward` of a `LabelFilter`, for the names in `scores`.

    There are no calibrations if the dataset's labels predict the outputs as well.
    """
    step_count, names = dataset.finished_steps, list(scores)
    subsets = np.array(list(product((False, True), repeat=len(names))))
    labels = [
        label.difference(names).union(compress(names, subset))
        for label in dataset.alphabet
        for subset in subsets
    ]
    table = machine.table(labels)
    threshold = float(table.reward.max()) / 2 if table.reward.max() > 0 else math.inf
    shape = len(machine), len(dataset.alphabet), len(subsets)
    symbols = dataset.symbol.array[:step_count].astype(np.int64)
    outputs = 2 * (dataset.reward.array > threshold) + dataset.terminated.array
    is_terminal = math.isfinite(threshold) and dataset.terminated.array[outputs > 1].all()
    terminal_reward = threshold if is_terminal else None
    model = (
        table.next.astype(np.int64).reshape(shape),
        (2 * (table.reward > threshold) + find_terminations(table, terminal_reward)).reshape(shape),
        symbols, outputs.astype(np.int64), dataset.bounds.array, config.mismatch_probability,
    )  # fmt: skip

    def run_e_step(probabilities: Floats) -> tuple[float, Floats]:
        """From each name's probability at each step to its posterior."""
        factors = np.where(subsets, probabilities[:, None], 1 - probabilities[:, None])
        bits, posteriors = _run_forward_backward(factors.prod(axis=2), *model)
        return bits, posteriors @ subsets

    held = np.array([[name in label for name in names] for label in dataset.alphabet], np.float64)
    baseline_bits = run_e_step(held[symbols])[0]
    if baseline_bits < config.margin_bits:
        return {}, None
    bins = find_bins(np.column_stack(list(scores.values()))[:step_count], config.bin_count)
    prior = np.linspace(0, 1, config.bin_count)
    prior = np.append(config.miss_prior, (prior[1:] + prior[:-1]) / 2)
    rows, indices = np.tile(prior, (len(names), 1)), np.arange(len(names))
    for _ in range(config.iterations):
        bits, posteriors = run_e_step(rows[indices, bins])
        for index in indices:
            counts = np.bincount(bins[:, index], minlength=config.bin_count)
            sums = np.bincount(bins[:, index], posteriors[:, index], config.bin_count)
            rows[index] = (sums + config.prior_weight * prior) / (counts + config.prior_weight)
    is_better = bits + config.margin_bits < baseline_bits
    return (
        (dict(zip(names, rows.tolist(), strict=True)), terminal_reward) if is_better else ({}, None)
    )


@njit(cache=True)
def _run_forward_backward(
    priors: Floats,
    next_states: Ints,
    predictions: Ints,
    symbols: Ints,
    outputs: Ints,
    bounds: NDArray[np.int64],
    mismatch_probability: float,
) -> tuple[float, Floats]:
    """The code length of `outputs`, and the posterior of each subset of names at each step.

    `next_states` and `predictions` are indexed by machine state, symbol and subset.
    """
    state_count, _, subset_count = next_states.shape
    forward, posteriors = np.zeros((len(symbols) + 1, state_count)), np.zeros_like(priors)
    backward, earlier, totals = np.ones(state_count), np.ones(state_count), np.ones(len(symbols))

    def get_weight(step: int, state: int, subset: int) -> float:
        is_match = predictions[state, symbols[step], subset] == outputs[step]
        weight: float = priors[step, subset] * (1.0 if is_match else mismatch_probability)
        return weight

    for episode in range(len(bounds) - 1):
        begin, end = bounds[episode], bounds[episode + 1]
        forward[begin], forward[begin, 0] = 0.0, 1.0
        for step in range(begin, end):
            for state, subset in np.ndindex(state_count, subset_count):
                target = next_states[state, symbols[step], subset]
                forward[step + 1, target] += forward[step, state] * get_weight(step, state, subset)
            totals[step] = forward[step + 1].sum()
            forward[step + 1] /= totals[step]
        backward[:] = 1.0
        for step in range(end - 1, begin - 1, -1):
            earlier[:] = 0.0
            for state, subset in np.ndindex(state_count, subset_count):
                target = next_states[state, symbols[step], subset]
                message = get_weight(step, state, subset) * backward[target] / totals[step]
                earlier[state] += message
                posteriors[step, subset] += forward[step, state] * message
            backward, earlier = earlier, backward
    return -np.log2(totals).sum(), posteriors
