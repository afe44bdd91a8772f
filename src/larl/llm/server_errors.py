"""Classifies a server's error response, and translates it into an error for the user."""

import re
from collections.abc import Iterable

from larl.llm.errors import (
    CONTEXT_OVERFLOW_PATTERN,
    ContextOverflowError,
    ModelError,
    TransientModelError,
)  # fmt: skip
from larl.llm.redaction import redact_error

# The messages of chat templates and services that have no system role.
_SYSTEM_ROLE_PATTERN = re.compile(
    r"(?:system|developer) (?:role|message|prompt|instruction)s? (?:is |are )?(?:not |un)"
    r"|not support\W+(?:the )?system|roles must alternate|only user and assistant roles"
)
_PARAMETER_KEYWORDS = {"response_format": ("response_format", "schema", "grammar")}


class ServerError(Exception):
    """An error response. Its fields are not redacted, so it must not leave this package."""

    def __init__(self, status: int, message: str = "", codes: str = "") -> None:
        self.status = status
        self.message = message
        self._text = f"{codes} {message}".lower()

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or "insufficient_quota" in self._text

    @property
    def is_context_overflow(self) -> bool:
        is_match = bool(CONTEXT_OVERFLOW_PATTERN.search(self._text))
        return self.status == 413 or (is_match and self.status in (400, 422, 500))

    @property
    def rejects_system_role(self) -> bool:
        """llama.cpp reports an exception in a chat template with status 500."""
        return self.status in (400, 422, 500) and bool(_SYSTEM_ROLE_PATTERN.search(self._text))

    @property
    def is_content_filtered(self) -> bool:
        return self.status == 400 and "content_filter" in self._text

    @property
    def is_transient(self) -> bool:
        if self.is_out_of_credit or self.is_context_overflow or self.rejects_system_role:
            return False
        return self.status in (408, 409, 429) or self.status >= 500

    def find_rejected_parameter(self, names: Iterable[str]) -> str | None:
        """The first of `names` that a validation error mentions."""
        for name in names if self.status in (400, 422) else ():
            if any(word in self._text for word in _PARAMETER_KEYWORDS.get(name, (name,))):
                return name
        return None

    def to_model_error(self, model: str, url: str, api_key: str) -> ModelError:
        if self.status == 401:  # servers quote part of a wrong key, so the message is omitted
            cause = "refused the API key" if api_key else "requires an API key"
            return ModelError(
                f"{url} {cause} (HTTP 401). Pass a key that may use {model!r} as api_key=, or with "
                "--api-key-env. OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL if set."
            )
        message = " ".join(redact_error(self.message or "no details", api_key).split())
        detail = f"HTTP {self.status}: {message[:300]}"
        if self.is_transient:
            return TransientModelError(f"{url} failed ({detail}). Check the server, or try later.")
        if self.is_context_overflow:
            return ContextOverflowError.from_detail(detail)
        if self.is_out_of_credit:
            cause, remedy = "reports that the account is out of credit", "Check its billing."
        elif self.status == 403:
            cause = f"denied access to {model!r}"
            remedy = "Check the API key's permissions, and the service's region and content rules."
        elif self.status == 404:
            cause = f"does not have the model {model!r}"
            remedy = f"Check the name against {url}/models, and the base URL: most end in /v1."
        elif self.status == 407:
            cause, remedy = "is behind a proxy that requires credentials", "Check HTTP_PROXY."
        else:
            cause, remedy = f"rejected the request for {model!r}", "Check its name and settings."
        return ModelError(f"{url} {cause} ({detail}). {remedy}")


def find_server_error(status: int, body: object) -> ServerError | None:
    """The error in a response. Gateways report one with status 200 once generation has begun."""
    match body:
        case [dict() as first, *_]:  # Gemini wraps its error object in a list
            return find_server_error(status, first)
        case {"error": error} | {"choices": [{"error": error}, *_]} if error:
            pass
        case {"choices": [{"finish_reason": "error"}, *_]}:
            error = "the generation ended with finish_reason=error"
        case _ if status >= 400:
            error = body
        case _:
            return None
    fields = error if isinstance(error, dict) else {}
    if status < 400:
        code = fields.get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 502
    message = str(fields.get("message") or error)
    match fields:
        case {"metadata": {"raw": str(provider_message)}}:  # OpenRouter
            message += f": {provider_message}"
    return ServerError(status, message, f"{fields.get('code')} {fields.get('type')}")
