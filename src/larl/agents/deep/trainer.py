"""Trains an SB3 model that never calls the environment, and transfers weights between goal sets."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import polyak_update, set_random_seed

from larl.agents.deep.config import DeepConfig
from larl.agents.deep.encoding import ActionCodec, NetworkAction, Vector
from larl.agents.deep.goals import GoalSet
from larl.agents.deep.network import Network, Weights
from larl.agents.deep.options import resolve_options
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.replay import CounterfactualReplay
from larl.agents.deep.state_encoder import StateEncoder, StateEncoderTrainer
from larl.automata import ZERO_MACHINE, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError
from larl.world_models.neural.dynamics_training import limit_threads


class _SpacesOnlyEnv(gym.Env[Any, Any]):
    """SB3 reads its spaces from an environment."""

    def __init__(self, input_size: int, action_space: gym.Space[Any]) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (input_size,), np.float32)
        self.action_space = action_space


class Trainer:
    """Trains `online_network`, and exports `averaged_network`, its moving average."""

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        options: Mapping[str, Any],
        config: DeepConfig,
    ) -> None:
        self.dataset = dataset
        self.codec = ActionCodec(dataset.action_space)
        self._algorithm = DQN if self.codec.discrete_actions else SAC
        self.options = resolve_options(self._algorithm.__name__, options)
        self._config = config.trainer
        self._build_encoder_trainer = partial(
            StateEncoderTrainer, dataset, seed, self.options["device"]
        )
        self._encoder_trainer = self._build_encoder_trainer()
        rng = np.random.default_rng([seed, dataset.steps])
        set_random_seed(int(rng.integers(2**32)))
        goals = GoalSet(ZERO_MACHINE, dataset.alphabet, gamma, config.goals)
        self.replay = CounterfactualReplay(
            dataset,
            self._encoder_trainer.matrix,
            self.codec,
            goals,
            self.options["buffer_size"],
            rng,
            config.replay,
        )
        self._update_count = 0  # since the goals changed
        self._gradient_step_count = 0
        self._build_model()

    @property
    def goals(self) -> GoalSet:
        return self.replay.goals

    @property
    def encoder(self) -> StateEncoder:
        return self._encoder_trainer.encoder

    def update_encoder(self) -> bool:
        """Refit the image encoder between episodes. True if that restarts the networks."""
        previous_encoder = self.encoder
        if self._encoder_trainer.update_encoder() is previous_encoder:
            return False
        self.replay.set_observation_matrix(self._encoder_trainer.matrix)
        self.replay.warmup_weight, self._update_count = 1.0, 0
        self._build_model()
        return True

    def set_machine(self, machine: RewardMachine) -> bool:
        """Switch to a hypothesis, keeping the learned weights. True if the task has changed."""
        old_goals = self.goals
        if machine == old_goals.machine:
            return False
        self.replay.set_goals(self._build_goals(machine))
        if self.goals.is_same_task(old_goals):
            return False
        self.replay.warmup_weight = 1.0
        self._transfer_weights(self.online_network.weights, old_goals)
        return True

    def add_new_skills(self) -> None:
        """Extend the goals to the labels that the dataset has added to its alphabet."""
        old_goals = self.goals
        if len(self.dataset.alphabet) > old_goals.symbol_count:
            self.replay.goals = self._build_goals(old_goals.machine)
            if self.goals.skill_count > old_goals.skill_count:
                self._transfer_weights(self.online_network.weights, old_goals)

    def restore_policy(self, policy: DeepPolicy) -> None:
        self.replay.set_goals(self._build_goals(policy.machine))
        self._encoder_trainer = self._build_encoder_trainer(policy.encoder)
        self.replay.set_observation_matrix(self._encoder_trainer.matrix)
        self.replay.scaler = policy.scaler
        saved_goals = self._build_goals(policy.machine, policy.skill_count)
        self._transfer_weights(policy.network.weights, saved_goals)
        self._update_count = self.dataset.env_steps // self.options["train_freq"]

    def select_action(self, observation: Vector, goal: int) -> NetworkAction:
        inputs = self.replay.scaler.encode_inputs(observation[None], goal, self.goals.goal_count)
        return self.codec.select_greedy(self.online_network(inputs))

    def update_networks(self, has_best_policy: bool, step: int | None = None) -> None:
        """Run the updates that SB3's own loop runs after `step`, by default the latest one."""
        model, replay, config = self.model, self.replay, self._config
        steps = step or self.dataset.env_steps
        if steps < model.learning_starts:
            return
        if isinstance(model, DQN) and steps % model.target_update_interval == 0:
            tau = model.tau * max(replay.warmup_weight, config.final_tau_fraction)
            polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), tau)
        if steps % self.options["train_freq"] == 0:
            if self._update_count == 0:
                replay.update_scales()
            warmup_updates = config.warmup_updates if has_best_policy else config.max_warmup_updates
            replay.warmup_weight = max(0.0, replay.warmup_weight - 1 / warmup_updates)
            with limit_threads(self._thread_count):
                for _ in range(model.gradient_steps):
                    self._run_gradient_step()
            self._update_count += 1
            span = np.clip(config.averaging_fraction * self._update_count, *config.averaging_bounds)
            for name, mean in self.averaged_network.weights.items():
                mean.lerp_(self.online_network.weights[name], 1 / float(span))

    def export_policy(self) -> DeepPolicy:
        return DeepPolicy(
            self.goals.machine,
            self.goals.skill_count,
            self.averaged_network.copy_to("cpu"),
            self.replay.scaler,
            self.replay.observation_matrix.value_range,
            self.encoder,
            self.codec,
        )

    def _run_gradient_step(self) -> None:
        model = self.model
        self._gradient_step_count += 1
        if isinstance(model, SAC):
            # SAC.train counts target_update_interval from 0 in each call; tau 0 skips the update.
            is_due = self._gradient_step_count % model.target_update_interval == 0
            model.tau = self.options["tau"] if is_due else 0.0
        model.train(1, model.batch_size)

    def _build_goals(self, machine: RewardMachine, symbol_count: int | None = None) -> GoalSet:
        alphabet = self.dataset.alphabet[:symbol_count]
        return GoalSet(machine, alphabet, self.goals.gamma, self.goals.config)

    def _transfer_weights(self, weights: Weights, old_goals: GoalSet) -> None:
        """Rebuild the model for the current goals, from `weights` trained on `old_goals`."""
        old_model, sources = self.model, self.goals.find_source_goals(old_goals)
        self._update_count = 0
        self._build_model(
            _select_goal_columns(weights, self.encoder.size, old_goals.goal_count, sources)
        )
        if isinstance(old_model, SAC) and old_model.log_ent_coef is not None:
            assert isinstance(self.model, SAC) and self.model.log_ent_coef is not None
            self.model.log_ent_coef.data.copy_(old_model.log_ent_coef.data)

    def _build_model(self, weights: Weights | None = None) -> None:
        input_size = self.encoder.size + self.goals.goal_count
        env = _SpacesOnlyEnv(input_size, self.codec.network_space)
        # SB3's own buffer is replaced below, so it needs no capacity.
        options = {**self.options, "learning_rate": self._get_learning_rate, "buffer_size": 1}
        try:
            model = self._algorithm("MlpPolicy", env, gamma=self.goals.gamma, **options)
        except (TypeError, ValueError, AssertionError, RuntimeError) as error:
            raise LarlError(
                f"{self._algorithm.__name__} rejected its options ({error!s:.200}). Correct them."
            ) from error
        model.set_logger(Logger(folder=None, output_formats=[]))
        model.replay_buffer = self.replay
        self.replay.device = model.device
        self.replay.q_target = model.q_net_target if isinstance(model, DQN) else None
        if weights is not None:
            model.policy.load_state_dict(weights)
        self.model: DQN | SAC = model
        activation = options["policy_kwargs"]["activation_fn"].__name__
        self.online_network = Network(model.policy.state_dict(), activation)
        self.averaged_network = self.online_network.copy_to(model.device)
        parameter_count = sum(map(torch.numel, self.online_network.weights.values()))
        is_small = parameter_count < self._config.min_parameters_for_threads
        self._thread_count = 1 if is_small else torch.get_num_threads()

    def _get_learning_rate(self, _progress_remaining: float) -> float:
        decay = np.sqrt(1 + self._update_count / self._config.learning_rate_decay_updates)
        return float(self.options["learning_rate"] / decay)


def _select_goal_columns(
    weights: Weights, start: int, count: int, sources: Sequence[int]
) -> Weights:
    """In each input layer, replace the `count` columns from `start` by those at `sources`."""
    selected = dict(weights)
    for name, tensor in weights.items():
        if name.endswith(".0.weight"):
            observation, goals, action = tensor.tensor_split([start, start + count], dim=1)
            selected[name] = torch.cat([observation, goals[:, list(sources)], action], dim=1)
    return selected
