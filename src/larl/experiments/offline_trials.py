"""Offline runs on growing random subsets of a log, which stand for the checks of an online run."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from larl.training.offline.logs import Log
from larl.training.transfer.snapshots import create_dataset, select_steps


def iter_log_subsets(log: Log, seed: int, first_size: int, growth: float) -> Iterator[Log]:
    """Nested sets of whole episodes, each `growth` times as many steps. The last is the log."""
    snapshot = log.dataset.create_snapshot()
    lengths = np.diff(snapshot.bounds)
    ranks = np.random.default_rng(seed).permutation(len(lengths))
    sizes = np.cumsum(lengths[np.argsort(ranks)])
    count, size = 0, float(first_size)
    while count < len(lengths):
        count = min(len(lengths), int(sizes.searchsorted(size)) + 1)
        size = growth * sizes[count - 1]
        subset = select_steps(snapshot, np.flatnonzero(np.repeat(ranks < count, lengths)))
        yield replace(log, dataset=create_dataset(subset, log.dataset.actions, log.spaces))
