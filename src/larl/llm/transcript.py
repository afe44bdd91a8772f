"""The record of every call that a run made to its model."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from larl.corruption import validate_document
from larl.errors import LarlError
from larl.storage import is_directory, read_text, write_atomically

FILE_NAME = "transcript.json"
_HEADER = {"kind": "transcript", "version": 1}


@dataclass(frozen=True)
class Call:
    step: int
    purpose: str  # the name of the template that wrote the last message
    messages: list[dict[str, str]]
    reply: str = ""
    error: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cut_off: bool = False
    cached: bool = False
    refusal: str | None = None


@dataclass
class Transcript:
    model: str = ""
    source: str = "model"
    tiny: bool = False
    calls: list[Call] = field(default_factory=list)
    small: bool = False

    def __len__(self) -> int:
        return len(self.calls)

    def __iter__(self) -> Iterator[Call]:
        return iter(self.calls)

    @property
    def tokens(self) -> int:
        """Prompt and completion tokens together, over the calls that reported them."""
        return sum((call.prompt_tokens or 0) + (call.completion_tokens or 0) for call in self)

    def to_json(self) -> dict[str, Any]:
        return {**_HEADER, **asdict(self)}

    @classmethod
    def from_json(cls, data: object) -> Self:
        if not isinstance(data, dict) or {key: data.get(key) for key in _HEADER} != _HEADER:
            raise LarlError(f"This is not a version 1 transcript. Use a run's {FILE_NAME}.")
        try:
            return validate_document(data, cls)
        except ValueError as error:
            raise LarlError(f"The transcript is corrupt at {error}. Correct that field.") from None

    def save(self, path: str | Path) -> None:
        text = json.dumps(self.to_json(), indent=1, ensure_ascii=False)
        write_atomically(path, text.encode(errors="backslashreplace"))  # for lone surrogates

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a transcript file, or the one in a run directory."""
        path = Path(path).expanduser()
        file = path / FILE_NAME if is_directory(path) else path
        try:
            data = json.loads(read_text(file))
        except (json.JSONDecodeError, RecursionError) as error:
            raise LarlError(f"{file} is not JSON ({error}). Use a run's {FILE_NAME}.") from None
        return cls.from_json(data)
