"""Parses the model specification of `--llm`."""

import os
from pathlib import Path
from typing import Any

from larl.errors import LarlError
from larl.llm.local_model import DEFAULT_MODEL, LocalModel
from larl.llm.model import Model
from larl.llm.openai_chat import DEFAULT_TIMEOUT, OpenAIChat
from larl.llm.recordings import Replay
from larl.llm.transcript import FILE_NAME


def parse_model_spec(
    text: str,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    timeout: float | None = None,
    **settings: Any,
) -> Model:
    """`local`, `local:NAME`, `replay:PATH`, or the name of a server's model (`llama3.2:3b`)."""
    prefix, _, suffix = text.partition(":")
    if prefix == "local" and base_url is None:
        return LocalModel(suffix or DEFAULT_MODEL, **settings)
    if prefix == "replay":
        return Replay(suffix)
    if base_url is None and (text.endswith(".json") or (Path(text) / FILE_NAME).is_file()):
        return Replay(text)
    if prefix == "local" and suffix:
        raise LarlError(f"{text} runs in this process and has no base URL. Omit one of them.")
    if prefix in ("http", "https"):
        raise LarlError("--llm takes a model's name. Give the server's address as --base-url.")
    api_key = None if api_key_env is None else os.environ.get(api_key_env)
    if api_key_env is not None and not api_key:
        # The message omits the name, in case the key itself was passed by mistake.
        raise LarlError(
            "--api-key-env names an environment variable that is not set. "
            "Put the key in a variable, and give the variable's name."
        )
    timeout = DEFAULT_TIMEOUT if timeout is None else timeout
    name = text.removeprefix("openai:")
    return OpenAIChat(name, base_url, api_key=api_key, timeout=timeout, **settings)
