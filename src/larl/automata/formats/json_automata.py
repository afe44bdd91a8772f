"""The JSON encoding of DFAs and reward machines.

A document with a `version` is literal: every spelling is its own state, and the only keywords are
`true` and `false`. One without is handwritten, and may have `else`, `True` and misspelled states.
"""

from collections.abc import Collection
from reprlib import repr as abbreviate
from typing import Any

from larl.automata.formats.json_text import FORMAT_VERSION, check_version
from larl.automata.formats.similar_names import find_similar_names, unify_state_names
from larl.automata.formula import Guard
from larl.automata.graph import DFA_KIND, Edge, TransitionGraph, list_endpoints
from larl.automata.parsing import parse_guard
from larl.automata.rewards import simplify_number
from larl.automata.tokens import list_keywords
from larl.errors import LarlError
from larl.events import logger

_EDGE_FIELDS = ("from", "when", "to", "reward", "ends")


def encode_graph(graph: TransitionGraph) -> dict[str, Any]:
    """`states` is included only if the edges do not imply it, or if two names are similar."""
    data: dict[str, Any] = {"kind": graph.kind, "version": FORMAT_VERSION, "initial": graph.initial}
    implied = tuple(dict.fromkeys([graph.initial, *list_endpoints(graph.edges)]))
    if implied != graph.states or find_similar_names(graph.states):
        data["states"] = list(graph.states)
    if graph.kind == DFA_KIND:
        data["accepting"] = [state for state in graph.states if state in graph.accepting]
    return data | {"edges": list(map(_encode_edge, graph.edges))}


def _encode_edge(edge: Edge) -> dict[str, Any]:
    reward = simplify_number(edge.reward) or None
    values = edge.source, str(edge.when), edge.target, reward, edge.ends or None
    return {key: v for key, v in zip(_EDGE_FIELDS, values, strict=True) if v is not None}


def decode_graph(data: object, kind: str, propositions: Collection[str]) -> TransitionGraph:
    required = ["initial", "accepting", "edges"] if kind == DFA_KIND else ["initial", "edges"]
    expected = ", ".join(f'"{key}"' for key in required)
    if not isinstance(data, dict):
        raise LarlError(f"Expected a JSON object with {expected}, not {abbreviate(data)}.")
    if data.get("kind", kind) != kind:
        raise LarlError(f'"kind" is {abbreviate(data["kind"])}, but a "{kind}" is needed here.')
    check_version(data)
    if missing := [key for key in required if key not in data]:
        raise LarlError(f'"{missing[0]}" is missing. A {kind} needs {expected}.')
    if "accepting" in data and kind != DFA_KIND:
        raise LarlError('A reward machine has no "accepting". Remove it, or read this as a DFA.')
    edges, edge_documents = [], _get_list(data, "edges")
    if "version" in data:
        guards = (edge.get("when") for edge in edge_documents if isinstance(edge, dict))
        propositions = {*list_keywords(guard) for guard in guards if isinstance(guard, str)}
    for number, edge in enumerate(edge_documents, 1):
        try:
            # A DFA edge has no optional field, so an extra field cannot be a misspelled one.
            edges.append(_decode_edge(edge, propositions, allow_extra_fields=kind == DFA_KIND))
        except LarlError as error:
            raise LarlError(f"Edge {number}: {error}") from None
    states = list(map(_decode_state, _get_list(data, "states")))
    accepting = map(_decode_state, _get_list(data, "accepting"))
    graph = TransitionGraph(_decode_state(data["initial"]), edges, states, accepting)
    if "version" not in data:
        return unify_state_names(graph, frozenset(states))
    if propositions:
        logger.warning(
            'In an automaton with "version", %s is a proposition. Put it in double quotes or, '
            'for the keyword, remove "version".',
            min(propositions),
        )
    if groups := [x for x in find_similar_names(graph.states) if not set(states).issuperset(x)]:
        logger.warning(
            'In an automaton with "version", %.80r and %.80r are two states. List both under '
            '"states", or use one spelling.',
            *groups[0][:2],
        )
    return graph


def _get_list(data: dict[str, Any], key: str) -> list[Any]:
    value = data.get(key, [])
    if not isinstance(value, list | tuple):
        raise LarlError(f'"{key}" must be a list in square brackets, not {abbreviate(value)}.')
    return list(value)


def _decode_state(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _decode_edge(data: object, propositions: Collection[str], allow_extra_fields: bool) -> Edge:
    if not isinstance(data, dict) or "from" not in data or "when" not in data:
        raise LarlError(f'Expected an object with "from", "when" and "to", not {abbreviate(data)}.')
    if not allow_extra_fields and (extra := [key for key in data if key not in _EDGE_FIELDS]):
        raise LarlError(f"{abbreviate(extra[0])} is not a field. Use {', '.join(_EDGE_FIELDS)}.")
    if data.get("to") is None and not data.get("ends"):
        raise LarlError('"to" is missing. Name the target state.')
    when = str(data["when"]).lower() if isinstance(data["when"], bool) else data["when"]
    source, target = _decode_state(data["from"]), _decode_state(data.get("to"))
    guard = when if isinstance(when, Guard) else parse_guard(when, propositions)
    return Edge(source, guard, target, data.get("reward", 0.0), data.get("ends", False))
