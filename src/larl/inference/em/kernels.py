"""Stepwise Baum-Welch EM for a machine with stochastic transitions and outputs.

Transitions are indexed by `[symbol, state, target]`, and outputs by `[symbol, state, output]`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import UNKNOWN
from larl.inference.config import EmParameters

type Floats = NDArray[np.float32]
type Ints = NDArray[np.int64]


class Estimate(NamedTuple):
    """Running counts, their normalization, and the gradient of a batch's log-likelihood."""

    counts: Floats
    probabilities: Floats
    gradients: Floats


@njit(cache=True)
def run_em_steps(
    transitions: Estimate,
    outputs: Estimate,
    symbols: Ints,
    observed: Ints,
    bounds: Ints,
    batches: Ints,
    beliefs: Floats,
    scratch: Floats,
    parameters: EmParameters,
) -> None:
    """One update for each batch of episodes."""
    min_belief, epsilon = np.float32(parameters.min_belief), np.float32(parameters.epsilon)
    for batch in batches:
        for episode in batch:
            span = slice(bounds[episode], bounds[episode + 1])
            word, values = symbols[span], observed[span]
            _run_forward(
                transitions.probabilities, outputs.probabilities, word, values, beliefs, min_belief
            )
            _run_backward(transitions, outputs, word, values, beliefs, scratch, min_belief, epsilon)
        _update_estimate(transitions, parameters)
        _update_estimate(outputs, parameters)


@njit(cache=True, fastmath=True, error_model="numpy")
def _run_forward(
    transitions: Floats,
    outputs: Floats,
    symbols: Ints,
    observed: Ints,
    beliefs: Floats,
    min_belief: np.float32,
) -> None:
    """The probability of each state at each step, given the outputs up to that step's."""
    states = beliefs.shape[1]
    for state in range(states):
        beliefs[0, state] = state == 0
    for step in range(len(symbols)):
        symbol, output, total = symbols[step], observed[step], np.float32(0)
        for state in range(states):
            if output != UNKNOWN:
                beliefs[step, state] *= outputs[symbol, state, output]
            total += beliefs[step, state]
            beliefs[step + 1, state] = 0
        for state in range(states):
            belief = beliefs[step, state] = beliefs[step, state] / total
            if belief > min_belief:
                for target in range(states):
                    beliefs[step + 1, target] += belief * transitions[symbol, state, target]


@njit(cache=True, fastmath=True, error_model="numpy")
def _run_backward(
    transitions: Estimate,
    outputs: Estimate,
    symbols: Ints,
    observed: Ints,
    beliefs: Floats,
    scratch: Floats,
    min_belief: np.float32,
    epsilon: np.float32,
) -> None:
    """`after` and `before` are the backward variables on either side of a transition."""
    after, before = scratch[0], scratch[1]
    probabilities, gradients, states = (
        transitions.probabilities,
        transitions.gradients,
        beliefs.shape[1],
    )
    for state in range(states):
        after[state] = 1
    for step in range(len(symbols) - 1, -1, -1):
        symbol, output, total = symbols[step], observed[step], epsilon
        for state in range(states):
            likelihood = np.float32(0)
            for target in range(states):
                likelihood += probabilities[symbol, state, target] * after[target]
            before[state] = likelihood
            total += beliefs[step, state] * likelihood
        scale = epsilon
        for state in range(states):
            belief = beliefs[step, state] / total
            if beliefs[step, state] > min_belief and step < len(symbols) - 1:
                for target in range(states):
                    gradients[symbol, state, target] += belief * after[target]
            if output != UNKNOWN:
                probability = outputs.probabilities[symbol, state, output]
                outputs.gradients[symbol, state, output] += belief * before[state] / probability
                before[state] *= probability
            scale += before[state]
        for state in range(states):
            after[state] = before[state] / scale + epsilon


@njit(cache=True, fastmath=True, error_model="numpy")
def _update_estimate(estimate: Estimate, parameters: EmParameters) -> None:
    """Move the counts toward the batch's expected ones."""
    counts, probabilities, gradients = estimate
    step_size, pseudocount = np.float32(parameters.step_size), np.float32(parameters.pseudocount)
    for symbol in range(len(counts)):
        for state in range(counts.shape[1]):
            total = np.float32(0)
            for to in range(counts.shape[2]):
                expected = (
                    probabilities[symbol, state, to] * gradients[symbol, state, to] + pseudocount
                )
                counts[symbol, state, to] += step_size * (expected - counts[symbol, state, to])
                total += counts[symbol, state, to]
            for to in range(counts.shape[2]):
                probabilities[symbol, state, to] = counts[symbol, state, to] / total
                gradients[symbol, state, to] = 0
