"""Validates and normalizes the `propositions` argument."""

from collections.abc import Iterable, Mapping
from itertools import chain

from larl.automata.labels import normalize_name
from larl.errors import LarlError

type Propositions = Mapping[str, str] | Iterable[str]


def describe_propositions(propositions: Propositions) -> dict[str, str]:
    """Each name with its meaning, which is empty if only names were given."""
    meanings = None
    if isinstance(propositions, Mapping):
        meanings = dict(propositions)
    elif isinstance(propositions, Iterable) and not isinstance(propositions, str):
        names = list(propositions)
        if all(isinstance(name, str) for name in names):
            unordered = isinstance(propositions, set | frozenset)
            meanings = dict.fromkeys(sorted(names) if unordered else names, "")
    if meanings is None or not all(isinstance(text, str) for text in chain(*meanings.items())):
        raise LarlError(
            f"propositions is {propositions!r:.80}. Give a list of names, or a dict from each "
            "name to its meaning in words."
        )
    return {normalize_name(name): meaning for name, meaning in meanings.items()}
