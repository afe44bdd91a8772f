"""Episodes of greedy, epsilon-greedy and random actions."""

import itertools
import math
from collections.abc import Iterator

from larl.exploration.episode import restart_episode
from larl.exploration.protocols import EpisodeView
from larl.exploration.strategy import BaseStrategy


class GreedyRollout[A](BaseStrategy[A]):
    """Tests the hypothesis and the model along the best known route."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.greedy_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        yield from self.controller.follow_policy()
        yield None


class EpsilonGreedyRollout[A](BaseStrategy[A]):
    """Retries other actions along the best known route, where estimation errors cost most."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.epsilon_greedy_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        random_actions = self.controller.sample_actions(self.rng)
        for action in self.controller.follow_policy():
            yield next(random_actions) if self.rng.random() < self.config.epsilon else action
        yield None


class RandomWalk[A](BaseStrategy[A]):
    """Random episodes of unbounded length, on which the convergence guarantee rests."""

    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.random_walk_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        length = max(self.config.min_rollout_steps, 2 * math.isqrt(episode.total_steps))
        yield from itertools.islice(self.controller.sample_actions(self.rng), length)
