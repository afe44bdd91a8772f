"""Searches the space of label sequences for rewards, without advice."""

import math
from collections.abc import Iterator, Sequence

from larl.automata import EMPTY, Label
from larl.exploration.episode import restart_episode
from larl.exploration.protocols import EpisodeView
from larl.exploration.strategy import BaseStrategy


class LabelTour[A](BaseStrategy[A]):
    """Visits every label in rounds, so that each word of that length occurs as a subsequence.

    Later tours omit labels, any of which may reset the task (swarm testing).
    """

    _tour_count = 0

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.tour_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        self._tour_count = count = self._tour_count + 1
        round_count, labels = self.config.first_tour_rounds, episode.alphabet
        if count > 1 and labels:
            yield from restart_episode(episode)
            round_count = round((round_count + count) ** math.sqrt(self.rng.random()))
            if count % 3:
                del labels[(count - count // 3) % len(labels)]
            elif count % 2:
                size = int(self.rng.integers(len(labels) // 2, len(labels) + 1))
                labels = self.sample_items(labels, size)
        for _ in range(round_count):
            step_count = len(episode.labels)
            yield from visit_labels(self, episode, labels)
            if len(episode.labels) == step_count:
                break
        if terminal := list(filter(episode.predicts_termination, episode.alphabet)):
            yield from self.controller.reach_labels(self.sample_items(terminal, 1), True)


class RandomWord[A](BaseStrategy[A]):
    """Executes a short random word from the initial state, avoiding other labels."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.random_word_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        alphabet, label = episode.alphabet, EMPTY
        length = 1 + int(self.rng.exponential(self.config.mean_word_length))
        for remaining in range(length if alphabet else 0, 0, -1):
            options = [x for x in alphabet if remaining == 1 or not episode.predicts_termination(x)]
            if label not in options or self.rng.random() > self.config.repeat_probability:
                (label,) = self.sample_items(options or alphabet, 1)
            yield from self.controller.reach_labels([label], avoid_others=True)


def visit_labels[A](
    strategy: BaseStrategy[A], episode: EpisodeView, labels: Sequence[Label]
) -> Iterator[A]:
    """Reach each of `labels` that is not predicted to terminate, nearest first."""
    avoid_others = len(labels) < len(episode.alphabet)
    pending = strategy.sample_items(labels, strategy.config.max_tour_labels)
    while pending := [
        label
        for label in pending
        if label not in episode.labels[-1:] and not episode.predicts_termination(label)
    ]:
        if not (yield from strategy.controller.reach_labels(pending, avoid_others)):
            return
