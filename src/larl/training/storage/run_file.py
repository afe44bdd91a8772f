"""The two files of a run directory from which the whole run is loaded."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from larl.advice import AdviceRecord
from larl.automata import RewardMachine
from larl.data.archive import read_archive, write_archive
from larl.data.expressions import StoredExpressions, load_expressions
from larl.data.snapshot import DatasetSnapshot, SnapshotDocument
from larl.errors import LarlError
from larl.events import Event
from larl.llm import Transcript
from larl.storage import is_directory
from larl.training.estimate import OfflineEstimate
from larl.training.methods import find_method
from larl.training.result import RunResult, Stopped
from larl.training.settings import Settings
from larl.training.storage.policy_file import load_policy
from larl.training.transfer.kinds import load_world_model

CHECKPOINT = "checkpoint.npz"
PRIOR_MODEL = "prior_model.npz"


class _RunDocument(TypedDict):
    settings: Settings
    machine: dict[str, Any]
    minimal: bool
    advice: list[dict[str, Any]]
    advisor: dict[str, Any]
    transcript: dict[str, Any]
    findings: list[dict[str, Any]]
    events: list[Event]
    stopped: Stopped
    history: SnapshotDocument
    curve: list[tuple[int, float]]
    optimum: float | None
    estimate: NotRequired[OfflineEstimate | None]
    labels: NotRequired[StoredExpressions | None]


def save_checkpoint(run: RunResult, directory: Path) -> None:
    """The checkpoint and the policy are one file each, so a crash leaves neither incomplete."""
    policy_file = directory / find_method(run.settings.method).policy_file
    run.policy.save(policy_file)
    if run.prior_model is not None and not (directory / PRIOR_MODEL).exists():
        run.prior_model.save_file(directory / PRIOR_MODEL)
    history, arrays = run.history.to_document()
    document = {
        "settings": run.settings.to_json(),
        "machine": run.machine.to_json(),
        "minimal": run.minimal,
        "advice": [record.to_json() for record in run.advice],
        "advisor": run.advisor_state,
        "transcript": run.transcript.to_json(),
        "findings": run.findings,
        "events": [asdict(event) for event in run.events],
        "stopped": run.stopped,
        "history": history,
        "curve": run.curve,
        "optimum": run.optimum,
        "estimate": run.estimate and asdict(run.estimate),
        "labels": run.labels and run.labels.to_json(),
    }
    write_archive(directory / CHECKPOINT, "run", document, arrays)


def load_checkpoint[R: RunResult](path: str | os.PathLike[str], run_type: type[R]) -> R:
    """The run in a directory. This reads data and weights, and executes no code."""
    directory = Path(path).expanduser()
    if not (directory / CHECKPOINT).is_file():
        problem = f"has no {CHECKPOINT}" if is_directory(directory) else "is not a directory"
        raise LarlError(f"{directory} {problem}. Give a run directory, from `larl train --out`.")
    with read_archive(directory / CHECKPOINT, "run", _RunDocument) as (document, arrays):
        policy_file = find_method(document["settings"].method).policy_file
        fields: dict[str, Any] = {
            **document,
            "machine": RewardMachine.from_json(document["machine"]),
            "advice": [AdviceRecord.from_json(record) for record in document["advice"]],
            "transcript": Transcript.from_json(document["transcript"]),
            "history": DatasetSnapshot.from_document(document["history"], arrays),
            "labels": load_expressions(document.get("labels")),
        }
    if document["settings"].world_model is not None:
        fields["prior_model"] = load_world_model(directory / PRIOR_MODEL)
    policy, advisor_state = load_policy(directory / policy_file), fields.pop("advisor")
    vars(policy).setdefault("label_function", fields["labels"])
    return run_type(**fields, policy=policy, advisor_state=advisor_state, folder=directory)
