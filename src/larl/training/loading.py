"""`larl.load`: anything that larl has stored, from its path."""

import os
from pathlib import Path

from larl.agents.policy import Policy
from larl.automata import Dfa, RewardMachine, Trace, read_file
from larl.errors import LarlError
from larl.storage import is_directory
from larl.training.storage.policy_file import (
    POLICY_CLASSES,
    is_binary_file,
    load_policy,
    read_file_kind,
)
lazy from larl.training.run import Run
lazy from larl.training.storage.run_file import CHECKPOINT, load_checkpoint
lazy from larl.training.transfer.kinds import load_world_model
lazy from larl.training.transfer.model import MODEL_FILE, LearnedWorldModel


def load(
    path: str | os.PathLike[str],
) -> Dfa | RewardMachine | list[Trace] | Policy | Run | LearnedWorldModel:
    """An automaton, traces, a policy, or a directory's run or world model. It executes no code."""
    if not isinstance(path, str | os.PathLike):
        raise LarlError(f"The path is {path!r:.80}. Give that of a file or of a run directory.")
    path = Path(path).expanduser()
    if is_directory(path):
        is_model = (path / MODEL_FILE).is_file() and not (path / CHECKPOINT).exists()
        return load_world_model(path / MODEL_FILE) if is_model else load_run(path)
    if not is_binary_file(path):
        return read_file(path)
    # The kind is tested first, since MODEL_FILE imports the world models.
    is_model = read_file_kind(path) not in POLICY_CLASSES and path.name == MODEL_FILE
    return load_world_model(path) if is_model else load_policy(path)


def load_model(directory: Path) -> LearnedWorldModel:
    """The world model in a directory, or that of the run there."""
    content = load(directory)
    if isinstance(content, Run):
        return content.world_model
    if not isinstance(content, LearnedWorldModel):
        raise LarlError(
            f"{directory} holds no world model. Give the directory of one, or of a run."
        )
    return content


def load_run(directory: str | os.PathLike[str]) -> Run:
    return load_checkpoint(directory, Run)
