"""Estimates of the value that remains at the end of a rollout."""

from typing import Protocol

import numpy as np

from larl.world_models.neural.graph import StateGraph
from larl.world_models.neural.kernels import estimate_distances
from larl.world_models.neural.objectives import Objective
from larl.world_models.neural.transitions import Floats


class ValueFunction(Protocol):
    objective: Objective

    def estimate_values(self, states: Floats, actions: Floats) -> Floats:
        """`values[row, automaton state]`, where `actions` led to `states`."""


class GraphValues:
    """Interpolates the values of the nearest nodes."""

    def __init__(
        self, objective: Objective, graph: StateGraph, stopping_rewards: Floats | None = None
    ) -> None:
        self.objective, self._graph = objective, graph
        self.node_values = graph.solve_values(objective, stopping_rewards)

    def estimate_values(self, states: Floats, actions: Floats) -> Floats:
        nodes, weights = self._graph.find_neighbors(states)
        return (weights[:, None] @ self.node_values[nodes])[:, 0]


class DistanceValues:
    """The best observed label's value on the automaton alone, discounted by its distance.

    Distances saturate at `max_event_steps`, which is assumed for all later labels, so reaching a
    label is always better than waiting beside it.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective, model = objective, objective.model
        masks = model.statistics.masks
        columns = np.searchsorted(objective.masks, masks)
        rewards, next_states = objective.rewards[:, columns], objective.next_states[:, columns]
        discounts = objective.discounts[:, columns] * objective.gamma**model.config.max_event_steps
        self._label_values = rewards
        for _ in range(model.config.max_sweeps):
            previous = self._label_values
            self._label_values = rewards + discounts * previous.max(axis=1)[next_states]
            if np.array_equal(previous, self._label_values):
                break
        bits = 1 << np.arange(len(model.names) + 1)
        self._has_bit = masks[:, None] & bits > 0
        self._region_offsets = np.where(model.regions.bits == bits[:, None], 0, np.inf)

    def estimate_values(self, states: Floats, actions: Floats) -> Floats:
        model, limit = self.objective.model, self.objective.model.config.max_event_steps
        distances = estimate_distances(model.regions, states, actions, model.statistics.step_sizes)
        steps = limit * distances / (distances + limit)
        by_bit = (steps + self._region_offsets[..., None]).min(axis=1, initial=limit)
        by_label = (by_bit * self._has_bit[..., None]).max(axis=1)
        by_label[0] = limit  # The empty label has no region to approach.
        discounts = self.objective.gamma**by_label
        return np.asarray((self._label_values[..., None] * discounts).max(axis=1).T)
