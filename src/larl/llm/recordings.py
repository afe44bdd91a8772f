"""Models that return replies written earlier."""

import json
from collections.abc import Iterable
from pathlib import Path

from larl.errors import LarlError
from larl.llm.errors import ContextOverflowError, RecordingExhaustedError, TransientModelError
from larl.llm.model import Model, Reply, Request
from larl.llm.redaction import redact_error
from larl.llm.transcript import Transcript


class Recorded(Model):
    """Gives the replies in order, whatever is asked. Every run starts from the first."""

    name = "recorded replies"
    source = "recording"

    def __init__(self, replies: Iterable[str]) -> None:
        self.replies = (replies,) if isinstance(replies, str) else tuple(replies)
        if not all(isinstance(reply, str) for reply in self.replies):
            raise LarlError("Recorded replies must be text. Pass a list of str.")

    @property
    def fingerprint(self) -> str:
        return json.dumps(self.replies)

    def complete_request(self, request: Request) -> Reply:
        if request.call_index >= len(self.replies):
            raise RecordingExhaustedError("The recording has no more replies. Use a live model.")
        return Reply(self.replies[request.call_index])


class Replay(Model):
    """Repeats the calls of a saved transcript, or of a run directory, failures included."""

    source = "replay"

    def __init__(self, path: str | Path) -> None:
        self.transcript = Transcript.load(path)
        self.name = self.transcript.model

    @property
    def is_small(self) -> bool:
        return self.transcript.small or self.transcript.tiny

    @property
    def is_tiny(self) -> bool:
        return self.transcript.tiny

    @property
    def fingerprint(self) -> str:
        return json.dumps(self.transcript.to_json())

    def complete_request(self, request: Request) -> Reply:
        if request.call_index >= len(self.transcript):
            raise RecordingExhaustedError("The transcript has no more replies. Use a live model.")
        call = self.transcript.calls[request.call_index]
        if call.error is not None:
            is_overflow = call.error.startswith(ContextOverflowError.PREFIX)
            error_type = ContextOverflowError if is_overflow else TransientModelError
            raise error_type(redact_error(call.error))  # an older transcript may have raw text
        warning = None
        if list(request.messages) != call.messages:
            warning = (
                f"Reply {request.call_index + 1} of the transcript answered a different prompt. "
                "For an exact replay, use the task, seed and settings of the run that wrote it."
            )
        tokens = call.prompt_tokens, call.completion_tokens
        return Reply(call.reply, *tokens, call.cut_off, warning=warning, refusal=call.refusal)
