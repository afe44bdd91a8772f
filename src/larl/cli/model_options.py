"""The options that select a language model and its prompts, shared by several commands."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from larl.errors import LarlError
lazy from larl.advice import Prompting
lazy from larl.llm import Model, parse_model_spec

_LLM = "A server's model by name, local:NAME for one in this process, or replay:RUN."
_BASE_URL = "The server, like http://localhost:8080/v1."
_API_KEY_ENV = "The environment variable with that server's key."
_STRATEGY = (
    "auto, zero-shot, few-shot, chain-of-thought, staged, mixedr, ltlf, milestones, outline or "
    "clauses."
)
_TEMPLATES = "Your own prompts; see larl prompts."


@dataclass(frozen=True)
class ModelOptions:
    llm: Annotated[str | None, Option(help=_LLM, metavar="MODEL")] = None
    base_url: Annotated[str | None, Option(help=_BASE_URL, metavar="URL")] = None
    api_key_env: Annotated[str | None, Option(help=_API_KEY_ENV, metavar="NAME")] = None
    strategy: Annotated[str, Option(help=_STRATEGY, metavar="NAME")] = "auto"
    candidates: Annotated[int, Option(help="Sample this many DFAs and use the best.")] = 1
    persona: Annotated[str | None, Option(help='Completes "You are ..." in the prompt.')] = None
    templates: Annotated[Path | None, Option(help=_TEMPLATES, metavar="DIR")] = None
    temperature: Annotated[float | None, Option(help="Default: a greedy first reply.")] = None
    top_p: Annotated[float | None, Option(help="Nucleus sampling.")] = None
    max_tokens: Annotated[int | None, Option(help="The maximum length of a reply.")] = None
    llm_timeout: Annotated[float | None, Option(help="The request timeout, in seconds.")] = None
    cache: Annotated[bool, Option(help="Reuse replies stored on disk.")] = True

    def build_model(self) -> Model | None:
        """The selected model, or None without --llm."""
        if self.llm is not None:
            return self.require_model()
        for field in fields(self):
            if getattr(self, field.name) != field.default:
                option = field.name.replace("cache", "no-cache").replace("_", "-")
                raise LarlError(f"--{option} has no effect without a model. Name one with --llm.")
        return None

    def require_model(self) -> Model:
        if self.llm is None:
            raise LarlError(
                "This needs a language model. Give --llm NAME --base-url URL for a server, "
                "or --llm local:NAME for a Hugging Face model in this process."
            )
        names = ("base_url", "api_key_env", "temperature", "top_p", "max_tokens", "cache")
        settings = {name: getattr(self, name) for name in names}
        return parse_model_spec(self.llm, timeout=self.llm_timeout, **settings)

    def build_prompting(self) -> Prompting:
        return Prompting(self.strategy, self.candidates, self.templates, self.persona)


def add_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `model: ModelOptions` parameter with one Typer option per field."""
    options = inspect.signature(ModelOptions).parameters

    @wraps(command)
    def call_command(**arguments: Any) -> None:
        model = ModelOptions(**{name: arguments.pop(name) for name in options})
        command(**arguments, model=model)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in {**inspect.signature(command).parameters, **options}.items()
        if name != "model"
    ]
    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return call_command
