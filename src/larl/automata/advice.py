"""Conversion of advice to DFAs, from a name, a file or an LTLf formula."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from larl.automata.dfa import Dfa
from larl.automata.reading import read_file
from larl.errors import LarlError
from larl.formatting import suggest_name

# No formula matches, since a proposition that contains a dot is quoted.
_FILE_SUFFIX = re.compile(r"\.\w+$")
_WORD_FORMULA = re.compile(r"(?i:true|false)|[FGX]+[a-z]\d*")

OneAdvice = Dfa | str | os.PathLike[str]
AdviceLike = OneAdvice | Iterable[OneAdvice]


def read_advice(
    advice: AdviceLike | None,
    named: Mapping[str, Dfa] | None = None,
    propositions: Collection[str] = (),
) -> tuple[Dfa, ...]:
    """Return the distinct DFAs. If `propositions` is not empty, a formula may use no others."""
    items: Iterable[object] = [advice]
    if isinstance(advice, Iterable) and not isinstance(advice, str | dict):
        items = advice
    given = (item for item in items if item not in (None, "none"))
    return tuple(dict.fromkeys(_read_item(item, named or {}, propositions) for item in given))


def _read_item(advice: object, named: Mapping[str, Dfa], propositions: Collection[str]) -> Dfa:
    if isinstance(advice, Dfa):
        return advice
    if isinstance(advice, str) and advice in named:
        return named[advice]
    if isinstance(advice, str) and not _FILE_SUFFIX.search(advice):
        return _read_formula(advice, ["none", *named], propositions)
    if isinstance(advice, str | os.PathLike):
        content = read_file(Path(advice))
        if isinstance(content, Dfa):
            return content
        raise LarlError(f"{advice} is not a DFA. Advice is a file such as `larl ask --out` writes.")
    raise LarlError(
        f"advice holds {advice!r:.80}. Give a larl.Dfa, an LTLf formula, a file, or a list of them."
    )


def _read_formula(text: str, names: list[str], propositions: Collection[str]) -> Dfa:
    choices = f"Advice is one of {', '.join(names)}; a .json file; or an LTLf formula."
    # As a formula, a single identifier would constrain only the first step: assume a typo.
    word = text.strip()
    if word.isidentifier() and not _WORD_FORMULA.fullmatch(word):
        suggestion = (
            suggest_name(text, names) or ' For events in order, write as in "F(a & X F b)".'
        )
        raise LarlError(f"There is no advice {text!r:.80}.{suggestion} {choices}")
    try:
        dfa = Dfa.from_ltlf(text, propositions)
    except LarlError as error:
        raise LarlError(f"{error}\n{choices}") from error
    if propositions and (unknown := sorted(dfa.names - set(propositions))):
        raise LarlError(
            f"The advice mentions {', '.join(unknown)}, but the propositions are "
            f"{', '.join(propositions)}. Correct the name."
        )
    return dfa
