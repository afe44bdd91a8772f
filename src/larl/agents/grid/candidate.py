"""Decides when the grid world model is used in place of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from larl.agents.agent import Agent
from larl.agents.candidate import ModelCandidate
from larl.agents.grid.agent import GridAgent
from larl.agents.grid.config import GridAgentConfig
from larl.agents.grid.policy import GridPolicy
from larl.agents.plan import PlanAgent
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, Dfa, RewardMachine
from larl.world_models.grid import CellCodec, GridWorldModel
from larl.world_models.held_out import find_inconsistent_steps, find_tabular_errors


@dataclass
class GridCandidate(ModelCandidate):
    codec: CellCodec

    def __post_init__(self) -> None:
        config = GridAgentConfig()
        self.config = replace(config, exploration=self.disable_strategies(config.exploration))
        self.model = GridWorldModel(self.codec, self.dataset.actions, config.model)
        self._has_probed_aliasing = False

    def challenge_table(self, machine: RewardMachine, first_step: int) -> Agent | None:
        dataset, config = self.dataset, self.config
        is_accurate = find_tabular_errors(dataset)[first_step:].mean() < config.max_error_ratio
        is_accurate |= dataset.steps < config.fixed_start_steps and self.has_fixed_start()
        if is_accurate and not self.suspects_aliasing():
            return None
        self.model.fit_dataset(dataset, machine, is_tracking=False)
        if self.model.dynamics is None and not self._has_probed_aliasing and self.has_fixed_start():
            # A table that confuses positions may never move far enough to show how the view does.
            self._has_probed_aliasing = True
            return GridProbe(self, dataset.steps)
        if is_accurate and not self.suspects_aliasing():
            return None
        return (
            self.build_agent() if self._is_clearly_less(*self._count_errors(first_step)) else None
        )

    def is_worse_than_table(self, first_step: int) -> bool:
        return self._is_clearly_less(*reversed(self._count_errors(first_step)))

    def restore_agent(self, policy: Policy) -> Agent | None:
        if isinstance(policy, GridPolicy):
            self.model.fit_dataset(self.dataset, policy.machine)
        return self.build_agent()

    def build_agent(self) -> Agent | None:
        """None until the model has found how the view moves."""
        if self.model.dynamics is None:
            return None
        return GridAgent(self.dataset, self.gamma, self.seed, self.model, self.config)

    def has_fixed_start(self) -> bool:
        dataset = self.dataset
        return len(np.unique(dataset.state.array[dataset.bounds.array[:-1]])) <= 1

    def _count_errors(self, first_step: int) -> tuple[int, int]:
        """Of the grid model and of the table, on the steps that both predicted."""
        errors, tabular_errors = self.model.prediction_errors, find_tabular_errors(self.dataset)
        if self.suspects_aliasing():
            # Both must predict one next observation, and more steps do not repair the table.
            tabular_errors |= find_inconsistent_steps(self.dataset)
            first_step = 0
        steps = [step for step in errors if step >= first_step]
        return sum(errors[step] for step in steps), int(tabular_errors[steps].sum())

    def _is_clearly_less(self, count: int, other: int) -> bool:
        return count <= min(self.config.max_error_ratio * other, other - self.config.min_error_gap)

    def suspects_aliasing(self) -> bool:
        """Whether the table is stochastic with no known slip, as when positions look the same."""
        dynamics = self.model.dynamics
        has_slip = dynamics is not None and dynamics.has_slip
        return not has_slip and bool(find_inconsistent_steps(self.dataset).any())


class GridProbe(Agent):
    """Random episodes, from which the view's motion is estimated.

    With a fixed start, a probe at `first_step` 0 ends at once. A later one tests for aliasing.
    """

    def __init__(self, candidate: GridCandidate, first_step: int = 0) -> None:
        self._first_step = first_step
        self.candidate, self._dataset, self._config = candidate, candidate.dataset, candidate.config
        self._rng = np.random.default_rng([candidate.seed, self._dataset.steps])
        self._machine = ZERO_MACHINE

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._machine = machine

    def build_grid_agent(self) -> Agent | None:
        candidate = self.candidate
        if self._first_step or not candidate.has_fixed_start():
            candidate.model.fit_dataset(self._dataset, self._machine)
        is_suitable = not self._first_step or candidate.suspects_aliasing()
        return candidate.build_agent() if is_suitable else None

    def is_finished(self) -> bool:
        dataset, config, candidate = self._dataset, self._config, self.candidate
        if dataset.steps - self._first_step >= config.random_steps_per_action * len(
            dataset.actions
        ):
            return True
        if self._first_step:
            return candidate.model.dynamics is not None
        return dataset.episodes >= config.start_samples and candidate.has_fixed_start()

    def begin_episode(self, state: int) -> int:
        return self._sample_action()

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> int | None:
        dataset, config = self._dataset, self._config
        step_count = dataset.steps - dataset.finished_steps
        step_count -= dataset.finished_steps in dataset.reset_steps.array[-1:]
        limit = 1 if dataset.episodes < config.start_samples else config.random_episode_steps
        return self._sample_action() if step_count < limit else None

    def get_policy(self) -> Policy:
        candidate = self.candidate
        agent = PlanAgent(self._dataset, candidate.gamma, candidate.seed, candidate.plan_config)
        agent.set_hypothesis(self._machine, ())
        return agent.get_policy()

    def has_converged(self) -> bool:
        return False

    def _sample_action(self) -> int:
        """In proportion to how often each action has changed the observation."""
        dataset = self._dataset
        actions, action_count = dataset.action.array, len(dataset.actions)
        changes = np.bincount(
            actions, dataset.state.array != dataset.next_state.array, action_count
        )
        weights = (changes + 1) / (np.bincount(actions, minlength=action_count) + 1)
        return int(self._rng.choice(action_count, p=weights / weights.sum()))
