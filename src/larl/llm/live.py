"""The base class of live models: sampling settings and the reply cache."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from larl.arguments import require_integer, require_number
from larl.errors import LarlError
from larl.llm.cache import get_entry_path, read_entry, write_entry
from larl.llm.model import Model, Reply, Request, compute_digest

# A small model can repeat itself without end, so a local model starts with the short limit.
SHORT_REPLY_TOKENS, LONG_REPLY_TOKENS = 1024, 8192


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float | None
    seed: int | None  # None when decoding is greedy, so that all runs share the reply


class LiveModel(Model):
    """Without a `temperature`, a prompt is first answered greedily and its repeats are sampled."""

    def __init__(
        self,
        name: str,
        temperature: float | None,
        top_p: float | None,
        max_tokens: int | None,
        cache: bool,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise LarlError("The model has no name. Give the name that its server or hub uses.")
        self.name = name
        self.temperature = (
            None if temperature is None else require_number("temperature", temperature, 0, 2)
        )
        self.top_p = None if top_p is None else require_number("top_p", top_p, 0.001, 1)
        self.max_tokens = (
            None if max_tokens is None else require_integer("max_tokens", max_tokens, 1)
        )
        self.cache = cache

    @property
    def fingerprint(self) -> str:
        return compute_digest([self._hash_settings(), self.fetch_revision()])

    @abstractmethod
    def generate_reply(self, request: Request, sampling: Sampling) -> Reply: ...

    @abstractmethod
    def get_origin(self) -> object:
        """JSON-serializable data that identifies the model, besides its name and settings."""

    def fetch_revision(self) -> str | None:
        """Identifies the weights behind the name, where `get_origin` cannot. None if unknown."""
        return ""

    def complete_request(self, request: Request) -> Reply:
        path = self._get_cache_path(request) if self.cache else None
        if path and (reply := self._read_cached_reply(path)):
            return reply
        reply = self.generate_reply(request, self._select_sampling(request))
        if path and reply.text.strip() and not (reply.is_truncated or reply.refusal):
            write_entry(path, reply, self.fetch_revision())
        return reply

    def evict_reply(self, request: Request) -> None:
        if self.cache:
            with suppress(OSError):
                self._get_cache_path(request).unlink()

    def _select_sampling(self, request: Request) -> Sampling:
        temperature = self.temperature
        if temperature is None:
            temperature = 0.8 if request.repeat_index else 0.0
        seed = (request.seed * 1_009 + request.repeat_index) % 2**31 if temperature else None
        return Sampling(temperature, self.top_p, seed)

    def _get_cache_path(self, request: Request) -> Path:
        prompt = [request.messages, request.schema, request.repeat_index, request.needs_long_reply]
        return get_entry_path(self._hash_settings(), vars(self._select_sampling(request)), prompt)

    def _hash_settings(self) -> str:
        settings = self.temperature, self.top_p, self.max_tokens
        return compute_digest([self.name, self.get_origin(), *settings])

    def _read_cached_reply(self, path: Path) -> Reply | None:
        if (entry := read_entry(path)) is None:
            return None
        revision, stored, warning = self.fetch_revision(), entry.reply, None
        if revision is None:
            warning = (
                f"The reply of {self.name} is from the cache, and its server did not confirm that "
                "the model is unchanged. To ask again, pass --no-cache (cache=False)."
            )
        elif revision != entry.revision:
            return None
        tokens = stored.prompt_tokens, stored.completion_tokens
        return Reply(stored.text, *tokens, is_cached=True, warning=warning)
