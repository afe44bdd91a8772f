"""Task sentences with their true meanings, all model-written and model-labelled."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from larl.arguments import require_choice
from larl.automata import Dfa

SPLITS = ("held-out", "development", "all")


@dataclass(frozen=True)
class CorpusTask:
    kind: str
    sentence: str
    propositions: Mapping[str, str]
    meaning: str | list[str]  # an LTLf formula, or milestones
    split: str

    @property
    def dfa(self) -> Dfa:
        if isinstance(self.meaning, str):
            return Dfa.from_ltlf(self.meaning)
        return Dfa.milestones(*self.meaning)


def load_corpus(split: str = "all", kind: str | None = None) -> list[CorpusTask]:
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    require_choice("split", split, SPLITS)
    if kind is not None:
        require_choice("kind", kind, data["tasks"])
    return [
        CorpusTask(name, item["sentence"], data["domains"][item["domain"]], item["meaning"], part)
        for name, entries in data["tasks"].items()
        for item, part in zip(entries, cycle(("development", "development", "held-out")))
        if split in ("all", part) and kind in (None, name)
    ]
