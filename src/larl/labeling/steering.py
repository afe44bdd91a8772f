"""Tours and replays for continuous observations, by feedback control on a linear model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from larl.labeling.actors import select_replay_steps
from larl.labeling.config import LabelConfig
from larl.labeling.kernels import Floats
from larl.labeling.regions import FeatureMatrix


class SteeringTour:
    """Each step takes the action whose mean effect on the observation best approaches a waypoint.

    Where actions have no steady effect, it gives a random walk with repeated actions.
    """

    def __init__(
        self, matrix: FeatureMatrix, config: LabelConfig, rng: np.random.Generator
    ) -> None:
        self._matrix, self._dataset, self._config, self._rng = matrix, matrix.dataset, config, rng

    def generate_actions(self, state: int) -> Iterator[Any]:
        """Waypoints are uniform around the observed range, or where a reward was given."""
        dataset, config, rng = self._dataset, self._config, self._rng
        self._fit_effects(state)
        goals = self._matrix.read_rows()[dataset.next_state.array[dataset.reward.array > 0]]
        for _ in range(config.max_waypoints):
            waypoint = self._low + self._spans * rng.uniform(*config.waypoint_range, len(self._low))
            is_goal = len(goals) and rng.random() < config.goal_waypoint_probability
            yield from self._reach_waypoint(rng.choice(goals) if is_goal else waypoint)
            yield from self._take_action(int(rng.integers(len(self._actions))))

    def replay_shortened_episode(self, state: int) -> Iterator[Any]:
        dataset, rows = self._dataset, self._matrix.read_rows()
        self._fit_effects(state)
        ends = np.flatnonzero(dataset.reward.array > 0)
        ends = self._rng.choice(ends, self._config.replay_tournament_size)
        steps = select_replay_steps(dataset, ends, self._config, self._rng)
        before, after = rows[dataset.state.array[steps]], rows[dataset.next_state.array[steps]]
        # The rewarded step only just entered its region, so the replay continues one step further.
        for waypoint in [*after, 2 * after[-1] - before[-1]]:
            yield from self._reach_waypoint(waypoint)

    def _fit_effects(self, state: int) -> None:
        """Least squares from actions, which are one-hot if discrete, to changes of the features."""
        dataset, rows = self._dataset, np.nan_to_num(self._matrix.read_rows())
        self._position, self._low, spans = rows[state], rows.min(axis=0), np.ptp(rows, axis=0)
        self._spans = np.where(spans > 0, spans, 1)
        recent = slice(-self._config.steering_window, None)
        changes = rows[dataset.next_state.array[recent]] - rows[dataset.state.array[recent]]
        taken, space = dataset.action.array[recent], dataset.action_space
        if dataset.actions:
            self._actions: list[Any] = list(range(len(dataset.actions)))
            options = np.eye(len(dataset.actions))
            inputs = options[taken]
        else:
            self._actions = [
                sample_action(space, self._rng) for _ in range(self._config.steering_actions)
            ]
            options, inputs = (
                np.array([np.append(action, 1) for action in actions])
                for actions in (self._actions, map(dataset.get_action, taken.tolist()))
            )
        inputs = inputs.reshape(len(changes), options.shape[1])
        self._effects = options @ np.linalg.lstsq(inputs, changes)[0]

    def _reach_waypoint(self, waypoint: Floats) -> Iterator[Any]:
        """Until no action is predicted to approach it, or the last one did not."""
        previous_distance = np.inf
        for _ in range(self._config.max_waypoint_steps):
            offset = np.nan_to_num(waypoint - self._position)
            distance = np.linalg.norm(offset / self._spans)
            predicted = np.linalg.norm((offset - self._effects) / self._spans, axis=1)
            if not predicted.min() < distance < previous_distance:
                return
            previous_distance = float(distance)
            yield from self._take_action(int(predicted.argmin()))

    def _take_action(self, index: int) -> Iterator[Any]:
        yield self._actions[index]
        self._position = self._matrix.read_rows()[self._dataset.next_state.array[-1]]


def sample_action(space: spaces.Space[Any], rng: np.random.Generator) -> Any:
    """A uniform action of a bounded `Box`, without using the generator of the user's space."""
    assert isinstance(space, spaces.Box)
    return rng.uniform(space.low, space.high).astype(space.dtype)
