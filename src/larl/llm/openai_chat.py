"""Any server that implements OpenAI's chat completions API."""

import math
import os
import re
from typing import Any

from larl.arguments import require_number
from larl.errors import LarlError
from larl.llm.client import ServerClient
from larl.llm.completions import CONTENT_FILTER_REFUSAL, parse_completion, parse_model_revision
from larl.llm.endpoint import parse_endpoint
from larl.llm.errors import ModelError
from larl.llm.live import (
    LONG_REPLY_TOKENS,
    SHORT_REPLY_TOKENS,
    LiveModel,
    Sampling,
)
from larl.llm.model import Reply, Request, merge_turns
from larl.llm.server_errors import ServerError

DEFAULT_TIMEOUT = 180.0
_OPENAI_URL = "https://api.openai.com/v1"
_SIZE_IN_NAME = re.compile(r"(?<![a-z0-9.])(\d+(?:\.\d+)?)([mb])(?![a-z0-9])")


class OpenAIChat(LiveModel):
    """A model behind an OpenAI-compatible server.

    `base_url` defaults to OPENAI_BASE_URL, or else to OpenAI. OPENAI_API_KEY belongs to that
    default server and is sent to no other; for another one, pass `api_key`.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        cache: bool = True,
    ) -> None:
        super().__init__(model, temperature, top_p, max_tokens, cache)
        default = parse_endpoint(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL)
        endpoint = parse_endpoint(base_url) if base_url else default
        is_default_server = endpoint.origin == default.origin
        if api_key is None and is_default_server:
            api_key = os.environ.get("OPENAI_API_KEY")
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise LarlError("api_key contains control or non-ASCII characters. Copy it again.")
        timeout = require_number("timeout", timeout, 0.001)
        self.base_url = endpoint.url
        self.has_api_key = bool(api_key)
        self._client = ServerClient(endpoint, api_key, timeout, is_default_server)
        self._is_openai = endpoint.origin == parse_endpoint(_OPENAI_URL).origin
        # Ollama knows only the second name, and OpenAI's and Azure's newer models only the first.
        self._limit_parameter = "max_completion_tokens" if self._is_openai else "max_tokens"
        self._rejected_parameters: set[str] = set()
        self._has_system_role = True

    @property
    def parameter_count(self) -> float:
        """By the size in the name, as in SmolLM2-135M or qwen2.5:0.5b. "1M" is a context length."""
        matches = _SIZE_IN_NAME.findall(self.name.lower())
        sizes = [float(number) * (1e6 if unit == "m" else 1e9) for number, unit in matches]
        return max((size for size in sizes if size > 5e7), default=math.inf)

    def get_origin(self) -> object:
        return [self.base_url, self._client.api_key]  # stored only as part of a SHA-256 digest

    def fetch_revision(self) -> str | None:
        if self._is_openai and not self.has_api_key:
            return None
        try:
            return parse_model_revision(self._client.request_json("/models"), self.name)
        except ModelError, ServerError:
            return None

    def generate_reply(self, request: Request, sampling: Sampling) -> Reply:
        """Adapts the request to each error that names an unsupported default, and resends it."""
        if self._is_openai and not self.has_api_key:
            raise ModelError(
                "OpenAI needs a key. Set OPENAI_API_KEY, or give the base URL of another server."
            )
        omitted: set[str] = set()
        while True:
            explicit, defaults = self._build_parameters(request, sampling, omitted)
            messages = list(request.messages)
            if not self._has_system_role:
                messages = merge_turns(messages, system_as_user=True)
            body = {"model": self.name, "messages": messages, **defaults, **explicit}
            try:
                completion = self._client.request_json("/chat/completions", body)
                break
            except ServerError as error:
                if error.is_content_filtered:
                    return Reply("", refusal=CONTENT_FILTER_REFUSAL)
                if self._adapt_to_error(error, body, defaults, omitted):
                    continue
                failure = error.to_model_error(self.name, self.base_url, self._client.api_key)
            raise failure  # outside the handler, since the server's message is not redacted
        if not isinstance(completion, dict):
            raise ModelError(
                f"{self.base_url} did not answer with a chat completion. Check the base URL: it "
                "usually ends in /v1."
            )
        return parse_completion(completion, self._client.api_key)

    def _adapt_to_error(
        self, error: ServerError, body: dict[str, Any], defaults: dict[str, Any], omitted: set[str]
    ) -> bool:
        """Change one setting that `error` rejects, at most once each. False if there is none."""
        if error.is_context_overflow:
            # Without a limit, a server uses the part of the context that the prompt leaves.
            omitted.add(self._limit_parameter)
            return self._limit_parameter in defaults
        if error.rejects_system_role and self._has_system_role:
            self._has_system_role = False
        elif "max_tokens" in body and error.find_rejected_parameter(["max_completion_tokens"]):
            self._limit_parameter = "max_completion_tokens"
        elif name := error.find_rejected_parameter(defaults):
            self._rejected_parameters.add(name)
        else:
            return False
        return True

    def _build_parameters(
        self, request: Request, sampling: Sampling, omitted: set[str]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The user's settings, and the defaults that the server has not rejected."""
        limit = self._limit_parameter
        explicit = {"temperature": self.temperature, "top_p": self.top_p, limit: self.max_tokens}
        defaults: dict[str, Any] = {"temperature": sampling.temperature, "seed": sampling.seed}
        if not self._is_openai:
            is_short = self._client.endpoint.is_loopback and not request.needs_long_reply
            defaults[limit] = SHORT_REPLY_TOKENS if is_short else LONG_REPLY_TOKENS
        if request.schema is not None:
            schema = {"name": "advice", "strict": True, "schema": request.schema}
            defaults["response_format"] = {"type": "json_schema", "json_schema": schema}
        explicit = {name: value for name, value in explicit.items() if value is not None}
        excluded = {*explicit, *omitted, *self._rejected_parameters}
        return explicit, {k: v for k, v in defaults.items() if v is not None and k not in excluded}
