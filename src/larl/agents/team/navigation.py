"""Shortest paths in one agent's model."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from larl.automata import EMPTY, Label
from larl.world_models.team import Condition, LocalWorldModel
from larl.world_models.team.local_model import LocalEdge


class Route(NamedTuple):
    """An action index for each state. With -1 the agent acts randomly."""

    waiting: list[int]
    """Approaches the target and stops one step before it."""
    enabled: list[int]


class Navigator:
    """Caches paths, so a new one is needed to see changes of the model."""

    def __init__(self, model: LocalWorldModel, avoidance_cost: int) -> None:
        self.model, self._avoidance_cost = model, avoidance_cost
        self._state_count = model.state_count
        self._paths: dict[object, tuple[dict[int, float], dict[int, LocalEdge]]] = {}

    @cached_property
    def barrier_names(self) -> Label:
        return EMPTY.union(*(edge.barrier for x in self._incoming.values() for _, edge in x))

    @cached_property
    def hold_actions(self) -> list[int]:
        return [self.model.find_hold_action(state) for state in range(self._state_count)]

    @cached_property
    def _incoming(self) -> dict[int, list[tuple[int, LocalEdge]]]:
        incoming = defaultdict(list)
        for state in range(self._state_count):
            for edge in self.model.get_edges(state):
                incoming[edge.target].append((state, edge))
        return dict(incoming)

    def get_distance(self, state: int, targets: frozenset[int], history: Label) -> float:
        return self._find_paths(targets, history, frozenset())[0].get(state, math.inf)

    def build_route(
        self, condition: Condition, history: Label, avoided: frozenset[int], is_joint: bool
    ) -> Route:
        """An agent that meets a barrier of `history` repeats its action until that opens."""
        targets, holds = condition.states, self.hold_actions
        waiting, enabled = [-1] * len(holds), [-1] * len(holds)
        for state, edge in self._find_paths(targets, history, avoided)[1].items():
            enabled[state] = edge.action
            waiting[state] = holds[state] if edge.target in targets else edge.action
        for state in targets:
            edges = self.model.get_edges(state)
            waiting[state] = holds[state]
            if is_joint and (condition.action < 0 or condition.action in (x.action for x in edges)):
                enabled[state] = holds[state]
            elif condition.action < 0:
                # The proposition holds only on arrival, so the agent leaves and returns.
                enabled[state] = next((x.action for x in edges if not x.barrier), -1)
            else:
                enabled[state] = condition.action
        return Route(waiting, enabled)

    def _find_paths(
        self, targets: frozenset[int], history: Label, avoided: frozenset[int]
    ) -> tuple[dict[int, float], dict[int, LocalEdge]]:
        """Dijkstra's algorithm, backward from `targets`."""
        key = targets, history & self.barrier_names, avoided
        if key not in self._paths:
            distances: dict[int, float] = dict.fromkeys(targets, 0)
            edges: dict[int, LocalEdge] = {}
            queue = [(0, state) for state in sorted(targets)]
            while queue:
                distance, state = heapq.heappop(queue)
                distance += 1 + self._avoidance_cost * (state in avoided and state not in targets)
                for source, edge in self._incoming.get(state, ()):
                    if distance < distances.get(source, math.inf) and edge.barrier <= history:
                        distances[source], edges[source] = distance, edge
                        heapq.heappush(queue, (distance, source))
            self._paths[key] = distances, edges
        return self._paths[key]


def find_nearest_action(
    model: LocalWorldModel, start: int, history: Label, select_action: Callable[[int], int | None]
) -> int | None:
    """The first action toward the nearest state for which `select_action` gives one."""
    first_actions: dict[int, int | None] = {start: None}
    queue = deque([start])
    while queue:
        state = queue.popleft()
        first = first_actions[state]
        if (action := select_action(state)) is not None:
            return action if first is None else first
        for edge in model.get_edges(state):
            is_new = edge.target not in first_actions and edge.target not in model.exits
            if is_new and edge.barrier <= history:
                first_actions[edge.target] = edge.action if first is None else first
                queue.append(edge.target)
    return None
