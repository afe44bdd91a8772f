"""Deterministic finite automata over labels: the representation of advice."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from reprlib import repr as abbreviate
from typing import Self

import numpy as np

from larl.automata.automaton import Automaton
from larl.automata.formula import Guard
from larl.automata.graph import DFA_KIND, Edge, TransitionGraph
from larl.automata.labels import Label, normalize_label, normalize_labels
from larl.automata.symbolic.ltlf import translate_ltlf
from larl.automata.tables import DfaTable, tabulate_graph
from larl.errors import LarlError


class Dfa(Automaton):
    """Accepts the label sequences that lead to an accepting state."""

    kind = DFA_KIND

    def __init__(
        self,
        initial: str,
        accepting: Iterable[str],
        edges: Iterable[Edge],
        states: Iterable[str] = (),
    ) -> None:
        if isinstance(accepting, str) or not isinstance(accepting, Iterable):
            raise LarlError(
                f"'accepting' is a list of states, such as ['done'], not {abbreviate(accepting)}."
            )
        super().__init__(initial, edges, states, accepting)
        if any(edge.reward or edge.ends for edge in self.edges):
            raise LarlError(
                "A DFA's edges have no 'reward' or 'ends'. Remove them, or use a reward machine."
            )

    @classmethod
    def from_graph(cls, graph: TransitionGraph) -> Self:
        return cls(graph.initial, graph.accepting, graph.edges, graph.states)

    @classmethod
    def milestones(cls, *guards: Guard | str) -> Dfa:
        """Accept permanently once the guards have held in order, one per step."""
        states = ["start", *(f"q{count}" for count in range(1, len(guards))), "done"]
        edges = [Edge(states[i], guard, states[i + 1]) for i, guard in enumerate(guards)]
        return cls("start", ["done" if guards else "start"], edges)

    @classmethod
    def from_ltlf(cls, text: str, propositions: Collection[str] = ()) -> Dfa:
        """Return the minimal DFA of a formula such as `F(coffee & F office) & G !plant`.

        The known `propositions` resolve ambiguous spellings, such as `Fb` and `last`.
        """
        return cls.from_graph(translate_ltlf(text, propositions))

    def step(self, state: str, label: Iterable[str]) -> str:
        """Return the state after reading `label` in `state`."""
        edge = self.find_edge(state, normalize_label(label))
        return edge.next_state if edge else state

    def accepts(self, labels: Iterable[Iterable[str]]) -> bool:
        """Return whether the whole sequence is accepted."""
        state, get_next_state = self.initial, cache(self.step)
        for label in normalize_labels(labels):
            state = get_next_state(state, label)
        return state in self.accepting

    def renamed(self, names: Mapping[str, str]) -> Dfa:
        """Return the DFA with each proposition in `names` replaced by its value there."""
        edges = [Edge(e.source, e.when.rename_propositions(names), e.target) for e in self.edges]
        return Dfa(self.initial, self.accepting, edges, self.states)

    def table(self, alphabet: Sequence[Label]) -> DfaTable:
        """Return the DFA as arrays: row i is `states[i]`, column j is `alphabet[j]`."""
        accepting = np.array([state in self.accepting for state in self.states])
        return DfaTable(tabulate_graph(self, alphabet).next, accepting)
