"""One advice DFA with its source and its refutation."""

from dataclasses import dataclass
from typing import Any, Self, TypedDict

from larl.automata import Counterexample, Dfa, normalize_label
from larl.corruption import validate_document


class _StoredRecord(TypedDict):
    dfa: dict[str, Any]
    source: str
    step: int
    refuted_by: Counterexample | None
    refuted_at: int | None
    reported_unpaid: bool


@dataclass
class AdviceRecord:
    dfa: Dfa
    source: str  # "user", "model", "recording" or "replay"
    step: int
    refuted_by: Counterexample | None = None
    refuted_at: int | None = None
    reported_unpaid: bool = False

    def to_json(self) -> dict[str, Any]:
        data = {**vars(self), "dfa": self.dfa.to_json()}
        if example := self.refuted_by:
            data["refuted_by"] = {**example._asdict(), "labels": list(map(sorted, example.labels))}
        return data

    @classmethod
    def from_json(cls, data: object) -> Self:
        fields = validate_document(data, _StoredRecord)
        example = fields["refuted_by"]
        if example is not None:
            example = example._replace(labels=[normalize_label(names) for names in example.labels])
        values: dict[str, Any] = {"dfa": Dfa.from_json(fields["dfa"]), "refuted_by": example}
        return cls(**{**fields, **values})
