"""Converts a model's answer to a DFA. An answer is parsed, within limits, and never executed."""

from collections.abc import Collection
from itertools import chain, groupby
from typing import Any

from larl.advice.answers import InvalidReplyError, extract_answer
from larl.advice.outlines import compile_outline
from larl.automata import Dfa, parse_guard, quote_name, shortest_accepted
from larl.errors import LarlError
from larl.limits import MAX_REPLY_EDGES
from larl.llm import Reply


def parse_reply(reply: Reply, vocabulary: Collection[str] | None) -> Dfa:
    """The final answer in `reply`: a DFA, milestones, clauses, an outline or an LTLf formula."""
    answer = extract_answer(reply, ("edges", "milestones", "clauses", "task_type", "ltlf"))
    try:
        return validate_dfa(_to_dfa(answer, vocabulary or ()), vocabulary)
    except LarlError as error:
        raise InvalidReplyError(str(error)) from error


def validate_dfa(dfa: Dfa, vocabulary: Collection[str] | None) -> Dfa:
    if vocabulary is not None and (unknown := sorted(set(dfa.names) - set(vocabulary))):
        raise InvalidReplyError(
            f"These names are unknown: {_format_names(unknown[:10])}. "
            f"The only propositions are: {_format_names(vocabulary)}."
        )
    if len(dfa) > MAX_REPLY_EDGES + 1:
        raise InvalidReplyError(
            f"That takes {len(dfa)} states. Give simpler advice, which may accept more."
        )
    if shortest_accepted(dfa) is None:
        raise InvalidReplyError(
            "No sequence of events reaches an accepting state, so the task is never done."
        )
    return dfa


def _to_dfa(answer: dict[str, Any], vocabulary: Collection[str]) -> Dfa:
    if "edges" in answer:
        edges = [_select_keys(edge, "from", "when", "to") for edge in _get_list(answer, "edges")]
        fields = _select_keys(answer, "initial", "accepting")
        return Dfa.from_json({**fields, "edges": edges}, vocabulary)
    if "milestones" in answer:
        return _parse_milestones(_get_list(answer, "milestones"), vocabulary)
    if "clauses" in answer:
        return _parse_milestones(_parse_clauses(answer["clauses"]), vocabulary)
    formula = answer["ltlf"] if "ltlf" in answer else compile_outline(answer)
    if not isinstance(formula, str):
        raise InvalidReplyError('"ltlf" must be one formula, as a string.')
    return Dfa.from_ltlf(formula, vocabulary)


def _parse_milestones(events: list[Any], vocabulary: Collection[str]) -> Dfa:
    if not 0 < len(events) <= MAX_REPLY_EDGES or not all(
        isinstance(event, str) for event in events
    ):
        raise InvalidReplyError(
            f"The answer must name from 1 to {MAX_REPLY_EDGES} events, each as a string."
        )
    guards = (quote_name(text) if text in vocabulary else text for text in events)
    return Dfa.milestones(*(parse_guard(guard, vocabulary) for guard in guards))


def _parse_clauses(clauses: object) -> list[Any]:
    """Adjacent clauses with one proposition ("find the key, pick it up") are one event."""
    if not isinstance(clauses, dict):
        raise InvalidReplyError('"clauses" must be an object that gives each clause its event.')
    lists = (named if isinstance(named, list) else [named] for named in clauses.values() if named)
    return [event for event, _ in groupby(chain.from_iterable(lists))]


def _get_list(answer: dict[str, Any], key: str) -> list[Any]:
    items = answer[key]
    if not isinstance(items, list) or len(items) > MAX_REPLY_EDGES:
        raise InvalidReplyError(f'"{key}" must be a list of at most {MAX_REPLY_EDGES} items.')
    return items


def _select_keys(value: object, *keys: str) -> dict[str, Any]:
    """Models add fields of their own, such as comments; those cannot change the meaning."""
    if not isinstance(value, dict):
        raise InvalidReplyError(f"Each edge must be an object with the keys {', '.join(keys)}.")
    return {key: value[key] for key in keys if key in value}


def _format_names(names: Collection[str]) -> str:
    return ", ".join(map(quote_name, names))
