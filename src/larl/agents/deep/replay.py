"""A replay buffer that stores no rewards: it relabels raw transitions as they are sampled."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from larl.agents.deep.config import ReplayConfig
from larl.agents.deep.encoding import ActionCodec, ObservationScaler, VectorMatrix
from larl.agents.deep.goals import GoalSet, TransitionBatch
from larl.automata import compute_machine_states
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import DynamicArray


class CounterfactualReplay(ReplayBuffer):
    """Samples a transition and a goal independently, so every transition trains every goal."""

    def __init__(
        self,
        dataset: TransitionDataset,
        observation_matrix: VectorMatrix,
        codec: ActionCodec,
        goals: GoalSet,
        window_size: int,
        rng: np.random.Generator,
        config: ReplayConfig,
    ) -> None:
        # The base class's arrays are unused, so their shape does not matter.
        super().__init__(1, spaces.Discrete(1), codec.network_space, "cpu")
        self.dataset = dataset
        self.set_observation_matrix(observation_matrix)
        self.reward_scale = 1.0
        self.warmup_weight = 1.0
        self.q_target: torch.nn.Module | None = None
        self._codec = codec
        self._action_matrix = VectorMatrix(
            dataset.action_vectors,
            spaces.flatdim(codec.env_space),
            lambda actions: np.array(list(map(np.ravel, actions)), np.float32),
        )
        self._window_size = window_size
        self._rng = rng
        self._config = config
        self.has_positive_reward = bool((dataset.reward.array > 0).any())
        self._has_nonzero_reward = bool(dataset.reward.array.any())
        # The action of a reset step had no effect, so only the other steps are sampled.
        steps = np.delete(np.arange(dataset.steps), dataset.reset_steps.array)
        self._env_steps = DynamicArray(np.int64, steps.tolist())
        # By symbol: the indices into `_env_steps` of the steps that enter it.
        self._entries: defaultdict[int, list[int]] = defaultdict(list)
        for index in np.flatnonzero(np.diff(dataset.symbol.array, prepend=0)[steps]).tolist():
            self._entries[int(dataset.symbol.array[steps[index]])].append(index)
        self.set_goals(goals)

    @property
    def has_task(self) -> bool:
        """Whether the data or the hypothesis has a reward for the machine states to learn."""
        return self._has_nonzero_reward or self.goals.max_value > 0

    def set_observation_matrix(self, matrix: VectorMatrix) -> None:
        self.observation_matrix = matrix
        self.scaler = ObservationScaler(*np.zeros((2, len(matrix.value_range.low)), np.float32))

    def set_goals(self, goals: GoalSet) -> None:
        """Relabel all transitions with another hypothesis. Call only between episodes."""
        self.goals = goals
        self._machine_states = DynamicArray(np.int32)  # before each step
        states = compute_machine_states(goals.table.next, self.dataset.to_sample())
        self._machine_states.extend(states)

    def record_step(self, machine_state: int) -> bool:
        """Index the latest transition, which started in `machine_state`. False for a reset step."""
        dataset = self.dataset
        self._machine_states.append(machine_state)
        if len(self._env_steps.array) == dataset.env_steps:
            return False
        self._env_steps.append(dataset.steps - 1)
        reward = float(dataset.reward.array[-1])
        self.has_positive_reward |= reward > 0
        self._has_nonzero_reward |= reward != 0
        *previous, symbol = dataset.symbol.array[-2:].tolist()
        if [symbol] != previous:
            self._entries[symbol].append(dataset.env_steps - 1)
        return True

    def update_scales(self) -> None:
        """Fit `scaler` and `reward_scale` to the data, so that the units do not matter."""
        config, scaler = self._config, self.scaler
        self.observation_matrix.read_rows()
        low, high, _ = self.observation_matrix.value_range
        max_range = config.observation_rescale_ratio * (scaler.high - scaler.low)
        if np.any(high - low > max_range):
            self.scaler = ObservationScaler(np.nan_to_num(low), np.nan_to_num(high))
        rewards = self.dataset.reward.array
        step_cost = float(np.median(np.abs(rewards[: config.cost_sample_size])))
        scale = max(self.goals.max_value, float(rewards.max()), config.cost_horizon * step_cost)
        ratio = config.reward_rescale_ratio
        if scale > 0 and not 1 / ratio <= scale / self.reward_scale <= ratio:
            self.reward_scale = scale

    def size(self) -> int:
        return min(self.dataset.env_steps, self._window_size)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        """Half of the batch trains the machine states, once `has_task` holds."""
        dataset, goals = self.dataset, self.goals
        indices = dataset.env_steps - 1 - self._rng.integers(self.size(), size=batch_size)
        skill_size = batch_size // 2 if self.has_task else batch_size
        symbols = self._rng.integers(goals.skill_count, size=skill_size)
        states = self._rng.integers(goals.state_count, size=batch_size - skill_size)
        self._resample_entries(indices[:skill_size], symbols, 1.0)
        # Sampling by outcome is biased in a stochastic environment, so for the task it decays.
        self._resample_entries(indices[skill_size:], goals.best_symbol[states], self.warmup_weight)
        steps = self._env_steps.array[indices]
        skill_targets = goals.compute_skill_targets(symbols, self._load_batch(steps[:skill_size]))
        task_targets = goals.compute_task_targets(
            states, self._load_batch(steps[skill_size:]), self.reward_scale, self.warmup_weight
        )
        targets = zip(skill_targets, task_targets, strict=True)
        next_goals, rewards, discounts = map(np.hstack, targets)
        current_goals = np.concatenate([goals.state_count + symbols, states])
        samples = ReplayBufferSamples(
            observations=self._encode_inputs(dataset.state.array[steps], current_goals),
            actions=self._encode_actions(dataset.action.array[steps]).to(self.device),
            next_observations=self._encode_inputs(dataset.next_state.array[steps], next_goals),
            dones=self._to_column(discounts == 0),
            rewards=self._to_column(rewards),
            discounts=self._to_column(discounts),
        )
        return self._add_advantages(samples)

    def _add_advantages(self, samples: ReplayBufferSamples) -> ReplayBufferSamples:
        """Advantage learning, which keeps the optimal policy (Bellemare et al. 2016).

        At gamma 0.99 the action gap is 1% of the value, less than the approximation error.
        """
        if self.q_target is None:
            return samples
        with torch.no_grad():
            values = self.q_target(samples.observations)
        advantage = values.gather(1, samples.actions) - values.amax(1, keepdim=True)
        return samples._replace(
            rewards=samples.rewards + self._config.advantage_coefficient * advantage
        )

    def _resample_entries(
        self, indices: NDArray[np.int64], symbols: NDArray[np.int64], weight: float
    ) -> None:
        """Replace a fraction of `indices`, in place, by those just before their symbol's entry."""
        count = int(weight * self._config.hindsight_fraction * len(indices))
        quantiles = self._rng.random(count).tolist()
        offsets = (self._rng.geometric(1 / self._config.hindsight_mean_steps, count) - 1).tolist()
        oldest = self.dataset.env_steps - self.size()
        for row, symbol in enumerate(symbols[:count].tolist()):
            entries = self._entries[symbol]
            if (start := bisect_left(entries, oldest)) < len(entries):
                entry = entries[start + int(quantiles[row] * (len(entries) - start))]
                indices[row] = max(oldest, entry - offsets[row])

    def _load_batch(self, steps: NDArray[np.int64]) -> TransitionBatch:
        dataset, table = self.dataset, self.goals.table
        symbol, previous_symbol = dataset.symbol.array[steps], dataset.symbol.array[steps - 1]
        cells = self._machine_states.array[steps], symbol
        terminated = dataset.terminated.array[steps] == 1
        same_episode = dataset.state.array[steps] == dataset.next_state.array[steps - 1]
        return TransitionBatch(
            symbol=symbol,
            enters_label=(symbol != 0) & ~(same_episode & (symbol == previous_symbol)),
            terminated=terminated,
            markovian_reward=dataset.reward.array[steps] - table.reward[cells],
            markovian_termination=terminated & ~table.ends[cells],
        )

    def _encode_inputs(self, states: NDArray[np.int32], goals: NDArray[np.int64]) -> torch.Tensor:
        observations = self.observation_matrix.read_rows()[states]
        return self.scaler.encode_inputs(observations, goals, self.goals.goal_count).to(self.device)

    def _encode_actions(self, indices: NDArray[np.int32]) -> torch.Tensor:
        if self._codec.discrete_actions:
            return torch.from_numpy(indices[:, None]).long()
        vectors = self._action_matrix.read_rows()[indices]
        return torch.from_numpy(self._codec.encode_actions(vectors))

    def _to_column(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(values[:, None].astype(np.float32)).to(self.device)
