"""Parses the response bodies of a chat completions server, in which any field may be missing."""

from typing import Any

from larl.limits import MAX_REPLY_CHARACTERS
from larl.llm.model import Reply, compute_digest
from larl.llm.redaction import redact_secrets

CONTENT_FILTER_REFUSAL = "The service's content filter blocked it."
# In the model list of these servers, `created` is the time of the request.
_SERVERS_WITHOUT_CREATION_TIME = ("llamacpp", "vllm", "sglang")


def parse_completion(body: dict[str, Any], api_key: str) -> Reply:
    choices = body.get("choices")
    choice = _as_dict(choices[0] if isinstance(choices, list) and choices else None)
    message, finish_reason = _as_dict(choice.get("message")), choice.get("finish_reason")
    content, is_truncated = message.get("content"), finish_reason in ("length", "model_length")
    text = content if isinstance(content, str) else _join_parts(content, "text")
    refusal = message.get("refusal") or _join_parts(content, "refusal")
    if finish_reason == "content_filter":
        refusal = refusal or CONTENT_FILTER_REFUSAL
    if not text.strip() and not is_truncated and not refusal:
        # A reasoning parser that finds no end tag classifies the whole reply as reasoning.
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        text = reasoning if isinstance(reasoning, str) else text
    counts = [
        _as_dict(body.get("usage")).get(f"{part}_tokens") for part in ("prompt", "completion")
    ]
    prompt_tokens, completion_tokens = (n if isinstance(n, int) else None for n in counts)
    return Reply(
        _sanitize_text(text, api_key)[: MAX_REPLY_CHARACTERS + 1],
        prompt_tokens,
        completion_tokens,
        is_truncated,
        refusal=_sanitize_text(str(refusal), api_key)[:300] if refusal else None,
    )


def parse_model_revision(body: object, model: str) -> str | None:
    """A digest of the entry for `model` in a model list; None if `body` is not such a list."""
    listed = _as_dict(body).get("data")
    entries = list(map(_as_dict, listed)) if isinstance(listed, list) else []
    # llama.cpp answers to any name, so without a match every entry counts.
    matches = [entry for entry in entries if entry.get("id") in (model, f"{model}:latest")]
    identities = []
    for entry in matches or entries:
        has_time = entry.get("owned_by") not in _SERVERS_WITHOUT_CREATION_TIME
        fields = [entry.get(key) for key in ("id", "root", "meta")]
        identities.append(compute_digest([*fields, has_time and entry.get("created")]))
    return compute_digest(sorted(identities)) if identities else None


def _join_parts(content: object, part_type: str) -> str:
    """The content parts of one type. Others, such as "thinking", are skipped."""
    items = content if isinstance(content, list) else [content]
    parts = [_as_dict({"text": item} if isinstance(item, str) else item) for item in items]
    texts = (part.get(part_type) for part in parts if part.get("type", "text") == part_type)
    return "".join(text for text in texts if isinstance(text, str))


def _sanitize_text(text: str, api_key: str) -> str:
    """JSON allows lone surrogates, which could not be sent back in a repair prompt."""
    return redact_secrets(text, api_key).encode(errors="replace").decode()


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
