"""Asks the language model for label expressions, and returns those that fail with the evidence."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from larl.advice.answers import InvalidReplyError, extract_answer
from larl.advice.budget import QueryBudget
from larl.advice.prompts import TemplateRenderer
from larl.advice.replies import parse_reply
from larl.advice.schemas import make_labels_schema
from larl.automata import Dfa, normalize_label
from larl.data.expression_functions import FUNCTIONS
from larl.data.expressions import LabelExpressions
from larl.errors import LarlError
from larl.labeling.config import LabelConfig
from larl.labeling.transitions import TransitionCache
from larl.llm import ModelError, RecordingExhaustedError, Reply, TransientModelError
from larl.llm.redaction import redact_secrets


def get_docstring(env: object) -> str:
    """That of the innermost environment's own class, since `gymnasium.Env`'s says nothing."""
    return inspect.cleandoc(type(getattr(env, "unwrapped", env)).__doc__ or "")


def _simplify_value(value: Any) -> Any:
    """Arrays as lists and floats with three significant digits, which take far fewer tokens."""
    match value:
        case np.ndarray() | np.generic():
            return _simplify_value(value.tolist())
        case Mapping():
            return {key: _simplify_value(item) for key, item in value.items()}
        case list():
            return list(map(_simplify_value, value))
        case float():
            return float(f"{value:.3g}")
    return value


@dataclass
class LabelWriter:
    """Its re-prompts and those for advice share `budget`."""

    budget: QueryBudget
    cache: TransitionCache
    docstring: str
    config: LabelConfig
    expressions: dict[str, str] = field(default_factory=dict)
    advice: Dfa | None = None
    """From the last reply that had any."""

    def __post_init__(self) -> None:
        self._task = self.budget.task
        self._replied: dict[str, Any] = {}
        self._faults: list[str] = []

    def write_labels(self) -> None:
        """The first query. A configuration error is raised."""
        if self._run_query(TransientModelError):
            self.review_labels(is_explored=False)
        if not self.expressions:
            self.budget.session.evict_cached_replies()

    def review_labels(self, is_explored: bool) -> None:
        """Re-prompt while an expression fails or, if `is_explored`, has a constant value."""
        while self._find_faults(is_explored) and self.budget.remaining:
            self.budget.usage.queries += 1
            if not self._run_query(ModelError):
                break
        errors = self.cache.errors
        self.expressions = {k: text for k, text in self.expressions.items() if text not in errors}

    def _find_faults(self, is_explored: bool) -> bool:
        """True if the model should be asked again."""
        for name, text in self.expressions.items():
            mask, steps = self.cache.compute_mask(text), self.cache.dataset.env_steps
            if text in self.cache.errors:
                step, error = self.cache.errors[text]
                self._report_fault(f"{name} failed on {self._format_step(step)}. {error}.")
            elif is_explored and (mask.all() or not mask.any()):
                self._report_fault(
                    f"{name} was {'true' if mask.any() else 'false'} on all {steps:,} steps, which "
                    f"visited {len(self.cache.dataset.observations):,} distinct observations."
                )
        return bool(self._faults) or not self.expressions

    def _report_fault(self, fault: str) -> None:
        fault = redact_secrets(fault)
        if fault not in self._faults:
            self._faults.append(fault)
            self.budget.session.notify("model_fault", f"Invalid labels: {fault}", fault=fault)

    def _run_query(self, recoverable_error: type[ModelError]) -> bool:
        """False if the model gave no reply."""
        session, dataset, config = self.budget.session, self.cache.dataset, self.config
        steps = np.unique(np.linspace(0, dataset.steps - 1, config.sample_count).astype(np.int64))
        messages = TemplateRenderer(self.budget.prompting.templates).render_messages(
            "labels",
            task=self._task.sentence,
            propositions=self._task.propositions,
            observation_space=self._format_value(dataset.observation_space),
            action_space=self._format_value(dataset.action_space),
            docstring=redact_secrets(self.docstring)[: config.max_docstring_characters],
            samples=list(map(self._format_step, steps.tolist())),
            functions=list(FUNCTIONS),
            expressions=self._replied,
            faults=self._faults,
            is_small=session.model.is_small,
        )
        # A schema keeps a small model to the form, and would keep a large one from reasoning.
        schema = make_labels_schema(self._task.propositions) if session.model.is_small else None
        session.step = dataset.env_steps
        try:
            reply = session.request_reply("labels", messages, schema)
        except RecordingExhaustedError:
            self.budget.usage.queries = self.budget.max_queries
            return False
        except recoverable_error as error:
            session.notify("model_outage", f"{error} Training continues.", error=str(error))
            return False
        self._faults = []
        try:
            self._apply_reply(reply)
        except InvalidReplyError as error:
            self._report_fault(str(error))
        return True

    def _apply_reply(self, reply: Reply) -> None:
        """A reply replaces the expressions that it names. One that is invalid is left out."""
        answer, limit = extract_answer(reply, ("labels",)), self.config.max_written_labels
        labels = answer["labels"]
        if not isinstance(labels, Mapping) or not 0 < len({*labels, *self.expressions}) <= limit:
            raise InvalidReplyError(f'"labels" must map 1 to {limit} names to expressions.')
        width = self.config.max_sample_characters
        self._replied = {name[:width]: str(text)[:width] for name, text in labels.items()}
        for name, text in labels.items():
            try:
                if not name.isprintable() or len(name) > self.config.max_name_characters:
                    raise LarlError(f"The name {name!r:.40} is not a short line of text.")
                normalize_label([name])
                self.expressions |= LabelExpressions({name: text}).expressions
            except LarlError as error:
                self._report_fault(str(error))
        # Invalid advice is no fault of the labels: the advisor makes its own query.
        try:
            self.advice = parse_reply(reply, self.expressions)
        except InvalidReplyError:
            return

    def _format_step(self, step: int) -> str:
        values = map(_simplify_value, self.cache.get_transition(step))
        obs, action, next_obs, info = map(self._format_value, values)
        return f"obs={obs}, action={action}, next_obs={next_obs}, info={info}"

    def _format_value(self, value: object) -> str:
        text, limit = (
            " ".join(redact_secrets(repr(value)).split()),
            self.config.max_sample_characters,
        )
        return text[:limit] + "..." * (len(text) > limit)
