"""The steps behind `larl.check`: random actions, and replays of a rewarded episode."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from larl.training.rollout import get_episode_limit
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.diagnosis import find_tabular_obstacle


def run_random_walk(adapter: EnvironmentAdapter, steps: int, seed: int) -> None:
    """Make `steps` steps, or fewer if the dataset is tabular and observations do not repeat.

    Random episodes seldom have equal labels, so a third of the steps replay a rewarded episode,
    which shows whether its reward is noisy.
    """
    dataset, limit = adapter.dataset, get_episode_limit(adapter.env)
    random_actions = _sample_actions(adapter, seed)
    shortest_rewarded: list[Any] = []
    replayed_steps = 0
    while dataset.env_steps < steps and not find_tabular_obstacle(dataset):
        prefix = shortest_rewarded if 3 * replayed_steps < dataset.env_steps else []
        replayed_steps += len(prefix)
        actions = islice(chain(prefix, random_actions), min(limit, steps - dataset.env_steps))
        adapter.reset()
        if adapter.pending_reset_step is not None:
            adapter.step(next(random_actions))
        if rewarded := _run_actions(adapter, actions):
            shortest_rewarded = min(shortest_rewarded or rewarded, rewarded, key=len)


def _run_actions(adapter: EnvironmentAdapter, actions: Iterator[Any]) -> list[Any]:
    """Finish the episode. Returns the actions up to the last positive reward on a labelled step."""
    taken, rewarded_length = [], 0
    for action in actions:
        _, symbol, reward, terminated, truncated = adapter.step(action)
        taken.append(action)
        if reward > 0 and symbol:
            rewarded_length = len(taken)
        if terminated or truncated:
            break
    adapter.dataset.finish_episode()
    return taken[:rewarded_length]


def _sample_actions(adapter: EnvironmentAdapter, seed: int) -> Iterator[Any]:
    rng, action_count = np.random.default_rng(seed), len(adapter.dataset.actions)
    adapter.env.action_space.seed(seed)
    while True:
        if action_count:
            yield from rng.integers(action_count, size=1_000).tolist()
        else:
            yield adapter.env.action_space.sample()
