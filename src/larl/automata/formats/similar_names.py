"""State and proposition names that differ only by case, spacing or Unicode form."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from larl.automata.graph import TransitionGraph, list_endpoints
from larl.automata.labels import EMPTY, Label
from larl.errors import LarlError
from larl.events import logger


def _normalize_spacing(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _normalize_case(name: str) -> str:
    return re.sub("[ _]", "", _normalize_spacing(name).casefold()).rstrip(".")


def find_similar_names(
    names: Iterable[str], normalize: Callable[[str], str] = _normalize_case
) -> list[list[str]]:
    """Return each group of two or more `names` with the same normal form."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(normalize(name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def warn_of_similar_propositions(alphabet: Iterable[Label]) -> None:
    """Unlike states, they cannot be merged: no structure shows that they mean the same."""
    # Single letters, such as the cells of a map, often differ only by case.
    names = sorted(name for name in EMPTY.union(*alphabet) if len(name) > 1)
    if groups := find_similar_names(names):
        logger.warning(
            "%.80r and %.80r are read as different propositions. Check their spelling.",
            *groups[0][:2],
        )


def unify_state_names(graph: TransitionGraph, declared: Collection[str]) -> TransitionGraph:
    """Merge the spellings of each state. The `declared` names are distinct states."""
    graph = _merge_states(graph, find_similar_names(graph.states, _normalize_spacing), declared)
    targets = {graph.initial, *(edge.target for edge in graph.edges if edge.target != edge.source)}
    misspelled = []
    for group in find_similar_names(graph.states):
        # With one reachable spelling, the others have no meaning as separate states.
        if sum(name in targets for name in group) <= 1:
            misspelled.append(group)
        elif not all(
            name in declared
            or (name in targets and (graph.outgoing[name] or name in graph.accepting))
            for name in group
        ):
            raise LarlError(
                f"{group[0]!r:.80} and {group[1]!r:.80} could be one state or two. "
                'Use one spelling, or list both under "states".'
            )
    return _merge_states(graph, misspelled, declared)


def _merge_states(
    graph: TransitionGraph, groups: list[list[str]], declared: Collection[str]
) -> TransitionGraph:
    if not groups:
        return graph
    counts = Counter([graph.initial, *graph.accepting, *list_endpoints(graph.edges)])
    names = {state: state for state in graph.states}
    for group in groups:
        canonical = max(group, key=lambda n: (n in declared, n == _normalize_spacing(n), counts[n]))
        names |= {name: canonical for name in group if name not in declared}
    edges = [
        replace(edge, source=names[edge.source], target=names[edge.next_state])
        for edge in graph.edges
    ]
    accepting = [names[state] for state in graph.accepting]
    return TransitionGraph(names[graph.initial], edges, names.values(), accepting)
