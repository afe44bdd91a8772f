"""The exploration strategies that only the deep agent needs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from larl.agents.deep.config import DeepConfig
from larl.agents.deep.controller import SkillController
from larl.agents.deep.encoding import NetworkAction
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.selection import EvaluationHistory, PolicySelector
from larl.agents.deep.trainer import Trainer
from larl.exploration import EpisodeView, restart_episode


@dataclass(eq=False)
class LabelDiscovery:
    """Random walks that start at a known label: the counterpart of the tabular frontier."""

    controller: SkillController
    config: DeepConfig
    rng: np.random.Generator
    advised_names: frozenset[str] = frozenset()

    def get_weight(self, episode: EpisodeView) -> float:
        config, labels = self.config, episode.alphabet
        is_missing = len(labels) < config.min_label_count or self.advised_names.difference(*labels)
        if is_missing and not episode.has_goal:
            return config.missing_label_weight
        return config.discovery_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[NetworkAction]:
        controller = self.controller
        labels = [label for label in episode.alphabet if not episode.predicts_termination(label)]
        if labels:
            yield from controller.reach_labels([labels[self.rng.integers(len(labels))]])
        yield from itertools.islice(controller.sample_actions(self.rng), controller.subgoal_timeout)

    def observe_episode(self, episode: EpisodeView) -> None:
        pass


class PolicyEvaluation:
    """Runs the episodes of `selector`'s candidate."""

    def __init__(self, controller: SkillController, trainer: Trainer, config: DeepConfig) -> None:
        self._controller, self._trainer, self._config = controller, trainer, config
        episode_count = config.selection.episode_count
        self.history = EvaluationHistory(trainer.dataset, trainer.goals.gamma, episode_count)
        self.reset_selector()

    def reset_selector(self) -> None:
        """Returns under an earlier task are not comparable."""
        gamma = self._trainer.goals.gamma
        self.selector = PolicySelector[DeepPolicy](gamma, self._config.selection)
        self._is_running = False

    def get_weight(self, episode: EpisodeView) -> float:
        replay = self._trainer.replay
        return replay.has_task * self._config.evaluation_weights[replay.has_positive_reward]

    def generate_actions(self, episode: EpisodeView) -> Iterator[NetworkAction | None]:
        yield from restart_episode(episode)
        self.selector.candidate = self.selector.candidate or self._trainer.export_policy()
        self._is_running = True
        yield from self._controller.follow_frozen_policy(self.selector.candidate)
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        if self._is_running:
            self._is_running = False
            succeeded = self.history.record_episode(episode.rewards)
            self.selector.record_episode(episode.rewards, succeeded, episode.total_steps)
