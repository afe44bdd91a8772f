"""The base class of test suites that are derived from the hypothesis."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from larl.data.dataset import TransitionDataset
from larl.exploration.protocols import EpisodeView
from larl.exploration.strategy import BaseStrategy

type Events = tuple[int, ...]


@dataclass(eq=False)
class HypothesisTest[A](BaseStrategy[A], ABC):
    """Every finished episode counts as a test, since the hypothesis is consistent with them all."""

    dataset: TransitionDataset
    _version: object = None

    def is_complete(self, episode: EpisodeView) -> bool:
        """Update the suite, and say whether no test remains that can be executed."""
        automaton = episode.automaton
        if (version := (automaton.structure, episode.has_goal)) != self._version:
            self._version, self._episode_count = version, 0
            edges = automaton.edges[:: automaton.context_count]
            self.next_states: list[list[int]] = (edges["next"] // automaton.context_count).tolist()
            self.terminates: list[list[bool]] = edges["terminates"].tolist()
            self.rewards: list[list[float]] = edges["reward"].tolist()
            self.events = range(1, edges.shape[1])
            self._incoming: dict[int, list[tuple[int, int]]] = {}
            for state, event in itertools.product(range(len(edges)), self.events):
                if not self.terminates[state][event]:
                    target = self.next_states[state][event]
                    self._incoming.setdefault(target, []).append((state, event))
            self._build_suite(episode)
        while self._has_tests() and self._episode_count < self.dataset.episodes:
            first, last = self.dataset.bounds.array[self._episode_count : self._episode_count + 2]
            events = np.take(automaton.event_of_symbol, self.dataset.symbol.array[first:last])
            self._record_episode(events[events > 0].tolist())
            self._episode_count += 1
        return not self._has_tests()

    def is_outdated(self, episode: EpisodeView) -> bool:
        """Whether a label has appeared, in the current episode, that the suite lacks."""
        return len(episode.automaton.labels) != self.events.stop

    def _reach_state(self, episode: EpisodeView, target: int) -> Generator[A, None, bool]:
        """Follow shortest words of the hypothesis to its state `target`."""
        words, automaton = self._find_shortest_words({target: ()}), episode.automaton
        for _ in range(2 * len(self.next_states)):
            if not (word := words.get(episode.product_state // episode.automaton.context_count)):
                return word is not None
            if not (yield from self.controller.reach_labels([automaton.labels[word[0]]], True)):
                break
        return False

    def _find_shortest_words(self, words: dict[int, Events]) -> dict[int, Events]:
        """Extend `words`, backwards and breadth first, to each state that can reach one."""
        queue = list(words)
        for target in queue:
            for state, event in self._incoming.get(target, ()):
                if state not in words:
                    words[state] = event, *words[target]
                    queue.append(state)
        return words

    @abstractmethod
    def _build_suite(self, episode: EpisodeView) -> None: ...

    @abstractmethod
    def _has_tests(self) -> bool: ...

    @abstractmethod
    def _record_episode(self, events: list[int]) -> None:
        """Count the tests that an episode with these non-empty `events` has executed."""
