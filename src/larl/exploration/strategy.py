"""The base class of the strategies that work with any controller."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from larl.exploration.config import ExplorationConfig
from larl.exploration.protocols import EpisodeView, SubgoalController


@dataclass(eq=False)
class BaseStrategy[A]:
    controller: SubgoalController[A]
    config: ExplorationConfig
    rng: np.random.Generator

    def observe_episode(self, episode: EpisodeView) -> None:
        pass

    def sample_items[T](self, items: Sequence[T], count: int) -> list[T]:
        """At most `count` of `items`, without replacement."""
        return [items[index] for index in self.rng.permutation(len(items))[:count].tolist()]
