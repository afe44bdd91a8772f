"""One query: prompt the model, validate its reply, and request repairs within a call limit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from larl.advice.answers import InvalidReplyError, extract_answer
from larl.advice.clauses import split_clauses
from larl.advice.config import QUERY_CONFIG
from larl.advice.evidence import Evidence, format_episode
from larl.advice.prompts import STAGES, Prompting, TemplateRenderer
from larl.advice.replies import parse_reply, validate_dfa
from larl.advice.schemas import (
    make_clauses_schema,
    make_grounding_schema,
    make_milestones_schema,
    make_outline_schema,
)
from larl.advice.session import ChatSession
from larl.advice.vocabulary import Propositions, describe_propositions
from larl.automata import Counterexample, Dfa, Label
from larl.errors import LarlError
from larl.events import Notify, ignore_event, logger
from larl.limits import MAX_TASK_CHARACTERS
from larl.llm import ChatFunction, ContextOverflowError, Message, Reply, Schema, merge_turns


@dataclass(frozen=True)
class TaskDescription:
    sentence: str
    propositions: Mapping[str, str]
    has_complete_vocabulary: bool

    @classmethod
    def from_arguments(cls, task: str | None, propositions: Mapping[str, str]) -> Self:
        if not isinstance(task, str) or not task.strip():
            raise LarlError('The model needs the task in words. Pass task="Get coffee, then ...".')
        if len(task) > MAX_TASK_CHARACTERS:
            raise LarlError(f"The task is too long. Keep it to {MAX_TASK_CHARACTERS} characters.")
        return cls(task.strip(), propositions, bool(propositions))


@dataclass
class Query:
    session: ChatSession
    prompting: Prompting
    task: TaskDescription
    evidence: Evidence
    refuted: list[tuple[Dfa, Counterexample]] = field(default_factory=list)
    candidates: list[Dfa] = field(default_factory=list)
    last_error: str = ""

    def __post_init__(self) -> None:
        self._renderer = TemplateRenderer(self.prompting.templates)
        self._clauses = split_clauses(self.task.sentence, self.task.propositions)
        self._remaining_calls = 0
        self._max_refuted_dfas = QUERY_CONFIG.max_refuted_dfas

    def collect_candidates(self) -> None:
        """A failed call raises. The candidates collected before it are kept."""
        for _ in range(self.prompting.candidates):
            if (dfa := self._request_candidate()) is not None:
                self.candidates.append(dfa)
        # Cached unusable replies to the first query would deny advice to every later run.
        if not self.candidates and self.evidence.sample is None:
            self.session.evict_cached_replies()

    def ground_dfa(self, dfa: Dfa) -> None:
        """Collect `dfa` with its invented names mapped onto the propositions, unless refuted."""
        try:
            self.candidates.append(self._check_evidence(self._ground_names(dfa)))
        except InvalidReplyError as error:
            self._report_error(str(error))

    def select_candidate(self) -> Dfa:
        if not self.candidates:
            raise LarlError(
                f"The model gave no usable DFA in {len(self.session.transcript)} calls. The last "
                f"error: {self.last_error} Reword the task, or try another strategy or model."
            )
        return self.evidence.select_candidate(self.candidates)

    def _request_candidate(self) -> Dfa | None:
        strategies = self._select_strategies()
        for strategy, call_limit in strategies:
            self._remaining_calls = call_limit
            try:
                if (dfa := self._run_strategy(strategy)) is not None:
                    return dfa
            except ContextOverflowError:
                if strategy == strategies[-1][0]:  # the later strategies have shorter prompts
                    raise
        return None

    def _select_strategies(self) -> list[tuple[str, int]]:
        """The strategies to try in order, each with its call limit."""
        call_limit = QUERY_CONFIG.calls_per_candidate
        if self.prompting.strategy != "auto":
            return [(self.prompting.strategy, call_limit)]
        dfa_strategy = "chain-of-thought" if self.task.propositions else "mixedr"
        model = self.session.model
        strategies = [(dfa_strategy, 2)] if not model.is_small else []
        if model.is_small and not model.is_tiny:
            strategies.append(("outline", 1))
        # The clauses prompt contains no evidence, so repeating it gives the same reply.
        if self._clauses and not (self.evidence.refuted or self.evidence.unrewarded):
            strategies.append(("clauses", 1))
        return [*strategies, ("milestones", call_limit - sum(limit for _, limit in strategies))]

    def _make_schema(self, strategy: str) -> Schema | None:
        if strategy == "clauses":
            return make_clauses_schema(self._clauses, self.task.propositions)
        if strategy == "outline":
            return make_outline_schema(self.task.propositions)
        return make_milestones_schema(self.task.propositions) if strategy == "milestones" else None

    def _run_strategy(self, strategy: str) -> Dfa | None:
        schema, stages = self._make_schema(strategy), list(STAGES[strategy])
        templates: list[str] = []
        messages: list[Message] = []
        while self._remaining_calls > 0:
            templates.append(stages.pop(0) if stages else "repair")
            messages += self._render_prompt(templates[-1])
            reply = self._request_reply(templates, messages, schema)
            quoted = reply.text[: QUERY_CONFIG.max_quoted_reply_characters] or "..."
            messages.append({"role": "assistant", "content": quoted})
            try:
                return self._check_evidence(self._parse_dfa(reply, strategy))
            except InvalidReplyError as error:
                if not stages:  # only the last stage is required to contain the DFA
                    self._report_error(str(error))
            if reply.is_degenerate:  # a model that is shown its own repetition continues it
                break
        return None

    def _parse_dfa(self, reply: Reply, strategy: str) -> Dfa:
        task = self.task
        if strategy != "mixedr" or not task.propositions or self._remaining_calls == 0:
            return parse_reply(reply, task.propositions if task.has_complete_vocabulary else None)
        return self._ground_names(parse_reply(reply, None))

    def _ground_names(self, dfa: Dfa) -> Dfa:
        names = self.task.propositions
        invented = sorted(set(dfa.names) - set(names))
        if not invented:
            return dfa
        messages = self._render_prompt("grounding", invented=invented, dfa=_to_prompt_json(dfa))
        schema = make_grounding_schema(invented, names)
        self._remaining_calls -= 1
        reply = self.session.request_reply("grounding", messages, schema)
        mapping = extract_answer(reply, ("names", "edges"))
        if "edges" in mapping:
            return parse_reply(reply, names)
        pairs = mapping["names"].items() if isinstance(mapping["names"], dict) else ()
        renaming = {old: new for old, new in pairs if old in invented and isinstance(new, str)}
        return validate_dfa(dfa.renamed(renaming), names)

    def _check_evidence(self, dfa: Dfa) -> Dfa:
        counterexample = self.evidence.find_counterexample(dfa)
        if counterexample is None:
            return dfa
        self.refuted.append((dfa, counterexample))
        raise InvalidReplyError(
            "It does not accept this episode, which was rewarded on its last step: "
            f"{format_episode(dfa, counterexample.labels)}."
        )

    def _request_reply(
        self, templates: list[str], messages: list[Message], schema: Schema | None
    ) -> Reply:
        """Send `messages`, the dialogue for `templates`. On overflow it is shortened in place.

        First the model's earlier replies are dropped, then all but the latest refuted DFA.
        """
        self._remaining_calls -= 1
        while True:
            try:
                return self.session.request_reply(templates[-1], messages, schema)
            except ContextOverflowError:
                shorter = self._render_without_replies(templates)
                if shorter == messages:
                    self._max_refuted_dfas = 1
                    shorter = self._render_without_replies(templates)
                if shorter == messages:
                    raise
                messages[:] = shorter

    def _render_without_replies(self, templates: list[str]) -> list[Message]:
        return merge_turns([*self._render_prompt(name) for name in dict.fromkeys(templates)])

    def _report_error(self, error: str) -> None:
        self.last_error = error
        self.session.notify("model_fault", f"The reply cannot be used. {error}", fault=error)

    def _render_prompt(self, template: str, **variables: object) -> list[Message]:
        refuted = self.evidence.refuted[-self._max_refuted_dfas :]
        return self._renderer.render_messages(
            template,
            task=self.task.sentence,
            propositions=self.task.propositions,
            persona=self.prompting.persona,
            refuted=[_format_evidence(dfa, example.labels) for dfa, example in refuted],
            unpaid=self.evidence.unrewarded and _format_evidence(*self.evidence.unrewarded),
            fault=self.last_error,
            **variables,
        )


def ask(
    sentence: str,
    propositions: Propositions | None,
    llm: ChatFunction,
    *,
    prompting: Prompting | None = None,
    seed: int = 0,
) -> Dfa:
    """Ask the model for the sentence's DFA. Without `propositions` it names the events itself."""
    query = run_standalone_query(sentence, propositions, llm, prompting, seed, _log_event)
    return query.select_candidate()


def run_standalone_query(
    sentence: str,
    propositions: Propositions | None,
    llm: ChatFunction,
    prompting: Prompting | None = None,
    seed: int = 0,
    notify: Notify = ignore_event,
) -> Query:
    """Run the first query of a run without an environment. It may have no candidates."""
    task = TaskDescription.from_arguments(sentence, describe_propositions(propositions or {}))
    query = Query(ChatSession(llm, notify, seed), prompting or Prompting(), task, Evidence())
    query.collect_candidates()
    return query


def _log_event(kind: str, message: str, /, **data: object) -> None:
    """`ask` returns only the DFA, so the log is where a caller sees that a reply was cached."""
    is_warning = kind == "warning" or data.get("cached")
    logger.log(logging.WARNING if is_warning else logging.INFO, "%s", message)


def _format_evidence(dfa: Dfa, labels: Sequence[Label]) -> dict[str, object]:
    return {"dfa": _to_prompt_json(dfa), "episode": format_episode(dfa, labels)}


def _to_prompt_json(dfa: Dfa) -> dict[str, object]:
    return {key: value for key, value in dfa.to_json().items() if key not in ("kind", "version")}
