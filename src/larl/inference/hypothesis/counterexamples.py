"""The fast path: one compiled pass checks new episodes and stores their targets."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import RewardMachine, Sample, compute_machine_states
from larl.automata.rewards import ABSOLUTE_TOLERANCE, compute_rounding_tolerance
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import ensure_capacity
from larl.inference.hypothesis.arrays import Indices, Values
from larl.inference.hypothesis.decomposition import RewardDecomposition

# For each state and label: the ranges of outputs that are no counterexample, and the targets.
_OUTPUT = np.dtype([("low", np.float64), ("high", np.float64), ("target", np.float64)])
_PREDICTION = np.dtype([("next", np.int64), ("reward", _OUTPUT), ("termination", _OUTPUT)])


class CounterexampleDetector:
    """Keeps the targets of all finished episodes. Unless `is_strict`, it reports no mismatch."""

    def __init__(self, dataset: TransitionDataset, machine: RewardMachine, is_strict: bool) -> None:
        self.episode_count = self._unchanged_count = 0
        self._dataset, self._is_strict, self._machine = dataset, is_strict, machine
        self._predictions = np.empty((len(machine), 0), _PREDICTION)
        self._rewards, self._terminations = np.empty(0), np.empty(0, np.int8)
        self._observed = dataset.to_sample()

    def check_episodes(self) -> bool:
        """Store the targets of the new episodes. False on a mismatch; then none is stored."""
        sample = self._observed = self._dataset.to_sample()
        if self._predictions.shape[1] < len(sample.alphabet):
            self._add_labels()
        self._reserve_steps(len(sample.symbols))
        observed = sample.symbols, sample.rewards, sample.ends, sample.bounds[self.episode_count :]
        outputs, reset_steps = (self._rewards, self._terminations), self._dataset.reset_steps.array
        if not _check_steps(self._predictions, *observed, reset_steps, *outputs):
            return False
        self.episode_count = len(sample)
        return True

    def replace_targets(self, targets: Sample) -> None:
        stored, size = targets.bounds[self._unchanged_count], len(targets.symbols)
        old, new = self._rewards[:stored], targets.rewards[:stored]
        is_equal = (old == new) | (np.isnan(old) & np.isnan(new))
        changed = np.flatnonzero(~is_equal | (self._terminations[:stored] != targets.ends[:stored]))
        if len(changed):
            self._unchanged_count = targets.find_episode(changed[0])
        self._reserve_steps(size)
        self._rewards[:size], self._terminations[:size] = targets.rewards, targets.ends
        self.episode_count, self._observed = len(targets), self._dataset.to_sample()

    def get_targets(self) -> tuple[Sample, int]:
        """The targets, and how many of their episodes are unchanged since the last call."""
        observed, size = self._observed, len(self._observed.symbols)
        unchanged_count, self._unchanged_count = self._unchanged_count, self.episode_count
        outputs = self._rewards[:size], self._terminations[:size]
        return Sample(
            observed.alphabet, observed.symbols, *outputs, observed.bounds
        ), unchanged_count

    def set_hypothesis(self, machine: RewardMachine, decomposition: RewardDecomposition) -> None:
        """A mismatch is now an output that neither `machine` nor the decomposed steps have."""
        self._machine, self._predictions = machine, np.empty((len(machine), 0), _PREDICTION)
        self._add_labels()
        if not decomposition.is_trivial:
            self._allow_observed_outputs(decomposition)

    def _add_labels(self) -> None:
        table = self._machine.table(self._dataset.alphabet[self._predictions.shape[1] :])
        columns = np.empty(table.next.shape, _PREDICTION)
        columns["next"] = table.next
        for name, values in (("reward", table.reward), ("termination", table.ends.astype(float))):
            margin = compute_rounding_tolerance(values) if self._is_strict else np.inf
            output = columns[name]
            output["low"], output["high"], output["target"] = (
                values - margin,
                values + margin,
                values,
            )
        self._predictions = np.concatenate([self._predictions, columns], axis=1)

    def _allow_observed_outputs(self, decomposition: RewardDecomposition) -> None:
        steps, targets, predictions = decomposition.steps, decomposition.targets, self._predictions
        states = compute_machine_states(predictions["next"], steps.sample)
        is_known = ~np.isnan(steps.rewards)
        cells = (states.astype(np.int64) * predictions.shape[1] + steps.symbols)[is_known]
        for name, observed, target in (
            ("reward", steps.sample.rewards, targets.rewards),
            ("termination", steps.terminations, targets.ends),
        ):
            output = predictions.reshape(-1)[name]
            output["low"][cells], output["high"][cells] = np.inf, -np.inf
            np.minimum.at(output["low"], cells, observed[is_known])
            np.maximum.at(output["high"], cells, observed[is_known])
            output["target"][cells] = target[is_known]
        # Noise keeps producing slightly larger extremes, which are no counterexamples.
        reward, noisy = predictions["reward"], decomposition.approximate_symbols
        std = np.nan_to_num(decomposition.baseline.std, posinf=0.0)
        margin = np.full(predictions.shape, ABSOLUTE_TOLERANCE + std)
        margin[:, noisy] += (reward["high"] - reward["low"])[:, noisy] / 4
        reward["low"] -= margin
        reward["high"] += margin

    def _reserve_steps(self, size: int) -> None:
        self._rewards = ensure_capacity(self._rewards, size)
        self._terminations = ensure_capacity(self._terminations, size)


@njit(cache=True)
def _check_steps(
    predictions: NDArray[np.void],
    symbols: NDArray[np.int32],
    rewards: Values,
    terminations: NDArray[np.int8],
    bounds: Indices,
    reset_steps: Indices,
    target_rewards: Values,
    target_terminations: NDArray[np.int8],
) -> bool:
    for episode in range(len(bounds) - 1):
        state, start = 0, bounds[episode]
        index = np.searchsorted(reset_steps, start)
        if index < len(reset_steps) and reset_steps[index] == start:
            target_rewards[start], target_terminations[start] = np.nan, 0
            state, start = predictions[0, symbols[start]]["next"], start + 1
        for step in range(start, bounds[episode + 1]):
            prediction = predictions[state, symbols[step]]
            reward, termination = prediction["reward"], prediction["termination"]
            if not (
                reward["low"] <= rewards[step] <= reward["high"]
                and termination["low"] <= terminations[step] <= termination["high"]
            ):
                return False
            target_rewards[step], target_terminations[step] = (
                reward["target"],
                termination["target"],
            )
            state = prediction["next"]
    return True
