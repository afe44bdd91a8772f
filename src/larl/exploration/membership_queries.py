"""Collects the rewarded words of each reward class, and executes queries that minimize them."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from larl.automata import Label, RewardMachine
from larl.exploration.episode import restart_episode
from larl.exploration.minimization import Queries, TraceMinimizer
from larl.exploration.protocols import EpisodeView, Word
from larl.exploration.strategy import BaseStrategy
from larl.exploration.words import generate_edits, is_subsequence, remove_repeats


class _Output(NamedTuple):
    reward: float
    terminates: bool


class _EpisodeWord(NamedTuple):
    word: Word  # the non-empty labels
    goals: dict[_Output, int]  # the index in `word` of each goal output's first occurrence


@dataclass
class RewardClass:
    """Goal outputs whose rewards are within `min_ratio`, since noisy means drift."""

    output: _Output
    min_ratio: float
    unrewarded: list[Word] = field(default_factory=list)
    minimized_words: list[Word] = field(default_factory=list)
    queries: Queries | None = None
    next_query: Word | None = None
    retry_count: int = 0
    shortest: Word = ()

    def contains_output(self, output: _Output) -> bool:
        low, high = sorted((abs(self.output.reward), abs(output.reward)))
        return self.output.terminates == output.terminates and low >= self.min_ratio * high

    def add_episode(self, episode: _EpisodeWord) -> Word | None:
        """Returns the prefix up to the first output of this class, if there is one."""
        end = next((i for output, i in episode.goals.items() if self.contains_output(output)), None)
        self.unrewarded.append(episode.word[:end])
        if end is not None and not 0 < len(self.shortest) <= end:
            self.shortest = episode.word[: end + 1]
        return None if end is None else episode.word[: end + 1]

    def send_response(self, rewarded: Word | None) -> None:
        self.retry_count = 0
        try:
            self.next_query = self.queries.send(rewarded) if self.queries else None
        except StopIteration:
            self.queries = self.next_query = None


@dataclass(eq=False)
class MembershipQueryRunner[A](BaseStrategy[A]):
    get_advised_words: Callable[[], list[Word]]
    _running: RewardClass | None = None

    def __post_init__(self) -> None:
        self._machine: RewardMachine | None = None
        self._preempt_until = 0
        self._classes: list[RewardClass] = []
        self._recent_rewards: deque[float] = deque(maxlen=self.config.remembered_episodes)
        self._clear_words(frozenset())

    def has_pending_queries(self, episode: EpisodeView) -> bool:
        """False also once the step count has grown fourfold with an unchanged hypothesis."""
        is_recent = episode.total_steps <= 2 * self._preempt_until
        return is_recent and self._find_class(first_word_only=False) is not None

    def get_weight(self, episode: EpisodeView) -> float:
        if episode.automaton.ignored != self._ignored:
            self._clear_words(episode.automaton.ignored)
        if episode.total_steps <= self._preempt_until and self._find_class(first_word_only=True):
            return math.inf
        return self.config.query_weight if self._find_class(first_word_only=False) else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        self._running = self._find_class(True) or self._find_class(False)
        for label in (self._running and self._running.next_query) or ():
            if not (yield from self.controller.reach_labels([label], avoid_others=True)):
                break
        yield None

    def observe_episode(self, episode: EpisodeView) -> None:
        config = self.config
        if episode.automaton.ignored != self._ignored:
            self._clear_words(episode.automaton.ignored)
        if episode.has_goal:
            self._classes = [x for x in self._classes if x.output.reward < math.inf]
        if episode.automaton.machine != self._machine:
            self._machine = episode.automaton.machine
            self._preempt_until = 2 * episode.total_steps + config.query_grace_steps
        observed = self._read_episode(episode)
        for output in observed.goals:
            if not any(reward_class.contains_output(output) for reward_class in self._classes):
                self._preempt_until = 2 * episode.total_steps + config.query_grace_steps
                self._classes.append(RewardClass(output, config.same_reward_ratio))
                for earlier in self._episodes:
                    self._classes[-1].add_episode(earlier)
        for reward_class in self._classes:
            rewarded = reward_class.add_episode(observed)
            del reward_class.unrewarded[: -config.remembered_episodes]
            if reward_class is self._running:
                if rewarded or not self._is_inconclusive(observed.word, reward_class):
                    reward_class.send_response(rewarded)
            elif rewarded and not reward_class.queries and self._is_new(rewarded, reward_class):
                reward_class.queries = self._generate_queries(reward_class, rewarded, episode)
                reward_class.send_response(None)
        self._episodes.append(observed)
        self._running = None

    def _is_inconclusive(self, word: Word, reward_class: RewardClass) -> bool:
        """Whether to retry a query, because stray labels occurred and some cancel a reward."""
        reward_class.retry_count += 1
        return (
            reward_class.retry_count <= self.config.max_query_retries
            and remove_repeats(word) != remove_repeats(reward_class.next_query or ())
            and any(is_subsequence(reward_class.shortest, x) for x in reward_class.unrewarded)
        )

    def _clear_words(self, ignored: frozenset[str]) -> None:
        """Stored words are invalid once other propositions are `ignored`."""
        self._ignored = ignored
        self._classes = []
        self._episodes: deque[_EpisodeWord] = deque(maxlen=self.config.remembered_episodes)
        self._running = None

    def _find_class(self, first_word_only: bool) -> RewardClass | None:
        for reward_class in self._classes:
            if reward_class.queries and not (first_word_only and reward_class.minimized_words):
                return reward_class
        return None

    def _is_new(self, word: Word, reward_class: RewardClass) -> bool:
        return (
            len(reward_class.minimized_words) < self.config.max_words_per_reward
            and len(word) <= self.config.max_word_length
            and not any(is_subsequence(known, word) for known in reward_class.minimized_words)
        )

    def _read_episode(self, episode: EpisodeView) -> _EpisodeWord:
        edges, events = episode.automaton.edges_by_event, episode.automaton.event_of_label
        word: list[Label] = []
        goals: dict[_Output, int] = {}
        state = repeat_count = 0
        threshold = self._compute_outlier_threshold(episode)
        for label, observed in zip(episode.labels, episode.rewards, strict=True):
            reward, state, _, terminates = edges[events[label]][state]
            if label:
                reward = math.inf if observed > threshold else reward
                is_goal = episode.is_goal(reward, terminates)
                repeat_count = repeat_count + 1 if word[-1:] == [label] else 1
                if repeat_count <= self.config.max_label_repeats or is_goal:
                    word.append(label)
                if is_goal:
                    goals.setdefault(_Output(reward, terminates), len(word) - 1)
        return _EpisodeWord(tuple(word), goals)

    def _compute_outlier_threshold(self, episode: EpisodeView) -> float:
        """Until the hypothesis has a goal, a reward above this is one that it fails to explain."""
        if episode.has_goal or not episode.rewards:
            return math.inf
        self._recent_rewards.extend(episode.rewards)
        rewards = np.array(self._recent_rewards)
        median = np.median(rewards)
        deviation = 1.48 * np.median(np.abs(rewards - median))
        return max(0.0, float(median + self.config.outlier_z_score * deviation))

    def _generate_queries(
        self, reward_class: RewardClass, word: Word, episode: EpisodeView
    ) -> Queries:
        minimizer = TraceMinimizer(word, reward_class.unrewarded, self.config, self.rng)
        labels = [label for label in episode.alphabet if label in word]
        candidates = [*generate_edits(advised, labels) for advised in self.get_advised_words()]
        yield from minimizer.minimize_word(candidates)
        reward_class.minimized_words.append(minimizer.word)
        # Under noise, inference needs repeated samples of a reward before it explains it.
        for _ in range(self.config.max_replays):
            if not episode.has_goal:
                yield minimizer.word
        yield from minimizer.try_variations(episode.alphabet, self.controller.estimate_cost)
        reward_class.minimized_words.append(minimizer.word)
