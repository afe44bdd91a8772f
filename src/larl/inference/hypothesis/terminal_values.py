"""Finds terminations that one feature of the observation explains, such as an empty battery."""

import numpy as np

from larl.data.dataset import TransitionDataset
from larl.inference.hypothesis.arrays import Mask


def find_coincident_terminations(dataset: TransitionDataset) -> Mask:
    """The labeled, unrewarded finished steps that arrive at a terminal value of a feature.

    A value is terminal if every arrival at it terminates, some without a label. The label of such
    a step is a coincidence, which a machine could only memorize.
    """
    columns = dataset.next_state, dataset.symbol, dataset.reward, dataset.terminated
    states, symbols, rewards, flags = (column.array[: dataset.finished_steps] for column in columns)
    is_unlabeled = (flags == 1) & (symbols == 0)
    is_candidate = (flags == 1) & (symbols != 0) & (rewards <= 0)
    is_explained = np.zeros(len(states), np.bool_)
    if dataset.tabular and is_unlabeled.any() and is_candidate.any():
        distinct, inverse = np.unique(states, return_inverse=True)
        keys = [dataset.index.keys[state] for state in distinct.tolist()]
        if all(isinstance(key, tuple) for key in keys):
            for values in np.array(keys).T[:, inverse]:
                terminal_values = np.setdiff1d(values[is_unlabeled], values[flags == 0])
                is_explained |= np.isin(values, terminal_values)
    return np.asarray(is_explained & is_candidate)
