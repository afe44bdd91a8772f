"""The interface of a chat model, and the adapter for Python callables."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from larl.errors import LarlError
from larl.llm.errors import CONTEXT_OVERFLOW_PATTERN, ContextOverflowError, ModelError
from larl.llm.redaction import redact_secrets

TINY_PARAMETERS = 1_000_000_000
SMALL_PARAMETERS = 3_000_000_000

type Message = dict[str, str]
type Schema = Mapping[str, Any]
type ChatFunction = Callable[[list[Message]], str]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    schema: Schema | None = None  # a JSON schema for the reply, which not every model enforces
    call_index: int = 0  # how many calls the run has made before this one
    repeat_index: int = 0  # how many of those had the same messages
    seed: int = 0
    needs_long_reply: bool = False  # an earlier reply was truncated without being degenerate


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    is_truncated: bool = False
    is_cached: bool = False
    warning: str | None = None
    refusal: str | None = None  # the reason, if the model or a content filter withheld the answer

    @property
    def is_degenerate(self) -> bool:
        """Whether the model was truncated while repeating itself, as small models do."""
        return self.is_truncated and bool(self.text) and self.text.count(self.text[-120:]) > 2


class Model(ABC):
    """A chat model. Calling it with a list of messages gives the reply's text."""

    name: str
    source = "model"
    has_api_key = False

    @property
    def parameter_count(self) -> float:
        """Infinite if it is unknown."""
        return math.inf

    @property
    def is_small(self) -> bool:
        """Whether the model is known to be too small to write a whole DFA."""
        return self.parameter_count < SMALL_PARAMETERS

    @property
    def is_tiny(self) -> bool:
        """Whether it is also too small to fill in an outline."""
        return self.parameter_count < TINY_PARAMETERS

    @property
    def fingerprint(self) -> str:
        """Equal for two models only if they have the same source and settings."""
        return compute_digest([type(self).__name__, self.name])

    @abstractmethod
    def complete_request(self, request: Request) -> Reply: ...

    def evict_reply(self, request: Request) -> None:  # noqa: B027 (optional)
        """Delete the stored reply to `request`, if there is one."""

    def __call__(self, messages: Sequence[Message]) -> str:
        return self.complete_request(Request(messages)).text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class FunctionModel(Model):
    """A user's function from chat messages to text."""

    def __init__(self, function: ChatFunction) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def complete_request(self, request: Request) -> Reply:
        try:
            text: object = self.function([dict(message) for message in request.messages])
        except Exception as error:
            raise self._translate_exception(error) from error
        if text is not None and not isinstance(text, str):  # None is how clients say "no content"
            raise ModelError(
                f"The llm function {self.name} returned a {type(text).__name__}. "
                "Return the text of the reply as a str."
            )
        return Reply(redact_secrets(text or ""))

    def _translate_exception(self, error: Exception) -> ModelError:
        """The result is stored, so it omits the exception's text, which may contain any secret."""
        cause = f"{self.name} raised {type(error).__name__}"
        status = getattr(getattr(error, "response", error), "status_code", None)
        if isinstance(status, int):
            cause += f" with HTTP status {status}"
        if CONTEXT_OVERFLOW_PATTERN.search(str(error)):
            return ContextOverflowError.from_detail(cause)
        return ModelError(
            f"The llm function {cause}. Check that it takes a list of chat messages, returns text "
            "and can reach its model."
        )


def merge_turns(messages: Sequence[Message], system_as_user: bool = False) -> list[Message]:
    """Join consecutive messages of one role, since many chat templates require alternation."""
    system_role = "user" if system_as_user else "system"
    turns = groupby(messages, key=lambda message: message["role"].replace("system", system_role))
    return [
        {"role": role, "content": "\n\n".join(message["content"] for message in turn)}
        for role, turn in turns
    ]


def compute_digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def as_model(llm: ChatFunction) -> Model:
    if isinstance(llm, Model):
        return llm
    if not callable(llm):
        raise LarlError(
            f"llm must be a model or a function, not a {type(llm).__name__}. Pass "
            "larl.OpenAIChat(NAME), larl.LocalModel(NAME) or a function from chat messages to text."
        )
    return FunctionModel(llm)
