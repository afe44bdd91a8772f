"""Finds the final answer in a reply. An earlier draft is never a substitute for it."""

import json
import re
from collections.abc import Collection
from itertools import count
from typing import Any

from larl.errors import LarlError
from larl.limits import MAX_REPLY_CHARACTERS
from larl.llm import Reply

# The standard decoder's cost for an error is linear in the text, so their number is limited.
_MAX_OBJECTS = 2_000
_OBJECT_START = re.compile(r'\{\s*"')
_REASONING_TAG = re.compile(
    r"<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)think\]", re.IGNORECASE
)
# Text after an answer that replaces it, in a form that is not a valid answer.
_REVISION = re.compile(
    r"""\{\s*["'\u201c][^{}"'\u201d]*["'\u201d]\s*:  # another object
    |\b(?-i:edges|milestones|clauses|task_type|ltlf|names)["'\u201d]?\s*:\s*[\[{"']
    |\b(?:final|corrected|correction|revised)(?:\ (?:answer|version|dfa|json))?\**:
    |\A[\s`.*]*(?:wrong|incorrect|no,|oops|wait\b|actually\b)
    |:[\s*]*(?:```\w*\s*)?\Z  # an announcement with nothing after it
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ENCLOSING_SYNTAX = re.compile(r'\s*(?:[}\]]|,\s*")')


class InvalidReplyError(LarlError):
    """Why a reply cannot be used. The message is sent to the model in a repair prompt."""


def extract_answer(reply: Reply, keys: Collection[str]) -> dict[str, Any]:
    """The last JSON object that has one of `keys`, at any depth, unless later text revises it."""
    if reply.refusal:
        raise InvalidReplyError(f"The request was refused: {reply.refusal}")
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        raise InvalidReplyError(
            f"The reply is too long. Keep it well under {MAX_REPLY_CHARACTERS} characters."
        )
    text = _strip_reasoning(reply.text).strip()
    answers, span, syntax_error = _find_last_answers(text, keys)
    if answers and answers[0].get("edges") == answers[0].get("accepting") == []:
        # An empty DFA after the answer restates the format.
        text = text[: span[0]] + text[span[1] :]
        if (earlier := _find_last_answers(text, keys))[0]:
            answers, span, syntax_error = earlier
        else:
            span = len(text), len(text)
    if reply.is_truncated and not (answers and span == (0, len(text))):
        raise InvalidReplyError("The reply was cut off before its end. Be brief.")
    if not reply.text.strip():
        raise InvalidReplyError("The reply is empty.")
    tail = text[span[1] :]
    if not answers or _REVISION.search(tail) or tail.count("{") > tail.count("}"):
        if syntax_error:
            raise InvalidReplyError(f"The reply is not valid JSON: {syntax_error}.")
        where = "does not end with a" if answers else "contains no"
        raise InvalidReplyError(f"The reply {where} JSON object of the form asked for.")
    if any(answer != answers[0] for answer in answers):
        raise InvalidReplyError("The reply has several different answers. Give only the final one.")
    return answers[0]


def _strip_reasoning(text: str) -> str:
    """The text after the last reasoning block, whose opening tag may be part of the prompt."""
    tags = list(_REASONING_TAG.finditer(text))
    if tags and not any(tags[-1].groups()):
        raise InvalidReplyError("The reply was cut off during its reasoning. Be brief.")
    return text[tags[-1].end() :] if tags else text


def _find_last_answers(
    text: str, keys: Collection[str]
) -> tuple[list[dict[str, Any]], tuple[int, int], str | None]:
    """The answers in the last JSON value that has any, its span, and the next syntax error."""
    answers: list[dict[str, Any]] = []
    decoder, position, span, syntax_error = json.JSONDecoder(), 0, (0, 0), None
    for object_count in count():
        if not (match := _OBJECT_START.search(text, position)):
            break
        if object_count == _MAX_OBJECTS:
            raise InvalidReplyError("The reply has too many JSON objects. Give only one.")
        try:
            value, position = decoder.raw_decode(text, match.start())
        except RecursionError:
            raise InvalidReplyError("The reply is not valid JSON: nested too deeply.") from None
        except ValueError as error:
            syntax_error = syntax_error or str(error)
            position = max(getattr(error, "pos", 0), match.end())
            continue
        is_in_invalid_object = syntax_error and _ENCLOSING_SYNTAX.match(text, position)
        if not is_in_invalid_object and (nested := _find_nested_answers(value, keys)):
            answers, span, syntax_error = nested, (match.start(), position), None
    return answers, span, syntax_error


def _find_nested_answers(document: object, keys: Collection[str]) -> list[dict[str, Any]]:
    answers, stack = [], [document]
    while stack:
        match value := stack.pop():
            case dict() if not value.keys().isdisjoint(keys):
                answers.append(value)
            case dict():
                stack += value.values()
            case list():
                stack += value
    return answers
