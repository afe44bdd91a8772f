"""A run's transitions in the columns that `train_offline` reads."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from larl.data.values import OMITTED, thaw_node
from larl.errors import LarlError
from larl.storage import write_atomically
from larl.training.result import RunResult
from larl.training.table_cells import format_value


def list_run_actions(run: RunResult) -> list[Any]:
    """The values that the run's `action` column indexes."""
    if run.world_model_kind == "team":
        raise LarlError("A team's run has no log of single-agent transitions. Give another run.")
    if vectors := run.history.stores["action_vectors"]:
        return list(map(thaw_node, vectors))
    policy: Any = run.policy
    if hasattr(policy, "codec"):
        return list(policy.codec.discrete_actions)
    return list(getattr(policy, "world_model", policy).actions)


def export_transitions(run: RunResult, path: str | os.PathLike[str] | None) -> pa.Table:
    suffix = None if path is None else Path(path).suffix.lower()
    if suffix not in (None, ".csv", ".parquet"):
        raise LarlError(f"Cannot write transitions to {path}. Give a .csv or .parquet file.")
    table = _build_table(run, as_text=suffix == ".csv")
    if path is not None:
        stream = pa.BufferOutputStream()
        (csv.write_csv if suffix == ".csv" else parquet.write_table)(table, stream)
        write_atomically(path, stream.getvalue().to_pybytes())
    return table


def _build_table(run: RunResult, as_text: bool) -> pa.Table:
    history, arrays = run.history, run.history.arrays
    nodes = history.stores["observations"] or [
        key if type(key) is int else OMITTED for key in history.keys
    ]
    if OMITTED in nodes:
        raise LarlError(
            "The run's raw observations are not stored: they are not plain data, or they come from "
            "a version 1 checkpoint. Train a new run."
        )
    observations = _convert_values(list(map(thaw_node, nodes)), as_text)
    labels = [sorted(label) for label in history.alphabet]
    label_values = (
        pa.array(map(format_value, labels)) if as_text else pa.array(labels, pa.list_(pa.string()))
    )
    is_reset = np.isin(np.arange(history.bounds[-1]), arrays["reset_steps"])
    actions = _convert_values(list_run_actions(run), as_text)
    return pa.table(
        {
            "episode": np.arange(run.episodes).repeat(np.diff(history.bounds)),
            "observation": observations.take(arrays["state"]),
            "action": actions.take(pa.array(arrays["action"], mask=is_reset)),
            "reward": arrays["reward"],
            "next_observation": observations.take(arrays["next_state"]),
            "terminated": arrays["terminated"] == 1,
            "truncated": arrays["truncated"] == 1,
            "labels": label_values.take(arrays["symbol"]),
        }
    )


def _convert_values(values: Sequence[Any], as_text: bool) -> pa.Array:
    """Numbers and lists of numbers keep their type. Other values, and CSV's lists, become JSON."""
    with suppress(ValueError, OverflowError):  # The values have different shapes.
        array = np.array(values)
        if array.dtype.kind in "biuf" and array.ndim <= (1 if as_text else 2):
            return pa.array(array.tolist())
    return pa.array(map(format_value, values), pa.string())
