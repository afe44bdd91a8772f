"""State minimization of DFAs and reward machines."""

from collections.abc import Hashable, Mapping

from larl.automata.graph import Edge, TransitionGraph
from larl.automata.rewards import is_same_reward
from larl.automata.symbolic.diagrams import DiagramManager
from larl.automata.symbolic.partitions import find_reachable, find_representatives
from larl.automata.symbolic.transitions import (
    Transition,
    create_manager,
    encode_transitions,
    find_matched_edges,
)


def minimize_graph(graph: TransitionGraph) -> TransitionGraph:
    """Return the minimal equivalent graph, which keeps the state names and the guards."""
    manager = create_manager(graph)
    transitions, successors = {}, {}
    for state, edges in graph.outgoing.items():
        transitions[state] = encode_transitions(manager, state, edges)
        targets = (step.target for step in manager.list_values(transitions[state]))
        successors[state] = [target for target in targets if target is not None]
    reachable = find_reachable(graph.initial, successors)
    rounded = _cluster_rewards(graph)

    def get_signature(state: str, block: Mapping[str, int]) -> Hashable:
        def abstract_transition(step: Transition) -> Hashable:
            return None if step.target is None else block[step.target], rounded[step.reward]

        return state in graph.accepting, manager.map_leaves(abstract_transition, transitions[state])

    merged = find_representatives(
        {s: successors[s] for s in graph.states if s in reachable}, get_signature
    )
    states = list(dict.fromkeys(merged.values()))
    edges = [*_prune_edges(manager, graph.outgoing[state], merged) for state in states]
    return TransitionGraph(graph.initial, edges, states, graph.accepting.intersection(states))


def _cluster_rewards(graph: TransitionGraph) -> dict[float, float]:
    """Map the rewards that differ only by rounding error to one representative."""
    rewards = sorted({0.0, *(edge.reward for edge in graph.edges)})
    rounded, last = {}, rewards[0]
    for reward in rewards:
        rounded[reward] = last = last if is_same_reward(reward, last) else reward
    return rounded


def _prune_edges(
    manager: DiagramManager, edges: list[Edge], merged: Mapping[str, str]
) -> list[Edge]:
    """Redirect one state's edges, and drop the shadowed ones and the redundant self-loops."""
    taken = find_matched_edges(manager, edges)
    edges = [
        Edge(edge.source, edge.when, merged[edge.next_state], edge.reward, edge.ends)
        for index, edge in enumerate(edges)
        if index in taken
    ]
    while edges and _is_default_loop(edges[-1]):
        edges.pop()
    active = [edge for edge in edges if not _is_default_loop(edge)]
    if len(active) < len(edges):
        state = edges[0].source
        if encode_transitions(manager, state, active) != encode_transitions(manager, state, edges):
            return edges  # A self-loop shadows part of a later edge.
    return active


def _is_default_loop(edge: Edge) -> bool:
    return edge.target == edge.source and not edge.reward
