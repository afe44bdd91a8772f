"""Q-learning without a reward machine: the baselines for a learned machine."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from larl.agents.policy import TabularPolicy
from larl.agents.qrm.agent import QrmAgent
from larl.automata import ZERO_MACHINE, Dfa, Edge, Label, RewardMachine, quote_name


class ObservationAgent(QrmAgent):
    """Q-learning on the observation alone, which is QRM with a one-state, zero-reward machine."""

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        super().set_hypothesis(ZERO_MACHINE, ())


class EventsAgent(ObservationAgent):
    """Q-learning on the observation and the set of propositions seen so far in the episode."""

    @cached_property
    def _tracker(self) -> _EventSetTracker:
        return _EventSetTracker(self._dataset.alphabet)

    def begin_episode(self, state: int) -> int:
        self._tracker.set_index = 0
        return super().begin_episode(self._tracker.encode_state(state))

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int:
        if symbol:
            self._tracker.observe_symbol(symbol)
        return super().observe_step(self._tracker.encode_state(state), 0, reward, terminated, last)

    def get_policy(self) -> TabularPolicy:
        dataset, pairs = self._dataset, self._tracker.product_states
        machine = self._tracker.get_machine()
        actions = np.zeros((len(machine), len(dataset.observations) + 1), np.int32)
        if pairs:
            set_indices, states = np.array(list(pairs)).T
            actions[set_indices, states] = self._q_table.get_greedy_actions(len(pairs))[0]
        order = [int(state) for state in machine.states]
        return TabularPolicy([machine], actions[order], dataset.index, dataset.actions)


class _EventSetTracker:
    """Indexes the sets of propositions on demand, since the power set is too large."""

    def __init__(self, alphabet: Sequence[Label]) -> None:
        self.set_index = 0
        self.product_states: dict[tuple[int, int], int] = {}
        self._alphabet = alphabet
        self._sets: list[Label] = [frozenset()]
        self._set_indices = {self._sets[0]: 0}
        self._transitions: dict[tuple[int, int], int] = {}
        self._edges: list[Edge] = []
        self._machine = RewardMachine("0", ())

    def observe_symbol(self, symbol: int) -> None:
        key = self.set_index, symbol
        if key not in self._transitions:
            self._transitions[key] = self._add_edge(self.set_index, self._alphabet[symbol])
        self.set_index = self._transitions[key]

    def encode_state(self, state: int) -> int:
        """The index of the pair of the current set and `state`."""
        return self.product_states.setdefault((self.set_index, state), len(self.product_states))

    def get_machine(self) -> RewardMachine:
        """A machine whose state names are the set indices."""
        if len(self._machine.edges) < len(self._edges):
            # The first matching edge applies, so those that add the most propositions go first.
            edges = sorted(self._edges, key=lambda edge: -len(self._sets[int(edge.next_state)]))
            self._machine = RewardMachine("0", edges)
        return self._machine

    def _add_edge(self, source: int, label: Label) -> int:
        union = self._sets[source] | label
        target = self._set_indices.setdefault(union, len(self._sets))
        if target == len(self._sets):
            self._sets.append(union)
        if target != source:
            guard = " & ".join(map(quote_name, sorted(label - self._sets[source])))
            self._edges.append(Edge(str(source), guard, str(target)))
        return target
