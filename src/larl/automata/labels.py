"""Labels (the sets of propositions true on one step) and the syntax of proposition names."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from reprlib import repr as abbreviate

from larl.automata.memo import Memo
from larl.errors import LarlError, check_limit
from larl.limits import MAX_PROPOSITIONS

type Label = frozenset[str]

EMPTY: Label = frozenset()
TEMPORAL_OPERATORS = frozenset({"X", "WX", "F", "G", "U", "R"})
# Operators, and the names that could be read as operators followed by an operand.
_LTLF_WORD = re.compile(r"[UR]|(?i:last)|(?:WX|[FGX])+(?:[a-z]\w*)?")
# Iterating over these yields characters or keys, which would be misread as names.
_NOT_NAMES = (str, bytes, Mapping)
_COLLECTIONS = frozenset({frozenset, set, list, tuple})


def normalize_name(text: str) -> str:
    """Return `text` as a plain, NFC-normalized `str`. Raise TypeError if it is no string."""
    return sys.intern(unicodedata.normalize("NFC", str.__str__(text)))


def normalize_label(names: Iterable[str]) -> Label:
    """Return the interned label in which exactly `names` are true."""
    if type(names) not in _COLLECTIONS and isinstance(names, _NOT_NAMES):
        raise _make_label_error(names)
    try:
        return _interned_labels[frozenset(names)]
    except TypeError:
        raise _make_label_error(names) from None


def normalize_labels(steps: Iterable[Iterable[str]]) -> list[Label]:
    """Apply `normalize_label` to each step, without a Python call per step."""
    if type(steps) is not list:
        if isinstance(steps, _NOT_NAMES) or not isinstance(steps, Iterable):
            raise LarlError(
                f"Labels are a list with one set of names per step, such as "
                f"[{{'coffee'}}, set()], not {abbreviate(steps)}."
            )
        steps = list(steps)
    if _COLLECTIONS.issuperset(map(type, steps)):
        try:
            return [_interned_labels[frozenset(names)] if names else EMPTY for names in steps]
        except TypeError:
            pass  # The slow path reports the invalid step.
    return [normalize_label(names) for names in steps]


def _validate_label(label: Label) -> Label:
    if {str}.issuperset(map(type, label)) and all(map(str.isascii, label)):
        return label
    if not all(isinstance(name, str) for name in label):
        raise _make_label_error(set(label))
    return frozenset(map(normalize_name, label))


# Interning validates each label once, and makes a step of a trace cost one pointer.
_interned_labels = Memo(_validate_label)


def _make_label_error(value: object) -> LarlError:
    return LarlError(
        f"A label is the set or list of the names true on one step, such as ['coffee'] or [], "
        f"not {abbreviate(value)}."
    )


def check_proposition_count(count: int) -> None:
    remedy = "Name kinds of events, without times or positions."
    check_limit(count, MAX_PROPOSITIONS, "The input", "distinct propositions", remedy)


def is_plain_name(name: str) -> bool:
    """Return whether `name` is letters, digits and underscores, in any script."""
    # Marks count as letters: Devanagari and Thai cannot be written without them.
    return bool(name) and all(c == "_" or unicodedata.category(c)[0] in "LMN" for c in name)


@lru_cache(maxsize=1 << 12)
def quote_name(name: str, temporal: bool = False) -> str:
    """Quote `name` where a guard, or with `temporal` an LTLf formula, requires it."""
    reserved = name.lower() in ("true", "false", "else") or (
        temporal and _LTLF_WORD.fullmatch(name)
    )
    if is_plain_name(name) and not reserved:
        return name
    quoted = json.dumps(name, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)


def format_label(label: Iterable[str]) -> str:
    """Format a label as `{J, g}`."""
    return "{" + ", ".join(map(quote_name, sorted(label))) + "}"


def format_labels(labels: Iterable[Iterable[str]], limit: int = 40) -> str:
    """Format steps as `{coffee} {}x12 {office}`, eliding the middle beyond `limit` items."""
    items = []
    for label, run in groupby(map(frozenset, labels)):
        count = sum(1 for _ in run)
        if count > (3 if label else 1):
            items.append(f"{format_label(label)}x{count}")
        else:
            items += [format_label(label)] * count
    if len(items) > limit:
        items[limit // 2 : len(items) - limit // 2] = ["..."]
    return " ".join(items) or "(no steps)"
