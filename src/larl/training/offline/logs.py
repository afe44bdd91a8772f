"""Reads a log of any supported kind."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, cast

from larl.automata.logs.fields import ColumnMapping
from larl.automata.reading import TableSource
from larl.data.dataset import TransitionDataset
from larl.data.labeling import LabelingFunction
from larl.errors import LarlError
from larl.storage import expand_path, is_directory
from larl.training.export import list_run_actions
from larl.training.loading import load_run
from larl.training.offline.minari_logs import (
    is_minari_dataset,
    open_minari_directory,
    read_minari_dataset,
)
from larl.training.offline.tables import read_table
from larl.training.result import RunResult
from larl.training.settings import describe_spaces
from larl.training.transfer.snapshots import create_dataset

type LogSource = TableSource | RunResult | Any
"""`Any` is a `minari.MinariDataset`."""


@dataclass(frozen=True)
class Log:
    """The other fields are those of `Settings`, where the log has them."""

    dataset: TransitionDataset
    env: str = "<log>"
    spaces: str = ""
    source: dict[str, Any] | None = None
    custom_labels: bool = False
    task: str = ""
    propositions: dict[str, str] = field(default_factory=dict)
    space_pair: tuple[Any, Any] | None = None
    """The spaces of observations and of actions."""
    is_continuous: bool = False


def read_log(log: LogSource, labels: LabelingFunction | None, columns: ColumnMapping | None) -> Log:
    if isinstance(log, Log):
        return log
    if isinstance(log, str | os.PathLike) and is_directory(log):
        is_minari = (expand_path(log) / "data" / "metadata.json").is_file()
        log = open_minari_directory(expand_path(log)) if is_minari else load_run(log)
    if not (isinstance(log, RunResult) or is_minari_dataset(log)):
        return Log(create_dataset(*read_table(log, labels, columns)))
    if columns:
        raise LarlError("columns applies to a table, not to a run or a Minari dataset. Remove it.")
    if isinstance(log, RunResult):
        return _read_run(log, labels)
    minari_dataset: Any = log
    return Log(
        read_minari_dataset(minari_dataset, labels),
        spaces=describe_spaces(minari_dataset),
        space_pair=(minari_dataset.observation_space, minari_dataset.action_space),
    )


def _read_run(run: RunResult, labels: LabelingFunction | None) -> Log:
    settings, history, policy = run.settings, run.history, cast(Any, run.policy)
    if is_deep := settings.method == "deep":
        history = replace(history, keys=list(range(len(history.stores["observations"]))))
    dataset = create_dataset(history, list_run_actions(run), settings.spaces)
    log = Log(
        dataset, settings.env, settings.spaces, settings.source, settings.custom_labels,
        settings.task, settings.propositions,
        (policy.encoder.space, policy.codec.env_space) if is_deep else None, is_deep,
    )  # fmt: skip
    if labels is None:
        return log
    relabeled = dataset.relabel_transitions(labels)
    return replace(log, dataset=relabeled, custom_labels=True, task="", propositions={})
