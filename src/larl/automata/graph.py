"""The data of an automaton: named states and ordered, guarded edges.

The symbolic algorithms and the file formats depend on this module only. `Automaton` is built on
them, and offers them as methods.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from reprlib import repr as abbreviate
from typing import ClassVar

from larl.automata.formula import ELSE, TRUE, Guard
from larl.automata.labels import Label, check_proposition_count
from larl.automata.parsing import parse_guard
from larl.automata.rewards import normalize_reward
from larl.errors import LarlError, check_limit
from larl.limits import MAX_STATES

DFA_KIND = "dfa"
MACHINE_KIND = "reward_machine"


@dataclass(frozen=True, slots=True, init=False)
class Edge:
    """A transition from `source` on labels that satisfy `when`. With `ends`, it has no target."""

    source: str
    when: Guard
    target: str | None
    reward: float
    ends: bool

    def __init__(
        self,
        source: str,
        when: Guard | str,
        target: str | None = None,
        reward: float = 0.0,
        ends: bool = False,
    ) -> None:
        if ends not in (True, False):
            raise LarlError(f"An edge's 'ends' is true or false, not {abbreviate(ends)}.")
        if target is None and not ends:
            raise LarlError(
                f"An edge from {abbreviate(source)} has no target. Name its target state, "
                "or set 'ends' if it terminates the episode."
            )
        object.__setattr__(self, "source", _validate_state(source))
        object.__setattr__(self, "when", when if isinstance(when, Guard) else parse_guard(when))
        object.__setattr__(self, "target", None if ends else _validate_state(target))
        object.__setattr__(self, "reward", normalize_reward(reward))
        object.__setattr__(self, "ends", bool(ends))

    @property
    def next_state(self) -> str:
        """The state after the edge, which is `source` if the edge terminates."""
        return self.source if self.target is None else self.target


@dataclass(frozen=True, init=False, repr=False)
class TransitionGraph:
    """The first matching edge is taken. The default is a self-loop with reward 0."""

    kind: ClassVar[str]
    initial: str
    edges: tuple[Edge, ...]
    states: tuple[str, ...]
    accepting: frozenset[str]

    def __init__(
        self,
        initial: str,
        edges: Iterable[Edge],
        states: Iterable[str] = (),
        accepting: Iterable[str] = (),
    ) -> None:
        """`states` fixes the state order; the default is the order of first occurrence."""
        edges, accepting = tuple(edges), frozenset(map(_validate_state, accepting))
        for edge in edges:
            if not isinstance(edge, Edge):
                raise LarlError(f"Expected an Edge(source, when, target), not {abbreviate(edge)}.")
        edges = _order_fallback_edges(edges)
        declared = map(_validate_state, (initial, *states))
        ordered = tuple(dict.fromkeys([*declared, *list_endpoints(edges), *sorted(accepting)]))
        check_state_count(len(ordered))
        vars(self).update(initial=ordered[0], edges=edges, states=ordered, accepting=accepting)
        check_proposition_count(len(self.names))

    def __len__(self) -> int:
        return len(self.states)

    @cached_property
    def names(self) -> frozenset[str]:
        """The propositions that occur in the guards."""
        return frozenset(name for edge in self.edges for name in edge.when.list_propositions())

    @cached_property
    def outgoing(self) -> dict[str, list[Edge]]:
        """Each state's edges, in priority order."""
        outgoing: dict[str, list[Edge]] = {state: [] for state in self.states}
        for edge in self.edges:
            outgoing[edge.source].append(edge)
        return outgoing

    def find_edge(self, state: str, label: Label) -> Edge | None:
        """Return the first edge from `state` whose guard holds on `label`."""
        if state not in self.outgoing:
            raise LarlError(
                f"There is no state {abbreviate(state)}. Use one of {abbreviate(self.states)}."
            )
        for edge in self.outgoing[state]:
            if edge.when.holds(label):
                return edge
        return None


def list_endpoints(edges: Iterable[Edge]) -> list[str]:
    """List the source and the next state of each edge, with duplicates."""
    return [*(edge.source, edge.next_state) for edge in edges]


def _order_fallback_edges(edges: tuple[Edge, ...]) -> tuple[Edge, ...]:
    """Move each `else` edge after the other edges of its state, with the guard `true`."""
    fallbacks: dict[str, Edge] = {}
    for edge in edges:
        if edge.when is ELSE:
            if edge.source in fallbacks:
                raise LarlError(f"State {abbreviate(edge.source)} has two else edges. Remove one.")
            fallbacks[edge.source] = replace(edge, when=TRUE)
    if not fallbacks:
        return edges
    ordered = []
    for edge in reversed(edges):
        if edge.source in fallbacks:
            ordered.append(fallbacks.pop(edge.source))
        if edge.when is not ELSE:
            ordered.append(edge)
    return tuple(reversed(ordered))


def check_state_count(count: int) -> None:
    check_limit(count, MAX_STATES, "The automaton", "states", "Split the task into smaller ones.")


def _validate_state(name: object) -> str:
    if not isinstance(name, str):
        raise LarlError(f"A state name is a string, such as 'start', not {abbreviate(name)}.")
    return str(name)
