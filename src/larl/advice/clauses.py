"""Splits a task into clauses, for models too small to list its events in order."""

import re
from collections import Counter
from collections.abc import Mapping

from larl.advice.config import QUERY_CONFIG

_CLAUSE_BOUNDARY = re.compile(
    r"[,;:.!?]+(?:\s+|$)|[\n。、\uff0c\uff1b]|->|→|\b(?:and|then|but|while|before|followed by)\b"
    r"|\b(?=(?:without|avoiding)\b)",
    re.IGNORECASE,
)
_PROHIBITION = re.compile(
    r"\b(?:never|not|without|avoid\w*|(?:stay|keep) (?:out|away|off))\b|n['\u2019]t\b",
    re.IGNORECASE,
)
_CONNECTIVE = re.compile(
    r"\b(?:first|second|third|next|last|lastly|finally|afterwards?|after|once|that|this|these|in"
    r"|order|one|the|other|another|at|end|is|done|please|your|with|from|into|through|when|agent)\b",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"(?:^A|\ba) (?=\w)")


def split_clauses(task: str, propositions: Mapping[str, str]) -> dict[str, list[str]]:
    """The numbered clauses that may ask for an event, each with the propositions it mentions.

    A clause that forbids something is omitted: milestones cannot express it.
    """
    parts = [part.strip() for part in _CLAUSE_BOUNDARY.split(task) if not _PROHIBITION.search(part)]
    spellings = {name: _normalize_words(name) for name in propositions}
    unique_stems = _find_unique_stems(propositions)
    clauses: dict[str, list[str]] = {}
    for part in parts[: QUERY_CONFIG.max_clauses]:
        text = _normalize_words(_ARTICLE.sub("", part))
        mentioned = [name for name, spelling in spellings.items() if spelling in text]
        mentioned = mentioned or sorted(
            {unique_stems[stem] for stem in _extract_stems(part) if stem in unique_stems}
        )
        if mentioned or _split_words(_CONNECTIVE.sub("", part)):
            clauses[f"{len(clauses) + 1}. {part}"] = mentioned
    return clauses


def _find_unique_stems(propositions: Mapping[str, str]) -> dict[str, str]:
    """Maps each stem that occurs in exactly one proposition's name or meaning to that name."""
    stems = {name: _extract_stems(f"{name} {meaning}") for name, meaning in propositions.items()}
    stem_counts = Counter(*own for own in stems.values())
    return {stem: name for name, own in stems.items() for stem in own if stem_counts[stem] == 1}


def _extract_stems(text: str, length: int = 4) -> set[str]:
    words = _split_words(_CONNECTIVE.sub("", text))
    return {word[:length] for word in words if len(word) >= length}


def _normalize_words(text: str) -> str:
    return f" {' '.join(_split_words(text)) or text} "


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^_\W]+", text.casefold())
