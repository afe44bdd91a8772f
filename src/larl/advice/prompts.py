"""Prompt strategies, their settings, and template rendering."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

lazy import jinja2
lazy from jinja2.sandbox import SandboxedEnvironment

from larl.arguments import require_choice, require_integer
from larl.automata import quote_name
from larl.errors import LarlError
from larl.limits import MAX_CANDIDATES
from larl.llm import Message

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"

# Each strategy is the templates that it sends, one call each.
STAGES = {
    "zero-shot": ("zero-shot",),
    "few-shot": ("few-shot",),
    "chain-of-thought": ("chain-of-thought",),
    "staged": ("staged-steps", "staged-mapping", "staged-dfa"),
    "mixedr": ("mixedr",),
    "outline": ("outline",),
    "milestones": ("milestones",),
    "clauses": ("clauses",),
    "ltlf": ("ltlf",),
}
STRATEGIES = ("auto", *STAGES)


@dataclass(frozen=True)
class Prompting:
    """How to ask for advice.

    `templates` is a directory whose files replace the built-in templates of the same names.
    `persona` completes "You are ...". `candidates` replies are sampled and the best one is used.
    """

    strategy: str = "auto"
    candidates: int = 1
    templates: str | Path | None = None
    persona: str | None = None

    def __post_init__(self) -> None:
        require_choice("strategy", self.strategy, STRATEGIES)
        candidates = require_integer("candidates", self.candidates, 1, MAX_CANDIDATES)
        object.__setattr__(self, "candidates", candidates)
        if self.templates is not None:
            _check_template_directory(Path(self.templates).expanduser())


def _check_template_directory(directory: Path) -> None:
    builtin_names = sorted(path.name for path in TEMPLATE_DIRECTORY.iterdir())
    names = sorted(path.name for path in directory.glob("*.jinja"))
    if not set(names) & set(builtin_names):
        raise LarlError(
            f"{directory} contains no prompt template. Fill it with `larl prompts {directory}`, "
            f"or name your files after these: {', '.join(builtin_names)}."
        )


class TemplateRenderer:
    """Renders Jinja templates into chat messages.

    A template marks its turns with `{% call system() %}`, `user()` and `assistant()` blocks, so no
    text from a user or a model can start a turn. Text outside such blocks is a last user turn.
    """

    def __init__(self, directory: str | Path | None) -> None:
        search_path = (
            [TEMPLATE_DIRECTORY]
            if directory is None
            else [Path(directory).expanduser(), TEMPLATE_DIRECTORY]
        )
        self._environment = SandboxedEnvironment(
            loader=jinja2.FileSystemLoader(search_path, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters["name"] = quote_name
        self._environment.filters["json"] = partial(json.dumps, ensure_ascii=False)

    def render_messages(self, name: str, **variables: object) -> list[Message]:
        messages: list[Message] = []

        def add_turn(role: str, caller: Callable[[], str]) -> str:
            messages.append({"role": role, "content": caller().strip()})
            return ""

        turns = {role: partial(add_turn, role) for role in ("system", "user", "assistant")}
        try:
            remainder = self._environment.get_template(f"{name}.jinja").render(**turns, **variables)
        except Exception as error:  # a template is the user's code, and can raise anything
            raise LarlError(
                f"The prompt template {name}.jinja failed: {error}. Correct it, or delete it to "
                "use the built-in one."
            ) from error
        if remainder.strip() or not messages:
            add_turn("user", lambda: remainder)
        return messages
