"""Reward machines: automata whose edges output a reward and may terminate the episode."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from larl.automata.automaton import Automaton
from larl.automata.dfa import Dfa
from larl.automata.formats.text_machines import Dialect, format_machine
from larl.automata.formula import TRUE
from larl.automata.graph import MACHINE_KIND, Edge, TransitionGraph
from larl.automata.guard_learning import learn_edges
from larl.automata.labels import Label, normalize_label, normalize_labels
from larl.automata.tables import MachineTable, tabulate_graph


class RewardMachine(Automaton):
    """Maps each label to a reward that depends on the preceding labels."""

    kind = MACHINE_KIND

    def __init__(self, initial: str, edges: Iterable[Edge], states: Iterable[str] = ()) -> None:
        super().__init__(initial, edges, states)

    @classmethod
    def from_graph(cls, graph: TransitionGraph) -> Self:
        return cls(graph.initial, graph.edges, graph.states)

    @classmethod
    def from_table(
        cls, table: MachineTable, alphabet: Sequence[Label], known: NDArray[np.bool_] | None = None
    ) -> RewardMachine:
        """Return a machine with short guards that agrees with `table` on every `known` cell.

        Row i becomes `states[i]`. An unknown cell is a self-loop with reward 0, unless a guard
        generalizes over it.
        """
        states = [f"u{row}" for row in range(len(table.next))]
        if known is None:
            known = np.ones(table.next.shape, np.bool_)
        return cls(states[0], learn_edges(table, alphabet, known, states), states)

    @classmethod
    def from_dfa(cls, dfa: Dfa, reward: float = 1.0, ends: bool = True) -> RewardMachine:
        """Output `reward` on entering an accepting state, and terminate there if `ends`.

        The initial state counts as rejecting, so a DFA that accepts the empty sequence is rewarded
        on the first step that it also accepts.
        """
        start = dfa.initial
        while dfa.initial in dfa.accepting and start in dfa.outgoing:
            start += "'"
        start_edges = [*dfa.outgoing[dfa.initial], Edge(start, TRUE, dfa.initial)]
        states, seen, edges = [start], {start}, []
        for state in states:
            for edge in dfa.outgoing.get(state, start_edges):
                target = edge.next_state
                rewarded = target in dfa.accepting and state not in dfa.accepting
                outputs = (reward, ends) if rewarded else (0.0, False)
                edges.append(Edge(state, edge.when, target, *outputs))
                if edges[-1].next_state not in seen:
                    seen.add(target)
                    states.append(target)
        return cls(start, edges, states)

    def to_text(self, dialect: Dialect = "icarte") -> str:
        """Return the machine in the text format, in the dialect "icarte" or "advisorl"."""
        return format_machine(self, dialect)

    def step(self, state: str, label: Iterable[str]) -> tuple[str, float, bool]:
        """Return the next state, the reward, and whether the episode terminates."""
        edge = self.find_edge(state, normalize_label(label))
        return (edge.next_state, edge.reward, edge.ends) if edge else (state, 0.0, False)

    def rewards(self, labels: Iterable[Iterable[str]]) -> list[float]:
        """Return one reward per label; 0 after termination."""
        steps, get_transition = normalize_labels(labels), cache(self.step)
        state, rewards = self.initial, [0.0] * len(steps)
        for index, label in enumerate(steps):
            state, rewards[index], terminated = get_transition(state, label)
            if terminated:
                break
        return rewards

    def table(self, alphabet: Sequence[Label]) -> MachineTable:
        """Return the machine as arrays: row i is `states[i]`, column j is `alphabet[j]`."""
        return tabulate_graph(self, alphabet)


ZERO_MACHINE = RewardMachine("start", ())
"""The machine with reward 0 and no termination: the initial hypothesis."""


def tabulate_product(
    machines: Sequence[RewardMachine], alphabet: Sequence[Label]
) -> NDArray[np.int32]:
    """Return the transition table of the machines' synchronous product."""
    rows = np.zeros((1, len(alphabet)), np.int32)
    for machine in machines:
        targets = machine.table(alphabet).next
        rows = (rows[:, None] * len(targets) + targets).reshape(-1, len(alphabet))
    return rows.astype(np.int32)
