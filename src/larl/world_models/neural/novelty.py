"""Where to explore: the edges that leave the visited states, or on which the members disagree."""

import numpy as np
from scipy.spatial import KDTree

from larl.world_models.neural.graph import StateGraph
from larl.world_models.neural.transitions import TERMINATION, Floats


class NoveltyMap:
    """`rewards[node]` is the novelty of the node's best edge.

    That is the distance from its predicted end to the nearest visited state, plus the ensemble's
    disagreement about that end.
    """

    def __init__(self, graph: StateGraph, states: Floats) -> None:
        self._graph, self._visit_count, scale = graph, len(states), graph.model.statistics.scale
        ends = graph.edges.states[-1] / scale
        gaps = KDTree(states / scale).query(ends)[0]
        survival = 1 - (graph.edges.masks & TERMINATION).any(axis=0).mean(axis=1)
        novelty = ((gaps + graph.disagreement) * survival).reshape(-1, graph.degree)
        self._edges = edges = novelty.argmax(axis=1) + graph.degree * np.arange(len(novelty))
        self._ends, self._gaps, self._weights = ends[edges], gaps[edges], survival[edges]
        self._disagreement = graph.disagreement[edges]

    @property
    def rewards(self) -> Floats:
        return np.asarray((self._gaps + self._disagreement) * self._weights)

    def update_visits(self, states: Floats) -> None:
        """`states` holds all visited states, and extends that of the previous call."""
        if len(new_states := states[self._visit_count :]):
            tree = KDTree(new_states / self._graph.model.statistics.scale)
            self._gaps = np.minimum(self._gaps, tree.query(self._ends)[0])
            self._visit_count = len(states)

    def take_edge(self, node: int) -> Floats:
        """The action of the node's best edge, which counts as tested from now on."""
        self._weights[node] = 0
        return np.asarray(self._graph.edges.actions[0, self._edges[node]])
