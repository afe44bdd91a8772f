"""Model predictive control on the product of the model and an automaton."""

from functools import cached_property

import numpy as np

from larl.world_models.neural.actions import sample_action_sequences
from larl.world_models.neural.graph import StateGraph
from larl.world_models.neural.model import NeuralModel
from larl.world_models.neural.objectives import Objective, Tabulator
from larl.world_models.neural.transitions import Floats
from larl.world_models.neural.values import DistanceValues, GraphValues, ValueFunction


class Planner:
    """Random shooting. Half of the candidates are mutations of the previous step's plan."""

    def __init__(self, model: NeuralModel) -> None:
        self.model = model

    @cached_property
    def graph(self) -> StateGraph | None:
        return StateGraph(self.model) if len(self.model.statistics.nodes) else None

    def build_values(
        self, tabulate: Tabulator, gamma: float, has_baseline: bool = False
    ) -> ValueFunction:
        objective = Objective(self.model, tabulate, gamma, has_baseline)
        return GraphValues(objective, self.graph) if self.graph else DistanceValues(objective)

    def improve_plan(
        self,
        plan: Floats | None,
        history: tuple[Floats, Floats],
        automaton_state: int,
        values: ValueFunction,
        rng: np.random.Generator,
    ) -> tuple[Floats, float]:
        """The best actions from the last of `history`'s two states, one step after `plan`."""
        model, config = self.model, self.model.config
        sequences, mixing_weights = self._bank
        start = rng.integers(config.bank_size - config.candidate_count + 1)
        actions = sequences[:, start : start + config.candidate_count].copy()
        if plan is not None:
            shifted = np.concatenate([plan[1:], plan[-1:]])[:, None]
            mutation_count = config.candidate_count // 2
            mutations = actions[:, :mutation_count]
            mutations -= shifted
            mutations *= mixing_weights[:, start : start + mutation_count]
            mutations[:, 0] = 0
            mutations += shifted
        rollouts = model.simulate_paths(*history, actions, config.particle_count)
        returns, states, discounts = values.objective.score_rollouts(rollouts, automaton_state)
        # Averaging the estimates of several horizons gives the first actions more weight.
        ends = slice(config.stride - 1, None, config.stride)
        estimates = values.estimate_values(
            rollouts.states[ends].reshape(-1, model.state_size),
            actions[ends].reshape(-1, model.action_size),
        )
        rows = np.arange(len(estimates)).reshape(*states.shape[:2], 1)
        scores = (returns + discounts * estimates[rows, states]).sum(axis=(0, 2))
        return actions[:, scores.argmax()], float(scores.max())

    @cached_property
    def _bank(self) -> tuple[Floats, Floats]:
        """Piecewise constant sequences, and the weights that mix an interval of one into a plan."""
        model, config, rng = self.model, self.model.config, np.random.default_rng(0)
        horizon, count = config.horizon, config.bank_size
        steps = np.arange(horizon)[:, None]
        first = np.maximum(0, rng.integers(-horizon // 2, horizon, count))
        weights = 1.0 * ((first <= steps) & (steps < first + horizon ** rng.random(count)))
        if not model.has_discrete_actions:
            weights *= np.minimum(1, 1.5 * rng.random(count))
        arguments = model.action_size, model.has_discrete_actions, count, rng, config
        return sample_action_sequences(*arguments), weights[..., None].astype(np.float32)
