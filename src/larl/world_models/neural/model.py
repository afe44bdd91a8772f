"""A fitted world model for continuous states. It is immutable, so policies can share it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from larl.automata import Label
from larl.world_models.neural.config import PlannerConfig
from larl.world_models.neural.dynamics import Dynamics
from larl.world_models.neural.kernels import predict_masks
from larl.world_models.neural.regions import RegionTable
from larl.world_models.neural.transitions import Floats, Integers


class DataStatistics(NamedTuple):
    """Features are those of a state, followed by those of an action."""

    scale: Floats
    """Of each state feature, for distances between states."""
    bounds: Floats
    """The lowest and the highest value of each state feature."""
    step_sizes: Floats
    """The root mean square change of each feature in one step."""
    errors: Floats
    """`errors[step + 2, feature]`: the deviation of an open-loop prediction, robustly estimated."""
    nodes: Floats
    """States that cover the reachable ones; none if they would be too sparse to interpolate."""
    masks: Integers
    """Of the observed labels."""
    rewards: Floats
    """The median Markovian reward of a step, and the mean additional one on termination."""


class Rollouts(NamedTuple):
    """Indexed by step, then path. `masks` has a third axis for the particle."""

    states: Floats
    actions: Floats
    rewards: Floats
    masks: Integers


@dataclass(frozen=True, eq=False)
class NeuralModel:
    names: tuple[str, ...]
    has_discrete_actions: bool
    dynamics: Dynamics
    regions: RegionTable
    statistics: DataStatistics
    config: PlannerConfig

    @property
    def state_size(self) -> int:
        return len(self.statistics.scale)

    @property
    def action_size(self) -> int:
        return len(self.statistics.step_sizes) - self.state_size

    @cached_property
    def _margins(self) -> Floats:
        margins, size = self.statistics.errors.copy(), self.state_size
        margins[2:, :size] += np.minimum(
            self.config.clearance * self.statistics.step_sizes[:size],
            self.config.max_clearance * self.statistics.scale,
        )
        return margins

    def decode_mask(self, mask: int) -> Label:
        return frozenset(name for index, name in enumerate(self.names) if mask & 2 << index)

    def remove_rewards(self) -> "NeuralModel":
        """The same model, with every Markovian reward 0."""
        bounds = self.dynamics.bounds.copy()
        bounds[:, -1] = 0
        statistics = self.statistics._replace(rewards=np.zeros(2))
        return replace(self, dynamics=self.dynamics._replace(bounds=bounds), statistics=statistics)

    def remove_margins(self) -> "NeuralModel":
        """The same model, with labels predicted at the predicted states themselves."""
        quantiles = np.zeros_like(self.regions.quantiles)
        return replace(self, regions=self.regions._replace(quantiles=quantiles))

    def simulate_paths(
        self,
        previous: Floats | None,
        start: Floats,
        actions: Floats,
        particle_count: int,
        member: int = 0,
    ) -> Rollouts:
        """Without the `previous` state, a delayed label is predicted on the step that causes it."""
        outputs = self.dynamics.predict_paths(start, actions, member)
        states = np.empty((len(actions) + 2, actions.shape[1], self.state_size), np.float32)
        states[0], states[1] = start if previous is None else previous, start
        states[2:] = outputs[..., :-1]
        regions = self.regions
        if previous is None:
            regions = regions._replace(delays=np.zeros_like(regions.delays))
        masks = predict_masks(regions, states, actions, self._margins, particle_count)
        return Rollouts(states[2:], actions, outputs[..., -1].copy(), masks)
