"""The errors of a model call."""

import re

from larl.errors import LarlError

# No status or code is common to all services. These are the messages of OpenAI, Azure, vLLM,
# llama.cpp, TGI, Anthropic and Gemini.
CONTEXT_OVERFLOW_PATTERN = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input|context) is too long"
    r"|max_new_tokens` must be|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


class ModelError(LarlError):
    """A call to the model failed, and will fail again until the configuration changes."""


class TransientModelError(ModelError):
    """A call to the model failed transiently: overload, a timeout or a server error."""


class ContextOverflowError(ModelError):
    """A shorter prompt may succeed. `Replay` recognizes the stored message by its `PREFIX`."""

    PREFIX = "The prompt does not fit the model's context window"

    @classmethod
    def from_detail(cls, detail: str) -> ContextOverflowError:
        return cls(f"{cls.PREFIX} ({detail}). Enlarge the context, or lower max_tokens if set.")


class RecordingExhaustedError(LarlError):
    """Every recorded reply has been used."""
