"""JSON schemas for the short replies, which servers and local decoding can enforce."""

from collections.abc import Collection, Mapping

from larl.advice.config import QUERY_CONFIG
from larl.advice.outlines import SLOTS
from larl.llm import Schema


def make_milestones_schema(names: Collection[str]) -> Schema:
    return _make_object({"milestones": _make_array(names, QUERY_CONFIG.max_milestones)})


def make_outline_schema(names: Collection[str]) -> Schema:
    options = []
    for pattern, slots in SLOTS.items():
        arrays = {key: _make_array(names, high, low) for key, (low, high) in slots.items()}
        quote = {"type": "string", "maxLength": QUERY_CONFIG.max_quote_characters}
        options.append(_make_object({"quote": quote, "task_type": _make_enum([pattern]), **arrays}))
    return {"anyOf": options}


def make_clauses_schema(clauses: Mapping[str, list[str]], names: Collection[str]) -> Schema:
    """A clause that mentions propositions is restricted to those; any other to one, or null."""
    properties = {}
    for clause, mentioned in clauses.items():
        if len(mentioned) > 1:
            properties[clause] = _make_array(mentioned, len(mentioned))
        elif mentioned:
            properties[clause] = _make_enum(mentioned)
        else:
            properties[clause] = {"anyOf": [_make_enum(names), {"type": "null"}]}
    return _make_object({"clauses": _make_object(properties)})


def make_labels_schema(names: Collection[str]) -> Schema:
    expression = {"type": "string", "minLength": 1}
    any_names = {"type": "object", "additionalProperties": expression}
    return _make_object(
        {"labels": _make_object(dict.fromkeys(names, expression)) if names else any_names}
    )


def make_grounding_schema(invented: Collection[str], names: Collection[str]) -> Schema:
    return _make_object({"names": _make_object(dict.fromkeys(invented, _make_enum(names)))})


def _make_enum(names: Collection[str]) -> Schema:
    return {"type": "string", "enum": list(names)} if names else {"type": "string"}


def _make_array(names: Collection[str], max_items: int, min_items: int = 1) -> Schema:
    return {
        "type": "array",
        "items": _make_enum(names),
        "minItems": min_items,
        "maxItems": max_items,
    }


def _make_object(properties: dict[str, Schema]) -> Schema:
    # OpenAI's strict mode requires every property and forbids additional ones.
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
