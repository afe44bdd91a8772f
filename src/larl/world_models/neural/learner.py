"""Fits all parts of the neural world model to transitions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from larl.world_models.neural.actions import sample_action_sequences
from larl.world_models.neural.config import NeuralModelConfig
from larl.world_models.neural.dynamics import Dynamics
from larl.world_models.neural.dynamics_training import DynamicsTrainer
from larl.world_models.neural.kernels import sample_farthest_points
from larl.world_models.neural.model import DataStatistics, NeuralModel
from larl.world_models.neural.region_fitting import RegionFitter
from larl.world_models.neural.region_search import RegionSearch, RegionSet, select_shared_timing
from larl.world_models.neural.regions import RegionTable, pack_regions
from larl.world_models.neural.transitions import TERMINATION, Floats, Transitions, compute_scale

_MIN_RELEVANCE = 0.01


class ModelLearner:
    """Each fit starts from the previous one, so `names` may only be extended."""

    def __init__(
        self, has_discrete_actions: bool, rng: np.random.Generator, config: NeuralModelConfig
    ) -> None:
        self._has_discrete_actions, self._rng, self._config = has_discrete_actions, rng, config
        self._trainer: DynamicsTrainer | None = None
        self._dynamics: Dynamics | None = None
        self._fitted_count = 0
        self._region_sets: dict[int, RegionSet] = {}

    def fit_model(self, data: Transitions, names: Sequence[str]) -> NeuralModel:
        config = self._config
        rewards, reward_constants = _split_rewards(data)
        dynamics = self._fit_dynamics(data, rewards)
        features = np.hstack([data.next_states - data.states, 2 * data.actions])
        states = np.vstack([data.states, data.next_states])
        errors, spread = self._measure_errors(data, dynamics), compute_scale(states)
        # Distances ignore the part of a feature that one step does not let the model predict.
        relevance = np.maximum(1 - errors[2, : len(spread)] / spread, _MIN_RELEVANCE)
        scale = (spread / relevance).astype(np.float32)
        statistics = DataStatistics(
            scale=scale,
            bounds=np.array([states.min(axis=0), states.max(axis=0)]),
            step_sizes=np.sqrt(np.mean(np.square(features, dtype=np.float64), axis=0)),
            errors=errors,
            nodes=self._select_nodes(data, dynamics, scale),
            masks=np.unique(np.append(data.masks, 0)),
            rewards=reward_constants,
        )
        regions = self._fit_regions(data, len(names))
        return NeuralModel(
            tuple(names), self._has_discrete_actions, dynamics, regions, statistics, config.planner
        )

    def _fit_dynamics(self, data: Transitions, rewards: Floats) -> Dynamics:
        config = self._config.dynamics
        if self._dynamics and len(data) < config.refit_growth * self._fitted_count:
            return self._dynamics
        if self._trainer is None:
            sizes = data.states.shape[1], data.actions.shape[1]
            self._trainer = DynamicsTrainer(*sizes, self._rng, config)
        update_count = int(config.updates_per_step * (len(data) - self._fitted_count))
        update_count = min(max(update_count, config.min_updates), config.max_updates, len(data))
        self._dynamics = self._trainer.fit_dynamics(data, rewards, update_count)
        self._fitted_count = len(data)
        return self._dynamics

    def _fit_regions(self, data: Transitions, name_count: int) -> RegionTable:
        times = data.previous_states, data.states, data.next_states
        frames = np.array([np.hstack([states, data.actions]).T for states in times], order="C")
        config, region_sets, fitted_bits = self._config.regions, self._region_sets, []
        ensembles, member_count = {}, self._config.planner.particle_count
        bits = [1 << index for index in range(name_count + 1)]
        # The second pass revisits the regions whose timing has turned out to be unusual.
        for bit in itertools.chain(bits, bits):
            timing = select_shared_timing(region_sets.values(), config.timing_cost)
            previous = region_sets.get(bit, RegionSet())
            if bit in fitted_bits and all(x.timing == timing for x in previous.regions):
                continue
            fitted_bits.append(bit)
            rows = ~data.hides_termination if bit == TERMINATION else slice(None)
            if (targets := data.masks[rows] & bit > 0).any():
                selected = np.ascontiguousarray(frames[..., rows])
                search = RegionSearch(RegionFitter(selected, targets, self._rng, config), timing)
                region_sets[bit] = search.update_regions(previous, bit != TERMINATION)
                ensembles[bit] = search.sample_members(region_sets[bit].regions, member_count)
            else:
                region_sets.pop(bit, None)
        pairs = [(bit, region) for bit, regions in ensembles.items() for region in regions]
        return pack_regions(pairs, member_count, self._rng)

    def _measure_errors(self, data: Transitions, dynamics: Dynamics) -> Floats:
        horizon, size = self._config.planner.horizon, data.states.shape[1]
        starts = self._rng.integers(len(data), size=self._config.dynamics.error_paths)
        steps = np.minimum(starts + np.arange(horizon)[:, None], len(data) - 1)
        episodes = np.cumsum(data.starts_episode)
        is_valid = (episodes[steps] == episodes[starts]) & (steps < len(data) - 1)
        predicted = dynamics.predict_paths(data.states[starts], data.actions[steps])[..., :size]
        gaps = np.abs(predicted - data.next_states[steps], dtype=np.float64) * is_valid[..., None]
        means = gaps.sum(axis=1) / is_valid.sum(axis=1)[:, None].clip(1)
        errors = np.zeros((horizon + 2, size + data.actions.shape[1]))
        errors[2:, :size] = math.sqrt(math.pi / 2) * np.maximum.accumulate(means)
        return errors

    def _select_nodes(self, data: Transitions, dynamics: Dynamics, scale: Floats) -> Floats:
        """Cover the visited states, and those of random rollouts from them."""
        config, rng = self._config.planner, self._rng
        is_small = np.sum(data.next_states.var(axis=0) / scale**2) <= config.max_dense_features
        if not is_small and self._measure_resolution(data, scale) > config.max_resolution:
            return data.states[:0]
        actions = sample_action_sequences(
            data.actions.shape[1], self._has_discrete_actions, config.node_paths, rng, config
        )
        outputs = dynamics.predict_paths(rng.choice(data.states, config.node_paths), actions)
        visited = rng.permutation(data.states)[: config.max_node_candidates]
        states = np.vstack([visited, *outputs[:: config.stride, :, :-1]])
        columns = np.ascontiguousarray(((states - states.mean(axis=0)) / scale).T)
        return states[sample_farthest_points(columns, min(config.max_nodes, 2 * len(data)))]

    def _measure_resolution(self, data: Transitions, scale: Floats) -> float:
        """The median distance from late states to early ones, in lengths of an edge."""
        config, points = self._config.planner, data.states / scale
        starts = data.list_path_starts(config.stride)
        if len(starts) < config.node_paths:
            return math.inf
        moves = data.next_states[starts + config.stride - 1] / scale - points[starts]
        early, late = map(self._rng.permutation, np.array_split(points, 2))
        distances = KDTree(early[: config.max_nodes]).query(late[: config.node_paths])[0]
        return float(np.median(distances) / (np.linalg.norm(moves, axis=1).mean() or 1))


def _split_rewards(data: Transitions) -> tuple[Floats, Floats]:
    """What the networks fit, and the constants of `DataStatistics.rewards`."""
    is_known, terminates = ~np.isnan(data.rewards), data.masks & TERMINATION > 0
    if not (is_regular := is_known & ~terminates).any():
        return np.zeros(len(data)), np.zeros(2)
    median = np.median(data.rewards[is_regular])
    rewards = np.where(is_regular, data.rewards - median, 0)
    if np.median(np.abs(rewards[is_regular])) == 0:
        rewards[:] = 0  # Sparse rewards are the machine's, even if the hypothesis lacks them.
    final_rewards = data.rewards[is_known & terminates] - median
    return rewards, np.array([median, final_rewards.sum() / max(1, len(final_rewards))])
