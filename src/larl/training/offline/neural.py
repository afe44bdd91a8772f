"""The neural world model for a log of continuous states."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
lazy from scipy.spatial import KDTree

from larl.agents.deep import DeepConfig, PlanningPolicy
from larl.agents.deep.planning.trainer import ModelTrainer
from larl.agents.deep.state_encoder import StateEncoderTrainer
from larl.data.dataset import TransitionDataset
from larl.data.values import freeze_value
from larl.errors import LarlError
from larl.training.offline.config import OfflineConfig
from larl.training.offline.inference import OfflineHypothesis
from larl.world_models.neural.transitions import TERMINATION, Floats

type Spaces = tuple[spaces.Space[Any], spaces.Space[Any]]


class NeuralPlanner:
    """`vector_dataset` is the log as `method="deep"` stores it."""

    def __init__(
        self,
        log: TransitionDataset,
        known_spaces: Spaces | None,
        gamma: float,
        seed: int,
        config: OfflineConfig,
    ) -> None:
        self.vector_dataset = _convert_dataset(log, known_spaces or _infer_spaces(log))
        self.dataset, self._gamma, self._config = log, gamma, config
        planning = DeepConfig().planning
        model = replace(planning.model, dynamics=replace(planning.model.dynamics, extrapolation=0))
        encoders = StateEncoderTrainer(self.vector_dataset, seed, "cpu")
        encoders.update_encoder()
        self._trainer = ModelTrainer(
            self.vector_dataset, encoders, seed, replace(planning, model=model)
        )
        if obstacle := self._trainer.find_obstacle():
            raise LarlError(f"No world model can be fitted to the log: {obstacle}.")
        self._visited: list[Floats] = []

    def plan_policy(self, hypothesis: OfflineHypothesis) -> PlanningPolicy:
        self._trainer.machine = machine = hypothesis.hypotheses.machine
        self._policy = PlanningPolicy(machine, self._trainer.fit_model(), self._gamma, True)
        self._data = self._trainer.read_transitions()
        return self._policy

    def estimate_value(self, rng: np.random.Generator) -> tuple[float, tuple[float, float]]:
        """The mean and the range of the returns, in episodes that other members simulate."""
        starts = rng.choice(self._data.states[self._data.starts_episode], self._config.simulations)
        returns = [self._simulate_episode(start, index, rng) for index, start in enumerate(starts)]
        self._policy.reset()
        return float(np.mean(returns)), (min(returns), max(returns))

    def measure_coverage(self) -> float:
        """The fraction of the simulated states that are as near the log as its own new episodes."""
        scale = self._policy.model.planner.model.statistics.scale
        early, late = np.array_split(self._data.states / scale, 2)
        radius = np.quantile(KDTree(early).query(late[-self._config.coverage_samples :])[0], 0.95)
        distances = KDTree(np.vstack([early, late])).query(np.array(self._visited) / scale)[0]
        return float(np.mean(distances <= radius))

    def _simulate_episode(self, state: Floats, index: int, rng: np.random.Generator) -> float:
        policy, model = self._policy, self._policy.model.planner.model.remove_margins()
        member, previous, total = index % len(model.dynamics.input_weight), state, 0.0
        machine_state, (step_reward, final_reward) = (
            policy.machine.initial,
            model.statistics.rewards,
        )
        policy.reset()
        for step in range(int(np.diff(self.vector_dataset.bounds.array).max())):
            self._visited.append(state)
            action = policy.select_action(state)[None, None]
            outcome = model.simulate_paths(previous, state, action, member + 1, member)
            mask = int(outcome.masks[0, 0, member])
            policy.observe(label := model.decode_mask(mask))
            machine_state, reward, terminates = policy.machine.step(machine_state, label)
            reward += step_reward + outcome.rewards[0, 0] + final_reward * (mask & TERMINATION)
            total += self._gamma**step * float(reward)
            if terminates or mask & TERMINATION:
                break
            noise = rng.normal(0, model.statistics.errors[2, : model.state_size])
            previous, state = state, (outcome.states[0, 0] + noise).astype(np.float32)
        return total


def _convert_dataset(log: TransitionDataset, space_pair: Spaces) -> TransitionDataset:
    dataset, snapshot = TransitionDataset(*space_pair, tabular=False), log.create_snapshot()
    if dataset.actions:
        indices = {np.ravel(x).astype(int).tobytes(): i for i, x in enumerate(dataset.actions)}
        codes = np.array(
            [indices[np.ravel(x).astype(int).tobytes()] for x in log.actions], np.int32
        )
        arrays, vectors = snapshot.arrays | {"action": codes[log.action.array]}, []
    else:
        box: Any = dataset.action_space
        arrays = snapshot.arrays
        vectors = [freeze_value(np.array(x, box.dtype).reshape(box.shape)) for x in log.actions]
    stores = snapshot.stores | {"action_vectors": vectors}
    dataset.restore_snapshot(replace(snapshot, arrays=arrays, stores=stores))
    return dataset


def _infer_spaces(log: TransitionDataset) -> Spaces:
    """A table states no bounds, so continuous actions keep to the logged range."""
    actions = np.array(log.actions)
    low, high = actions.min(axis=0), actions.max(axis=0)
    action_space: spaces.Space[Any]
    if actions.dtype.kind == "f":
        action_space = spaces.Box(*np.atleast_1d(np.float32(low), np.float32(high)))
    elif actions.ndim == 1:
        action_space = spaces.Discrete(int(high - low) + 1, start=int(low))
    else:
        action_space = spaces.MultiDiscrete(high - low + 1, start=low)
    return _infer_space(log.get_observation(0)), action_space


def _infer_space(value: Any) -> spaces.Space[Any]:
    if isinstance(value, dict):
        return spaces.Dict({key: _infer_space(item) for key, item in value.items()})
    if isinstance(value, tuple):
        return spaces.Tuple(map(_infer_space, value))
    if isinstance(value, str):
        raise LarlError(f"A continuous log's observations are numbers, not text: {value!r:.80}.")
    return spaces.Box(-np.inf, np.inf, np.shape(value), np.float32)
