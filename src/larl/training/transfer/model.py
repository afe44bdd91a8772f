"""The base class of a learned world model. `kinds.py` registers its subclasses."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from larl.agents.policy import Policy
from larl.agents.transfer import TransferSource
from larl.arguments import make_argument_error
from larl.automata import Label, Nfa, RewardMachine
from larl.data.archive import write_archive
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot
from larl.errors import LarlError
from larl.storage import expand_path
from larl.training.settings import Settings
lazy from larl.world_models import Outcome, WorldModel

MODEL_FILE = "world_model.npz"


@dataclass(frozen=True)
class ModelInfo:
    spaces: str
    """As in `Settings`. It is empty if the transitions come from a log without spaces."""
    propositions: dict[str, str]
    """Every observed proposition, with its meaning where that is known."""
    terminal_propositions: list[str]
    """Those that held only on steps that terminated their episode."""
    step_count: int

    @classmethod
    def from_history(
        cls, history: DatasetSnapshot, settings: Settings, prior: ModelInfo | None
    ) -> Self:
        symbols, terminated = history.arrays["symbol"], history.arrays["terminated"]
        names, nonterminal = (
            {*history.alphabet[symbol] for symbol in np.flatnonzero(np.bincount(each))}
            for each in (symbols, symbols[terminated == 0])
        )
        prior = prior or ModelInfo("", {}, [], 0)
        meanings = prior.propositions | settings.propositions
        return cls(
            settings.spaces,
            {name: meanings.get(name, "") for name in sorted(names.union(prior.propositions))},
            sorted((names - nonterminal) | (set(prior.terminal_propositions) - names)),
            prior.step_count + int(history.env_step_bounds[-1]),
        )


class Plan(NamedTuple):
    policy: Policy
    value: float | None
    """The discounted return under the model; None if it depends on a layout yet to be seen."""


class LearnedWorldModel(ABC):
    """Dynamics and labels, without a task's rewards and terminations. It is never modified."""

    kind: ClassVar[str]
    method: ClassVar[str] = "plan"
    """The training method that can continue from it."""
    info: ModelInfo
    _predictor: WorldModel[Any, Any]

    @classmethod
    @abstractmethod
    def from_run(
        cls, policy: Any, history: DatasetSnapshot, info: ModelInfo, prior: LearnedWorldModel | None
    ) -> Self:
        """The model behind `policy`. `prior` is the model that the run started from."""

    @classmethod
    @abstractmethod
    def load_file(cls, path: Path) -> Self: ...

    @abstractmethod
    def to_archive(self) -> tuple[Mapping[str, Any], Arrays]:
        """All but `info`, as JSON data and arrays."""

    @abstractmethod
    def plan_machine(self, machine: RewardMachine, gamma: float) -> Plan: ...

    @abstractmethod
    def to_nfa(self) -> Nfa:
        """The label sequences that the model can produce, or a superset of them."""

    @abstractmethod
    def begin_transfer(self, dataset: TransitionDataset, settings: Settings) -> TransferSource:
        """Raise `make_spaces_error` unless the model fits the spaces of the new run."""

    def encode_state(self, observation: Any, history: Sequence[Label] = ()) -> Any:
        """The model's state for `observation`, after the episode's labels in `history`."""
        return self._predictor.encode_state(observation, history)

    def predict_outcomes(self, state: Any, action: int) -> Sequence[Outcome[Any]]:
        """The distribution over outcomes of the action with this index; empty if unknown."""
        return self._predictor.predict_outcomes(state, action)

    @property
    def propositions(self) -> dict[str, str]:
        return dict(self.info.propositions)

    @property
    def step_count(self) -> int:
        return self.info.step_count

    def save(self, directory: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model into `directory`, which `larl.load` reads."""
        self.save_file(check_model_directory(directory, overwrite) / MODEL_FILE)

    def save_file(self, path: Path) -> None:
        document, arrays = self.to_archive()
        write_archive(path, self.kind, {"info": asdict(self.info), **document}, arrays)

    def compute_digest(self) -> str:
        """Equal for a model and its stored copy."""
        digest = hashlib.blake2b(repr(list(self.info.propositions)).encode(), digest_size=16)
        for _, array in sorted(self.to_archive()[1].items()):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def make_spaces_error(self, spaces: str) -> LarlError:
        return LarlError(
            f"The environment has the spaces {spaces}, but world_model was learned on "
            f"{self.info.spaces or 'observations or actions outside them'}. "
            "Learn a model of this environment, or omit world_model."
        )

    def __repr__(self) -> str:
        names = ", ".join(self.info.propositions)
        return f"<{type(self).__name__}: step_count={self.step_count}, propositions={names:.200}>"


def check_model_directory(directory: str | os.PathLike[str], overwrite: bool) -> Path:
    """The expanded path, if a model can be saved there without replacing or hiding anything."""
    if not isinstance(directory, str | os.PathLike) or not os.fspath(directory):
        raise make_argument_error("directory", directory, "the path of a directory")
    path = expand_path(directory)
    if path.is_file():
        raise LarlError(f"{path} is a file. Choose another directory for the world model.")
    if (path / "checkpoint.npz").exists():
        raise LarlError(f"{path} holds a run. Choose another directory for the world model.")
    if (path / MODEL_FILE).exists() and not overwrite:
        raise LarlError(
            f"{path} already holds a world model. Replace it (overwrite=True, --overwrite), "
            "or choose another directory."
        )
    return path
