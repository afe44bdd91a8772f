"""Operations on the stored transitions of a tabular dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from larl.data.dataset import TransitionDataset
from larl.data.snapshot import COLUMN_DTYPES, DatasetSnapshot
from larl.data.values import freeze_value
from larl.limits import MAX_ACTIONS

_DISCRETE_OBSERVATIONS = re.compile(r"\(Discrete\((\d{1,18})(?:, start=(-?\d{1,18}))?")


def create_dataset(
    snapshot: DatasetSnapshot, actions: Sequence[Any], spaces_text: str = ""
) -> TransitionDataset:
    """A dataset without an environment. Of the spaces, the model reads only a Discrete range."""
    space: spaces.Space[Any] = spaces.Space()
    if (match := _DISCRETE_OBSERVATIONS.match(spaces_text)) and int(match[1]):
        space = spaces.Discrete(int(match[1]), start=int(match[2] or 0))
    dataset = TransitionDataset(
        space, spaces.Discrete(min(len(actions), MAX_ACTIONS)), tabular=True
    )
    dataset.actions = list(actions)
    dataset.restore_snapshot(snapshot)
    return dataset


def replace_columns(snapshot: DatasetSnapshot, **columns: NDArray[Any]) -> DatasetSnapshot:
    return replace(snapshot, arrays=snapshot.arrays | columns)


def select_steps(snapshot: DatasetSnapshot, steps: NDArray[np.intp]) -> DatasetSnapshot:
    """The steps with these ascending indices, each in its own episode as before."""
    arrays = {name: snapshot.arrays[name][steps] for name in COLUMN_DTYPES}
    arrays["bounds"] = np.unique(np.searchsorted(steps, snapshot.bounds))
    arrays["reset_steps"] = np.flatnonzero(np.isin(steps, snapshot.arrays["reset_steps"]))
    return replace(snapshot, arrays=arrays)


def concatenate_snapshots(first: DatasetSnapshot, second: DatasetSnapshot) -> DatasetSnapshot:
    """The states and labels of `second` must extend those of `first`."""
    later = second.arrays | {
        "bounds": first.bounds[-1] + second.bounds[1:],
        "reset_steps": first.bounds[-1] + second.arrays["reset_steps"],
    }
    return replace(second, arrays={k: np.append(v, later[k]) for k, v in first.arrays.items()})


def remove_task(snapshot: DatasetSnapshot) -> DatasetSnapshot:
    """The transitions without rewards and infos, and with only the environment's terminations.

    Those are arrivals at a state, such as a hole, where every arrival is unlabeled, unrewarded and
    terminal. A termination on a label is a task's to specify.
    """
    arrays = snapshot.arrays
    is_hole = (arrays["terminated"] == 1) & (arrays["symbol"] == 0) & (arrays["reward"] <= 0)
    is_hole &= np.bincount(arrays["next_state"], ~is_hole)[arrays["next_state"]] == 0
    zeros = {name: np.zeros_like(arrays[name]) for name in ("reward", "info")}
    snapshot = replace_columns(snapshot, **zeros, terminated=is_hole.astype(np.int8))
    return replace(snapshot, stores=snapshot.stores | {"infos": [freeze_value({})]})
