"""Detects misspelled propositions: names that were declared and never occurred."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import product

from larl.automata import EMPTY, Label, quote_name


def check_proposition_names(
    alphabet: Sequence[Label], name_groups: Iterable[Collection[str]], is_explored: bool
) -> str | None:
    """A warning if the observed names do not match the declared ones.

    `name_groups` has the names of the propositions and of each automaton. Unless `is_explored`,
    a name that is unobserved and resembles no observed name may only be unreached.
    """
    observed, groups = EMPTY.union(*alphabet), list(name_groups)
    if not observed:
        return "The labelling never fired. Check it, or train for longer."
    declared = EMPTY.union(*groups)
    for group in groups:
        for name, other in product(sorted({*group} - observed), sorted(observed - {*group})):
            if name.casefold() == other.casefold() or (
                other not in declared and _is_typo(name.casefold(), other.casefold())
            ):
                return f"{_describe_mismatch([name], [other])} Did you mean {other}?"
    if is_explored and declared - observed and observed - declared:
        return _describe_mismatch(sorted(declared - observed), sorted(observed - declared))
    return None


def _is_typo(name: str, other: str) -> bool:
    """Whether they differ in separators or, unless short or numbered, by one edit."""
    name, other = (re.sub(r"[\s_-]", "", text) for text in (name, other))
    if name == other:
        return True
    if min(len(name), len(other)) < 3 or re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return False
    # A substituted last letter usually numbers an object, as in key_a and key_b.
    is_numbered = name[:-1] == other[:-1]
    return not is_numbered and bool(_list_deletions(name) & _list_deletions(other))


def _list_deletions(text: str) -> set[str]:
    return {text, *(text[:index] + text[index + 1 :] for index in range(len(text)))}


def _describe_mismatch(unobserved: Sequence[str], observed: Sequence[str], limit: int = 5) -> str:
    first, second = (
        ", ".join(map(quote_name, names[:limit])) + " and more" * (len(names) > limit)
        for names in (unobserved, observed)
    )
    return f"No label ever held {first}, but labels held {second}."
