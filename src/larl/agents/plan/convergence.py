"""Decides whether more steps are likely to improve the policy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from larl.agents.plan.config import PlanConfig
from larl.data.dataset import TransitionDataset
from larl.world_models.planning import run_value_iteration
from larl.world_models.tabular.model import TabularWorldModel
from larl.world_models.tabular.slips import pool_slips
from larl.world_models.transition_table import TransitionTable


class ConvergenceTest:
    """Measures the regret of the policy on the model, as a fraction of the optimal return."""

    def __init__(self, gamma: float, config: PlanConfig) -> None:
        self._gamma, self._config = gamma, config
        self._previous: tuple[object, NDArray[np.int32]] | None = None
        self._next_step = config.min_convergence_steps / config.convergence_growth

    def is_passed(
        self, model: TabularWorldModel, dataset: TransitionDataset, is_tested: Callable[[], bool]
    ) -> bool:
        """False between tests, which are `convergence_growth` apart, and unless `is_tested()`."""
        config = self._config
        if dataset.steps < self._next_step:
            return False
        self._next_step = config.convergence_growth * dataset.steps
        model = model.copy_updated()
        table = pool_slips(model)
        starts = dataset.state.array[dataset.bounds.array[:-1]]

        def compute_value(table: TransitionTable, actions: NDArray[np.int32] | None) -> float:
            solution = run_value_iteration(table, model.product.machine, self._gamma, actions)
            return float(solution.values[0, starts].mean())

        best = run_value_iteration(table, model.product.machine, self._gamma)
        previous, self._previous = self._previous, (model.structure, best.actions)
        if previous is None or previous[0] != model.structure or not is_tested():
            return False
        optimum = float(best.values[0, starts].mean())
        # Values are relative to the step cost. The optimal return itself may be close to zero.
        scale = max(abs(optimum + model.step_cost / (1 - self._gamma)), abs(optimum) / 200)
        if optimum - compute_value(table, previous[1]) > config.max_regret * scale:
            return False
        rng = np.random.default_rng(dataset.steps)
        if table.is_deterministic:
            return True
        table = table.add_state_prior(config.prior_concentration)
        sample_count = np.clip(config.posterior_work // best.work, *config.posterior_sample_range)
        samples = (table.sample_posterior(rng) for _ in range(sample_count))
        return all(
            compute_value(sample, None) - compute_value(sample, best.actions)
            <= config.max_posterior_regret * scale
            for sample in samples
        )
