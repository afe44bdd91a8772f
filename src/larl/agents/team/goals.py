"""The team's goal as a conjunction of DFAs, which is never multiplied out."""

import math
from collections.abc import Callable, Collection, Iterable
from itertools import islice, product

from larl.automata import EMPTY, Dfa, Edge, Guard, Label, RewardMachine


class Factor:
    """One DFA of a conjunction, with its transitions cached."""

    def __init__(self, dfa: Dfa) -> None:
        self.dfa, self.names = dfa, dfa.names
        self._transitions: dict[tuple[str, Label], str] = {}

    def get_next_state(self, state: str, label: Label) -> str:
        key = state, label & self.names
        if key not in self._transitions:
            self._transitions[key] = self.dfa.step(*key)
        return self._transitions[key]

    def compute_distances(self, labels: Iterable[Label]) -> dict[str, float]:
        """From each state, the fewest of `labels` that lead to acceptance."""
        relevant = {label & self.names for label in labels}
        distances = dict.fromkeys(self.dfa.states, math.inf)
        layer, distance = set(self.dfa.accepting), 0
        while layer:
            distances |= dict.fromkeys(layer, distance)
            distance += 1
            layer = {
                state
                for state in self.dfa.states
                if distances[state] == math.inf
                and any(self.get_next_state(state, label) in layer for label in relevant)
            }
        return distances

    def are_independent(self, first: Label, second: Label) -> bool:
        """Whether both orders of the labels, and their union, have the same effect."""
        step = self.get_next_state
        return all(
            step(step(x, first), second) == step(step(x, second), first) == step(x, first | second)
            for x in self.dfa.states
        )

    def list_conjunctions(self, limit: int) -> set[Label]:
        """The sets of propositions that some guard requires on one step."""
        return {*_list_positive_terms(edge.when, limit) for edge in self.dfa.edges}


def extract_goal(machine: RewardMachine, is_goal: Callable[[float, bool], bool]) -> Dfa | None:
    """Accepts on the goal edges with the highest reward, preferring those that terminate."""
    outputs = [
        (edge.ends, edge.reward) for edge in machine.edges if is_goal(edge.reward, edge.ends)
    ]
    if not outputs:
        return None
    names = {state: f"q{index}" for index, state in enumerate(machine.states)}

    def get_target(edge: Edge) -> str:
        if (edge.ends, edge.reward) == max(outputs):
            return "done"
        return "failed" if edge.ends else names[edge.next_state]

    edges = [Edge(names[edge.source], edge.when, get_target(edge)) for edge in machine.edges]
    return Dfa(names[machine.initial], ["done"], edges)


def _list_positive_terms(guard: Guard, limit: int) -> Collection[Label]:
    """The positive literals of each term of the guard's disjunctive normal form."""
    if guard.operator == "name":
        return [frozenset({guard.name})]
    if guard.operator not in ("&", "|"):
        return [EMPTY]
    operands = [_list_positive_terms(operand, limit) for operand in guard.operands]
    if guard.operator == "|":
        return [*terms for terms in operands][:limit]
    return [EMPTY.union(*terms) for terms in islice(product(*operands), limit)]
