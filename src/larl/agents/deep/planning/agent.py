"""The model-based agent: runs the exploration strategies on the planner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from larl.agents.deep.config import DeepConfig
from larl.agents.deep.encoding import NetworkAction
from larl.agents.deep.learner import Learner
from larl.agents.deep.planning.config import PlanningConfig
from larl.agents.deep.planning.controller import PlanningController
from larl.agents.deep.planning.policy import EncodedModel, PlanningPolicy
from larl.agents.deep.planning.trainer import ModelTrainer
from larl.agents.deep.selection import EvaluationHistory
from larl.automata import Dfa, RewardMachine
from larl.exploration import EpisodeTracker, EpisodeView, Explorer, restart_episode
from larl.world_models.product import ProductAutomaton


@dataclass(eq=False)
class FrontierExploration:
    """Preempts at first, while a proposition of the advice has not been observed."""

    controller: PlanningController
    config: PlanningConfig
    advised_names: frozenset[str] = frozenset()

    def get_weight(self, episode: EpisodeView) -> float:
        config = self.config
        if not episode.has_goal and self.advised_names.difference(*episode.alphabet):
            is_early = episode.total_steps < config.exploration.grace_steps
            return math.inf if is_early else config.missing_label_weight
        return config.frontier_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[NetworkAction]:
        return self.controller.explore_frontier()

    def observe_episode(self, episode: EpisodeView) -> None:
        pass


@dataclass(eq=False)
class PlanEvaluation:
    """Episodes of the greedy policy. They validate a model, and train it where it matters most."""

    controller: PlanningController
    trainer: ModelTrainer
    history: EvaluationHistory
    config: PlanningConfig
    validated_model: EncodedModel | None = None
    _is_running: bool = False
    _tested_model: EncodedModel | None = None
    _margin: int = 0

    def get_weight(self, episode: EpisodeView) -> float:
        has_task = episode.has_goal or self.history.dataset.reward.array.any()
        return self.config.evaluation_weights[episode.has_goal] if has_task else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[NetworkAction | None]:
        yield from restart_episode(episode)
        self._is_running = True
        if self._tested_model is not self.trainer.model:
            self._tested_model, self._margin = self.trainer.model, 0
        yield from self.controller.follow_policy()
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        if self._is_running and episode.rewards:
            succeeded = self.history.record_episode(episode.rewards)
            if self._tested_model is self.trainer.model:
                self._margin += 1 if succeeded else -1
                if self._margin >= self.config.min_validation_margin:
                    self.validated_model = self._tested_model
        self._is_running = False


class PlanningAgent(Learner):
    def __init__(self, trainer: ModelTrainer, gamma: float, seed: int, config: DeepConfig) -> None:
        self.trainer, self._gamma, self._config = trainer, gamma, config
        dataset, planning = trainer.dataset, config.planning
        self.codec, self._episode = trainer.codec, EpisodeTracker(dataset)
        self.history = EvaluationHistory(dataset, gamma, config.selection.episode_count)
        self._first_evaluation = 0  # under the current hypothesis
        rng = np.random.default_rng([seed, dataset.steps, 3])
        controller = PlanningController(trainer, self._episode, gamma, rng.spawn(1)[0], planning)
        self._frontier = FrontierExploration(controller, planning)
        self._evaluation = PlanEvaluation(controller, trainer, self.history, planning)
        strategies = self._frontier, self._evaluation
        self._explorer = Explorer(controller, self._episode, planning.exploration, rng, strategies)

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        previous, self.trainer.machine = self._episode.automaton, machine
        self._episode.set_automaton(ProductAutomaton(machine))
        if previous.structure != self._episode.automaton.structure:
            self._first_evaluation = self.history.episode_count
        self._explorer.advice.set_advice(advice)
        self._frontier.advised_names = frozenset().union(*(dfa.names for dfa in advice))

    def begin_episode(self, state: int) -> Any:
        self.trainer.update_model()
        return self._decode_action(self._explorer.begin_episode(state))

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        self.trainer.update_model()
        return self._decode_action(self._explorer.observe_step(state, symbol, reward, last))

    def get_policy(self) -> PlanningPolicy:
        """A refit can mispredict states that no plan has tested, so it is not exported at once."""
        trainer, model = self.trainer, self._evaluation.validated_model
        if model is None or model.planner.model.names != trainer.names:
            model = trainer.model or trainer.fit_temporary_model()
        return PlanningPolicy(trainer.machine, model, self._gamma, has_baseline=True)

    def has_converged(self) -> bool:
        config, history, dataset = self._config, self.history, self.trainer.dataset
        accepts_failures = dataset.steps >= config.selection.min_steps_to_accept_failures
        return (
            history.episode_count - self._first_evaluation >= config.selection.episode_count
            and (history.success_rate == 1 or (accepts_failures and history.success_rate > 0))
            and (dataset.reward.array.max() > 0 or dataset.steps >= config.min_steps_without_reward)
            and self._explorer.has_tested_hypothesis()
        )
