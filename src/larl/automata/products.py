"""Synchronous products of DFAs."""

from collections.abc import Callable, Iterable

from larl.automata.dfa import Dfa
from larl.automata.symbolic.construction import build_minimal_dfa
from larl.automata.symbolic.diagrams import Node
from larl.automata.symbolic.transitions import SymbolicProduct


def intersection(*dfas: Dfa) -> Dfa:
    """Return the minimal DFA that accepts what all of `dfas` accept."""
    return _build_product(dfas, all) if dfas else Dfa.milestones()


def union(*dfas: Dfa) -> Dfa:
    """Return the minimal DFA that accepts what any of `dfas` accepts."""
    return _build_product(dfas, any) if dfas else Dfa("start", (), ())


def _build_product(dfas: tuple[Dfa, ...], aggregate: Callable[[Iterable[bool]], bool]) -> Dfa:
    product = SymbolicProduct(*dfas)

    def encode_successors(states: tuple[str, ...]) -> Node:
        roots = product.encode_states(states)
        return product.manager.apply_function(lambda *steps: tuple(s.target for s in steps), *roots)

    def is_accepting(states: tuple[str, ...]) -> bool:
        return aggregate(state in dfa.accepting for dfa, state in zip(dfas, states, strict=True))

    initial = tuple(dfa.initial for dfa in dfas)
    return Dfa.from_graph(
        build_minimal_dfa(product.manager, initial, encode_successors, is_accepting)
    )
