"""The calls of one run to its model, each recorded in the transcript and reported as an event."""

from collections.abc import Sequence
from typing import Any

from larl.events import Notify
from larl.limits import MAX_REPLY_CHARACTERS
from larl.llm import Call, ChatFunction, Message, ModelError, Reply, Request, Schema, Transcript
from larl.llm.model import as_model

_MESSAGE_BY_SOURCE = {
    "model": "Asked {name} ({detail}).",
    "recording": "Played a recorded reply; for a live model, pass --llm (llm=).",
    "replay": "Replayed a recorded reply of {name}.",
}


class ChatSession:
    def __init__(self, llm: ChatFunction, notify: Notify, seed: int) -> None:
        self.model = as_model(llm)
        self.notify = notify
        self.seed = seed
        self.step = 0
        model = self.model
        self.transcript = Transcript(model.name, model.source, model.is_tiny, small=model.is_small)
        self._requests: list[Request] = []
        self._needs_long_reply = False

    def request_reply(
        self, purpose: str, messages: Sequence[Message], schema: Schema | None
    ) -> Reply:
        messages, calls = list(messages), self.transcript.calls
        repeat_index = sum(call.messages == messages and call.error is None for call in calls)
        request = Request(
            messages, schema, len(calls), repeat_index, self.seed, self._needs_long_reply
        )
        self._requests.append(request)
        try:
            reply = self.model.complete_request(request)
        except ModelError as error:
            calls.append(Call(self.step, purpose, messages, error=str(error)))
            raise
        self._needs_long_reply |= reply.is_truncated and not reply.is_degenerate
        self._record_reply(purpose, messages, reply)
        return reply

    def evict_cached_replies(self) -> None:
        for request in self._requests:
            self.model.evict_reply(request)

    def _record_reply(self, purpose: str, messages: list[Message], reply: Reply) -> None:
        # One character past the limit is stored, so that a replay rejects the reply too.
        text = reply.text[: MAX_REPLY_CHARACTERS + 1]
        usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
        cached, source = reply.is_cached, self.model.source
        fields: dict[str, Any] = {"cut_off": reply.is_truncated, "refusal": reply.refusal, **usage}
        self.transcript.calls.append(
            Call(self.step, purpose, messages, text, cached=cached, **fields)
        )
        detail = purpose + ", answered from the cache" * cached
        message = _MESSAGE_BY_SOURCE[source].format(name=self.model.name, detail=detail)
        self.notify("model_call", message, purpose=purpose, source=source, cached=cached, **usage)
        if reply.warning:
            self.notify("warning", reply.warning)
