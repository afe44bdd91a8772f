"""Statistical refutation of advice by noisy rewards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from larl.automata import Dfa, Sample, compute_machine_states
from larl.inference.hypothesis.decomposition import RewardDecomposition
from larl.inference.hypothesis.output_models import OutputModel


def add_refuting_rewards(decomposition: RewardDecomposition, advice: Sequence[Dfa]) -> Sample:
    """The targets, plus one reward wherever a DFA rejects steps with a positive mean reward."""
    steps, models, config = (
        decomposition.steps,
        decomposition.reward_models,
        decomposition.steps.config,
    )
    symbols = [symbol for symbol in models if symbol and models[symbol] is OutputModel.STOCHASTIC]
    if not (symbols and advice):
        return decomposition.targets
    targets = decomposition.targets.rewards.copy()
    center = decomposition.baseline.center if decomposition.has_markovian_component else 0.0
    for dfa in advice:
        table = dfa.table(steps.alphabet)
        states = compute_machine_states(table.next, steps.sample)
        for symbol in symbols:
            indices = steps.get_indices(symbol)
            is_one_sided = not decomposition.baseline.std and steps.rewards[indices].min() >= center
            indices = indices[~table.accepting[table.next[states[indices], symbol]]]
            for state in np.unique(states[indices]):
                rejected = indices[states[indices] == state]
                rewards = steps.rewards[rejected] - center
                # Symmetric noise passes this test with a probability under exp(-z * z / 2).
                is_positive = rewards.sum() > config.refutation_z * np.sqrt(rewards @ rewards)
                if is_one_sided:
                    is_positive = np.count_nonzero(rewards) >= config.min_refuting_rewards
                if is_positive:
                    targets[rejected[rewards.argmax()]] = rewards.max()
    return replace(decomposition.targets, rewards=targets)
