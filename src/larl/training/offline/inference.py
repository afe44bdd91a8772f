"""Infers the machine of a log of any length, by counterexample-guided subsampling."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.advice import Advisor
from larl.automata import RewardMachine, first_mismatches
from larl.data.dataset import TransitionDataset
from larl.events import Notify
from larl.inference import Learner
from larl.inference.hypothesis import HypothesisManager, KnownMachine
from larl.training.offline.config import OfflineConfig
from larl.training.transfer.snapshots import create_dataset, select_steps


class OfflineHypothesis(NamedTuple):
    hypotheses: HypothesisManager | KnownMachine
    subsample: TransitionDataset
    checked_episode_count: int


def infer_machine(
    dataset: TransitionDataset,
    advisor: Advisor,
    machine: RewardMachine | None,
    notify: Notify,
    seed: int,
    config: OfflineConfig,
) -> OfflineHypothesis:
    """Infer from a subsample, and add to it the other episodes that the machine mispredicts."""
    snapshot, sample = dataset.create_snapshot(), dataset.to_sample()
    lengths = _select_episodes(dataset, np.random.default_rng(seed), config.max_inference_steps)
    advisor.request_initial_advice()
    hypotheses: HypothesisManager | KnownMachine
    learner, previous = Learner("auto", seed), None
    for _ in range(config.max_rounds):
        offsets = sample.bounds[:-1] - np.cumulative_sum(lengths, include_initial=True)[:-1]
        steps = np.arange(lengths.sum()) + offsets.repeat(lengths)
        subsample = create_dataset(select_steps(snapshot, steps), dataset.actions)
        if machine is None:
            hypotheses = HypothesisManager(subsample, learner, notify, True, previous)
        else:
            hypotheses = KnownMachine(subsample, machine)
        _fit_hypothesis(hypotheses, advisor, dataset.steps)
        previous = hypotheses.machine
        mismatches = first_mismatches(previous.table(sample.alphabet), sample)
        # Noise and Markovian rewards are mismatches in the subsample too, and refute nothing.
        if machine is not None or ((mismatches >= 0) & (mismatches < lengths)).any():
            break
        counterexamples = np.flatnonzero(mismatches >= 0)
        if not len(counterexamples):
            return OfflineHypothesis(hypotheses, subsample, dataset.episodes)
        shortest = np.argsort(mismatches[counterexamples])[: config.counterexamples_per_round]
        lengths[counterexamples[shortest]] = mismatches[counterexamples[shortest]] + 1
    return OfflineHypothesis(hypotheses, subsample, subsample.episodes)


def _fit_hypothesis(
    hypotheses: HypothesisManager | KnownMachine, advisor: Advisor, step: int
) -> None:
    """Refuted advice is replaced until it stands, or the model's budget is spent."""
    has_changed = True
    while has_changed:
        has_changed = advisor.review_advice(hypotheses.decompose_rewards()[0], 0, step)
        hypotheses.revise_hypothesis(advisor.active, advisor.refuted)
    # The revision may have attributed a reward that refuted advice to another cause.
    if advisor.review_advice(hypotheses.decompose_rewards()[0], 0, step):
        hypotheses.revise_hypothesis(advisor.active, advisor.refuted)


def _select_episodes(
    dataset: TransitionDataset, rng: np.random.Generator, max_steps: int
) -> NDArray[np.int64]:
    """By episode, the length of its selected prefix. Half the steps go to the highest rewards."""
    bounds = dataset.bounds.array
    lengths = np.diff(bounds)
    selected = np.zeros_like(lengths)
    shuffled = rng.permutation(len(lengths))
    best_rewards = np.maximum.reduceat(dataset.reward.array, bounds[:-1])
    by_reward = shuffled[np.argsort(-best_rewards[shuffled], kind="stable")]
    for order, limit in (by_reward, max_steps // 2), (shuffled, max_steps):
        remaining = (lengths - selected)[order]
        available = limit - selected.sum() - (np.cumsum(remaining) - remaining)
        selected[order] += np.minimum(remaining, available.clip(0))
    return selected
