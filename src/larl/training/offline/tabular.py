"""Pessimistic planning on a table of counts, and an interval for the resulting policy's value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from larl.agents.plan import create_policy
from larl.agents.policy import TabularPolicy
from larl.data.dataset import TransitionDataset
from larl.training.offline.config import OfflineConfig
from larl.training.offline.inference import OfflineHypothesis
from larl.training.offline.planner import compute_failure_value
from larl.world_models import ProductAutomaton, TransitionTable, run_value_iteration
from larl.world_models.change_detection import estimate_concentration
from larl.world_models.planning import Solution
from larl.world_models.tabular import TabularWorldModel, select_context_flags

type Actions = NDArray[np.int32]


@dataclass
class TabularPlanner:
    """An outcome that the log lacks is a failure, which is worse than any logged penalty."""

    dataset: TransitionDataset
    gamma: float
    config: OfflineConfig
    _work: int = 0

    def plan_policy(self, hypothesis: OfflineHypothesis) -> TabularPolicy:
        self._fit_model(hypothesis)
        table = self._add_failures(max(self._concentration, self.config.min_concentration))
        self._actions = self._solve_table(table).actions
        return create_policy(self._model, self._machine, self._actions)

    def measure_coverage(self) -> float:
        dataset = self.dataset
        is_sampled = np.zeros((len(dataset.observations), len(dataset.actions)), np.bool_)
        is_sampled[dataset.state.array, dataset.action.array] = True
        is_nonterminal = is_sampled.any(axis=1)
        is_nonterminal[dataset.next_state.array[dataset.terminated.array == 0]] = True
        is_nonterminal[dataset.state.array[dataset.reset_steps.array]] = False
        return float(is_sampled[is_nonterminal].mean())

    def estimate_value(self, rng: np.random.Generator) -> tuple[float, tuple[float, float]]:
        """The value and its interval, by the Bayesian bootstrap. The lower bound has failures.

        A policy looks too good on the data that selected it. Efron's optimism estimate, from the
        policies that the bootstrap samples select, corrects that.
        """
        config, actions, table = self.config, self._actions, self._add_failures(0.0)
        pessimistic = self._add_failures(self._concentration)
        (min_count, max_count), self._work = config.bootstrap_sample_counts, 0
        lower, upper, optimism = [], [], []
        for count in range(max_count):
            if count >= min_count and self._work > config.max_bootstrap_work:
                break
            starts = rng.gamma(self._initial_counts)
            lower.append(
                self._evaluate_actions(self._sample_table(pessimistic, rng), actions, starts)
            )
            sampled = self._sample_table(table, rng)
            upper.append(self._evaluate_actions(sampled, actions, starts))
            selected = self._solve_table(sampled).actions
            values = [self._evaluate_actions(each, selected, starts) for each in (sampled, table)]
            optimism.append(values[0] - values[1])
        bias, tail = max(0.0, float(np.mean(optimism))), (1 - config.confidence) / 2
        value = self._evaluate_actions(table, actions, self._initial_counts) - bias
        low, high = np.quantile(lower, tail) - bias, np.quantile(upper, 1 - tail)
        margin = 1e-3 * abs(value)  # The tolerance of value iteration.
        return value, (float(min(low, value - margin)), float(max(high, value + margin)))

    def _fit_model(self, hypothesis: OfflineHypothesis) -> None:
        self._machine = machine = hypothesis.hypotheses.machine
        # Flags are selected on the subsample, since that takes several arrays as long as the steps.
        small = TabularWorldModel(hypothesis.subsample, self.config.model)
        small.recount_steps(ProductAutomaton(machine))
        select_context_flags(small)
        self._model = model = TabularWorldModel(self.dataset, self.config.model)
        masks = small.pairs["context_mask"][: small.state_count]
        model.recount_steps(ProductAutomaton(machine, small.product.flags), masks)
        self._table = table = model.to_table()
        self._counts = table.sum_by_pair(table.entries["count"])
        sizes = np.diff(table.offsets)
        self._concentration = estimate_concentration(self._counts[sizes > 0], sizes[sizes > 0])
        dataset = self.dataset
        self._initial_counts = np.bincount(
            dataset.state.array[dataset.bounds.array[:-1]], minlength=table.state_count
        )
        self._start_discounts = np.ones(table.state_count)  # A reset step takes no time.
        self._start_discounts[dataset.state.array[dataset.reset_steps.array]] = self.gamma

    def _solve_table(self, table: TransitionTable, actions: Actions | None = None) -> Solution:
        solution = run_value_iteration(table, self._machine, self.gamma, actions)
        self._work += solution.work
        return solution

    def _evaluate_actions(
        self, table: TransitionTable, actions: Actions, start_weights: NDArray[np.number]
    ) -> float:
        values = self._solve_table(table, actions).values[0]
        returns = (values + table.step_cost / (1 - self.gamma)) / self._start_discounts
        return float(np.average(returns, weights=start_weights))

    def _add_failures(self, concentration: float) -> TransitionTable:
        """The table with a failure entry for each sampled pair, and for states without one."""
        table, counts = self._table, self._counts
        entries, sizes = table.entries.copy(), np.diff(table.offsets)
        is_dead_end = ~sizes.reshape(-1, table.action_count).any(axis=1).repeat(table.action_count)
        has_failure = is_dead_end | ((sizes > 0) & (concentration > 0))
        probabilities = np.where(sizes > 0, concentration / (counts + concentration).clip(1e-9), 1)
        entries["probability"] *= 1 - probabilities.repeat(sizes)
        failures = np.zeros(has_failure.sum(), entries.dtype)
        failures["probability"], failures["termination"] = probabilities[has_failure], 1
        failures["count"] = np.where(is_dead_end, 1, concentration)[has_failure]
        failures["reward"] = compute_failure_value(self.dataset, table.step_cost, self.gamma)
        return replace(
            table,
            entries=np.insert(entries, table.offsets[1:][has_failure], failures),
            offsets=np.cumulative_sum(sizes + has_failure, dtype=np.int32, include_initial=True),
        )

    def _sample_table(self, table: TransitionTable, rng: np.random.Generator) -> TransitionTable:
        """Draw the probabilities, and the mean rewards and termination rates of the outcomes."""
        table = table.sample_posterior(rng)
        entries, (variances, event_counts) = table.entries, self._reward_noise
        counts, events = entries["count"].clip(1e-9), entries["symbol"]
        if variances.any():
            shared = rng.normal(size=variances.shape) * np.sqrt(variances / event_counts)
            own = rng.normal(size=len(entries)) * np.sqrt(variances[events, 0] / counts.clip(1))
            entries["reward"] += shared[events] + own[:, None]
        rates = entries["termination"]
        is_random = (rates > 0) & (rates < 1)
        rates[is_random] = rng.beta((counts * rates)[is_random], (counts * (1 - rates))[is_random])
        return table

    @cached_property
    def _reward_noise(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The variance and the sample count, by event and by whether the machine has a reward."""
        outcomes = self._model.outcomes[: self._model.outcome_count]
        counts, sums = outcomes["reward_count"], outcomes["reward_sum"]
        squared_errors = outcomes["reward_squares"] - sums**2 / counts.clip(1)
        totals = np.zeros((3, len(self._table.alphabet), 2))
        for total, values in zip(totals, (squared_errors, counts, counts > 0), strict=True):
            np.add.at(total, outcomes["event"], values)
        return totals[0].clip(0) / (totals[1] - totals[2]).clip(1), totals[1].clip(1)
