"""Bounds a grid policy's value by simulating it on the log's layouts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from larl.agents.grid import GridPolicy
from larl.automata import EMPTY, Label
from larl.data.dataset import TransitionDataset
from larl.training.offline.config import OfflineConfig
from larl.training.offline.layouts import ViewRenderer, iter_layouts
from larl.world_models.grid import CellCodec, GridState, Objective
from larl.world_models.grid.cells import OUTSIDE, UNKNOWN
from larl.world_models.grid.flags import advance_flags
from larl.world_models.grid.table import Column


class Rollout(NamedTuple):
    discounted_return: float
    step_count: int
    is_censored: bool
    """Whether it took an unsupported step, or found no route on an incomplete map."""


@dataclass
class LayoutSimulator:
    """`policy` has pessimistic dynamics, whose last reward level is that of an unsupported step."""

    policy: GridPolicy
    dataset: TransitionDataset
    config: OfflineConfig

    def __post_init__(self) -> None:
        model, dataset = self.policy.world_model.copy_model(), self.dataset
        self._dynamics = dynamics = model.require_dynamics()
        geometry = dynamics.geometry
        states = dataset.next_state.array[:: 1 + dataset.steps // self.config.opacity_view_count]
        views = np.array([geometry.encode_view(dataset.get_observation(x)) for x in states])
        self._renderer = ViewRenderer(geometry, views, self.config.min_opacity)
        # The same policy, with egocentric cell codes as its observations.
        codec = CellCodec((), geometry.shape, 0, OUTSIDE.bit_length())
        model.dynamics = replace(dynamics, geometry=replace(geometry, codec=codec, marker=None))
        model.actions = list(range(len(model.actions)))
        self._policy = GridPolicy(model, self.policy.machine, self.policy.gamma)

    def simulate_layouts(self, rng: Generator) -> list[list[Rollout]]:
        """By layout, one rollout for each way to complete its map."""
        config, wall = self.config, self._find_wall()
        rollouts: list[list[Rollout]] = []
        step_count = 0
        for layout in iter_layouts(self.dataset, self._dynamics.geometry):
            starts, seed = layout.list_completions(wall), rng.integers(1 << 32)
            arguments = layout.reset_label, len(starts) == 1, int(seed)
            rollouts.append([self._run_episode(start, *arguments) for start in starts])
            step_count += sum(rollout.step_count for rollout in rollouts[-1])
            if len(rollouts) >= config.max_layouts or step_count >= config.max_simulated_steps:
                break
        return rollouts

    def _find_wall(self) -> int:
        """The code that most often blocked a move."""
        rows, motions = self.policy.world_model.table.rows, self._dynamics.geometry.motions
        is_shift = np.array([motion.is_shift for motion in motions])[rows[:, Column.ACTION]]
        targets = rows[is_shift & (rows[:, Column.MOVED] == 0), Column.TARGET]
        codes, counts = np.unique(targets[targets != UNKNOWN], return_counts=True)
        return int(codes[counts.argmax()]) if len(codes) else OUTSIDE

    def _run_episode(self, state: GridState, label: Label, is_complete: bool, seed: int) -> Rollout:
        policy, dynamics, rng = self._policy, self._dynamics, np.random.default_rng(seed)
        machine, gamma, total = policy.machine, policy.gamma, 0.0
        policy.reset()
        machine_state = machine.initial
        if label:
            policy.observe(label)
            machine_state = machine.step(machine_state, label)[0]
            state.flags = advance_flags(dynamics.flags, 0, [label])
        horizon = int(np.log(self.config.horizon_discount) / np.log(gamma)) + 1
        for step in range(horizon):
            action = policy.act(self._renderer.render_view(state))
            if policy.objective > Objective.FRONTIER:
                idle_reward = machine.step(machine_state, EMPTY)[1] + dynamics.reward_levels[0]
                return Rollout(
                    total + gamma**step * idle_reward / (1 - gamma), step, not is_complete
                )
            outcomes = dynamics.predict_outcomes(state, action)
            outcome = outcomes[rng.choice(len(outcomes), p=[x.probability for x in outcomes])]
            state = outcome.next_state
            policy.observe(outcome.label)
            machine_state, reward, ends = machine.step(machine_state, outcome.label)
            total += gamma**step * (reward + outcome.reward)
            if ends or rng.random() < outcome.termination_probability:
                is_unsupported = np.isclose(outcome.reward, dynamics.reward_levels[-1])
                return Rollout(total, step + 1, bool(is_unsupported))
        return Rollout(total / (1 - gamma**horizon), horizon, False)


def bootstrap_value(
    rollouts: list[list[Rollout]],
    errors: list[bool],
    failure_value: float,
    reward_error: float,
    config: OfflineConfig,
    rng: Generator,
) -> tuple[float, tuple[float, float]]:
    """The mean return and its interval, by the Bayesian bootstrap over layouts.

    On an incomplete map, the lower bound takes the worse completion and the upper bound the best
    return of any layout. A misprediction, at the held-out rate of `errors`, counts as the worst or
    the best return, and so does one more layout, which stands for those that the log lacks.
    `reward_error` is the relative standard error of the rewards.
    """
    returns = [[rollout.discounted_return for rollout in each] for each in rollouts]
    finished = [[x.discounted_return for x in each if not x.is_censored] for each in rollouts]
    worst, best = min(failure_value, *map(min, returns)), max(map(max, returns))
    lower = np.array([*map(min, returns), worst])
    upper = np.array(
        [*(best if rest or x.is_censored else x.discounted_return for x, *rest in rollouts), best]
    )
    lengths = np.array([*(min(rollout.step_count for rollout in each) for each in rollouts), 0])
    sample_count, tail = config.layout_bootstrap_sample_count, (1 - config.confidence) / 2
    rates = rng.beta(sum(errors) + 0.5, len(errors) - sum(errors) + 0.5, (sample_count, 1))
    weights = rng.dirichlet(np.ones(len(lower)), sample_count) * (1 - rates) ** lengths
    scales = rng.normal(1, reward_error, sample_count)
    low = np.quantile(scales * (worst + weights @ (lower - worst)), tail)
    high = np.quantile(scales * (best + weights @ (upper - best)), 1 - tail)
    value = np.mean([np.mean(each) for each in (list(filter(None, finished)) or returns)])
    return float(np.clip(value, low, high)), (float(low), float(high))
