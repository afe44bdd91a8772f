"""The model-free agent: runs the exploration strategies on its skills, and trains on every step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from larl.agents.agent import Transition
from larl.agents.deep.config import DeepConfig
from larl.agents.deep.controller import SkillController
from larl.agents.deep.learner import Learner
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.strategies import LabelDiscovery, PolicyEvaluation
from larl.agents.deep.trainer import Trainer
from larl.agents.policy import Policy
from larl.automata import Dfa, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker, Explorer
from larl.world_models.product import ProductAutomaton


class ModelFreeAgent(Learner):
    """DQN for discrete actions, SAC for continuous ones. `options` go to SB3."""

    def __init__(
        self,
        dataset: TransitionDataset,
        gamma: float,
        seed: int,
        config: DeepConfig,
        options: Mapping[str, Any],
    ) -> None:
        self._config = config
        self._trainer = trainer = Trainer(dataset, gamma, seed, options, config)
        self._episode = episode = EpisodeTracker(dataset)
        rng = np.random.default_rng([seed, dataset.steps, 1])
        self._controller = SkillController(trainer, episode, rng.spawn(1)[0], config.controller)
        self._discovery = LabelDiscovery(self._controller, config, rng.spawn(1)[0])
        self._evaluation = PolicyEvaluation(self._controller, trainer, config)
        self.codec, self.history = trainer.codec, self._evaluation.history
        strategies = self._discovery, self._evaluation
        self._explorer = Explorer(self._controller, episode, config.exploration, rng, strategies)

    def restore_policy(self, policy: Policy) -> None:
        assert isinstance(policy, DeepPolicy)
        self._trainer.restore_policy(policy)

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        if self._trainer.set_machine(machine):
            self._evaluation.reset_selector()
        self._episode.set_automaton(ProductAutomaton(machine))
        self._explorer.advice.set_advice(advice)
        self._discovery.advised_names = frozenset().union(*(dfa.names for dfa in advice))

    def begin_episode(self, state: int) -> Any:
        if self._trainer.update_encoder():
            self._evaluation.reset_selector()
        replay = self._trainer.replay
        if replay.size():
            replay.update_scales()
        self._controller.begin_episode(replay.observation_matrix.read_rows()[state])
        return self._decode_action(self._explorer.begin_episode(state))

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        trainer = self._trainer
        trainer.add_new_skills()
        if trainer.replay.record_step(self._episode.product_state):
            trainer.update_networks(self._evaluation.selector.best_policy is not None)
        self._controller.observe_step(trainer.replay.observation_matrix.read_rows()[state])
        action = self._explorer.observe_step(state, symbol, reward, last)
        return self._decode_action(action)

    def learn_transition(self, transition: Transition) -> None:
        trainer = self._trainer
        trainer.add_new_skills()
        source: int = 0 if transition.is_first else self._other_machine_state
        self._other_machine_state: int = trainer.goals.table.next[source, transition.symbol]
        if trainer.replay.record_step(source):
            trainer.update_networks(self._evaluation.selector.best_policy is not None)

    def get_policy(self) -> DeepPolicy:
        best_policy = self._evaluation.selector.best_policy
        # A copy, since a policy holds the machine state of its own episode.
        return self._trainer.export_policy() if best_policy is None else replace(best_policy)

    def has_converged(self) -> bool:
        replay, step_count = self._trainer.replay, self._episode.total_steps
        return (
            replay.warmup_weight == 0
            and self._explorer.has_tested_hypothesis()
            and (replay.has_positive_reward or step_count >= self._config.min_steps_without_reward)
            and self._evaluation.selector.has_plateaued(step_count)
        )

    def replay_steps(self, first_step: int) -> None:
        """Make the updates of the steps from `first_step` on, which another learner took."""
        if self._trainer.dataset.env_steps > first_step:
            self._trainer.update_encoder()
            self._trainer.replay.update_scales()
        for step in range(first_step, self._trainer.dataset.env_steps):
            self._trainer.update_networks(False, step + 1)
