"""Outlines: a task's pattern and the events in its slots, which a small model can fill in.

The patterns are those of robot mission specification. An outline compiles to an LTLf formula.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from larl.advice.answers import InvalidReplyError
from larl.advice.config import QUERY_CONFIG
from larl.automata import quote_name

_MANY = QUERY_CONFIG.max_milestones
SLOTS = frozendict(
    {
        "fixed order": {"steps": (1, _MANY)},
        "any order": {"all": (2, 6), "then": (0, 1)},
        "choice": {"either": (2, 6), "then": (0, 1)},
        "avoid": {"never": (1, 3), "steps": (1, _MANY)},
        "condition": {"end": (1, 3)},
    }
)
"""By pattern, its slots with their minimum and maximum numbers of events."""


def compile_outline(outline: Mapping[str, Any]) -> str:
    """The LTLf formula of `outline`."""
    pattern = outline["task_type"]
    if not isinstance(pattern, str) or pattern not in SLOTS:
        raise InvalidReplyError(f'"task_type" must be one of: {", ".join(SLOTS)}.')
    slots = {key: _read_slot(outline, key, *sizes) for key, sizes in SLOTS[pattern].items()}
    match pattern:
        case "any order":
            return " & ".join(_compile_sequence([name, *slots["then"]]) for name in slots["all"])
        case "choice":
            return " | ".join(_compile_sequence([name, *slots["then"]]) for name in slots["either"])
        case "condition":
            return f"F({' | '.join(slots['end'])})"
        case "avoid":
            return f"{_compile_sequence(slots['steps'])} & G !({' | '.join(slots['never'])})"
    return _compile_sequence(slots["steps"])


def _read_slot(outline: Mapping[str, Any], key: str, min_size: int, max_size: int) -> list[str]:
    names = outline.get(key, [])
    is_valid = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not is_valid or not min_size <= len(names) <= max_size:
        raise InvalidReplyError(f'"{key}" must be a list of {min_size} to {max_size} names.')
    return [quote_name(name, temporal=True) for name in names]


def _compile_sequence(names: Sequence[str]) -> str:
    return "F(" + " & X F(".join(names) + ")" * len(names)
