"""A finite abstraction of the model, on which values have no horizon (fitted value iteration)."""

import itertools
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from larl.world_models.neural.kernels import run_value_iteration
from larl.world_models.neural.model import NeuralModel
from larl.world_models.neural.objectives import Objective
from larl.world_models.neural.transitions import Floats, Integers


class StateGraph:
    """An edge repeats one action from a node, and ends at the nodes nearest to its prediction."""

    def __init__(self, model: NeuralModel) -> None:
        self.model, nodes, config = model, model.statistics.nodes, model.config
        self._tree = KDTree(nodes / model.statistics.scale, config.leaf_size)
        actions = _sample_edge_actions(model)
        self.degree = actions.shape[1]
        self._sources = nodes.repeat(self.degree, axis=0)
        paths = np.tile(actions.reshape(-1, model.action_size), (config.stride, 1, 1))
        self.edges = model.simulate_paths(None, self._sources, paths, config.graph_particle_count)
        self._neighbors, self._weights = self.find_neighbors(self.edges.states[-1])

    def find_neighbors(self, states: Floats) -> tuple[Integers, Floats]:
        """The nearest nodes and their inverse-distance weights."""
        ranks = range(1, min(self.model.config.neighbor_count, self._tree.n) + 1)
        distances, nodes = self._tree.query(states / self.model.statistics.scale, ranks)
        weights = 1 / (distances + 1e-9)
        weights /= weights.sum(axis=-1, keepdims=True)
        return nodes, weights.astype(np.float32)

    @cached_property
    def disagreement(self) -> Floats:
        """For each edge, the standard deviation of the members' predictions, as a distance."""
        dynamics = self.model.dynamics
        predictions = [self.edges.states[-1]] + [
            dynamics.predict_paths(self._sources, self.edges.actions, member)[-1, :, :-1]
            for member in range(1, len(dynamics.input_weight))
        ]
        deviations = np.std(predictions, axis=0) / self.model.statistics.scale
        return np.asarray(np.linalg.norm(deviations, axis=1))

    def solve_values(self, objective: Objective, stopping_rewards: Floats | None = None) -> Floats:
        """`values[node, automaton state]`, if a path may also stop at a node for its reward."""
        config, node_count = self.model.config, self._tree.n
        results = [objective.score_rollouts(self.edges, x) for x in range(objective.state_count)]
        returns, states, discounts = map(np.concatenate, zip(*results, strict=True))
        floor = np.full(node_count, -1e30) if stopping_rewards is None else stopping_rewards
        values = np.zeros((node_count, objective.state_count), np.float32)
        run_value_iteration(
            values, returns.mean(axis=2), states, discounts / discounts.shape[2], self._neighbors,
            self._weights, floor.astype(np.float32), config.value_tolerance, config.max_sweeps,
        )  # fmt: skip
        return values


def _sample_edge_actions(model: NeuralModel) -> Floats:
    """`actions[node, edge]`: all discrete actions or all of {-1, 0, 1}^n, or else a sample."""
    size, degree = model.action_size, model.config.max_edges_per_node
    node_count, rng = len(model.statistics.nodes), np.random.default_rng(0)
    if model.has_discrete_actions:
        actions = np.eye(size, dtype=np.float32)
    elif 3**size <= degree:
        actions = np.array(list(itertools.product((-1, 0, 1), repeat=size)), np.float32)
    else:
        return rng.integers(-1, 2, (node_count, degree, size)).astype(np.float32)
    indices = rng.permuted(np.tile(np.arange(len(actions)), (node_count, 1)), axis=1)
    return actions[indices[:, :degree]]
