"""A state's transitions on all labels, as one decision diagram."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from larl.automata.graph import Edge, TransitionGraph
from larl.automata.labels import EMPTY, Label
from larl.automata.symbolic.diagrams import LEAF_LEVEL, DiagramManager, Node, Nodes


class Transition(NamedTuple):
    """The result of one step. `target` is None if the episode terminates."""

    target: str | None
    reward: float = 0.0


def create_manager(*graphs: TransitionGraph) -> DiagramManager:
    """Create a manager whose variables are the propositions of `graphs`."""
    return DiagramManager(
        [*edge.when.list_propositions() for graph in graphs for edge in graph.edges]
    )


def find_matched_edges(manager: DiagramManager, edges: Sequence[Edge]) -> set[int | None]:
    """Return the index of each edge that some label takes, and None if some label takes none."""
    return set(manager.list_values(_encode_cases(manager, edges, [*range(len(edges)), None])))


def encode_transitions(manager: DiagramManager, state: str, edges: Sequence[Edge]) -> Node:
    """Return the diagram that maps each label to the `Transition` from `state`."""
    transitions = [Transition(edge.target, edge.reward) for edge in edges]
    return _encode_cases(manager, edges, [*transitions, Transition(state)])


def _encode_cases(manager: DiagramManager, edges: Sequence[Edge], values: list[Hashable]) -> Node:
    """`values` has one item per edge, then the default."""
    node = manager.make_leaf(values.pop())
    for edge in reversed(edges):
        leaf = manager.make_leaf(values.pop())
        node = manager.if_then_else(manager.encode_guard(edge.when), leaf, node)
    return node


class SymbolicProduct:
    """The synchronous product of several graphs. Each state is encoded on first use."""

    def __init__(self, *graphs: TransitionGraph) -> None:
        self.manager = manager = create_manager(*graphs)
        self._encode_state = cache(
            lambda index, state: encode_transitions(manager, state, graphs[index].outgoing[state])
        )

    def encode_states(self, states: Sequence[str]) -> Nodes:
        """Return the transition diagram of `states[i]` in each graph i."""
        return tuple(self._encode_state(index, state) for index, state in enumerate(states))

    def iter_transitions(
        self, states: Sequence[str]
    ) -> Iterator[tuple[Label, tuple[Transition, ...]]]:
        """Yield each joint transition from `states`, with the smallest label that causes it."""
        manager = self.manager
        queue = deque([(self.encode_states(states), EMPTY)])
        seen: set[Nodes] = set()
        while queue:
            nodes, label = queue.popleft()
            if nodes in seen:
                continue
            seen.add(nodes)
            manager.charge_work(1 + len(label) // 64)
            level, lows, highs = manager.compute_cofactors(nodes)
            if level == LEAF_LEVEL:
                yield label, tuple(manager.value[node] for node in nodes)
            else:
                # 0-1 breadth-first search: a false variable does not grow the label.
                queue.appendleft((lows, label))
                queue.append((highs, label | {manager.names[level]}))
