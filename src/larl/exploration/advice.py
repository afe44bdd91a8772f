"""Follows advice to acceptance. Advice orders exploration, and never changes a reward."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from larl.automata import Dfa, Label, intersection
from larl.errors import LarlError
from larl.exploration.episode import restart_episode
from larl.exploration.label_search import visit_labels
from larl.exploration.protocols import EpisodeView, Word
from larl.exploration.strategy import BaseStrategy
from larl.exploration.words import remove_repeats


class _DfaRun(NamedTuple):
    state: int
    word: Word  # the labels that changed the state
    accepted_length: int  # the steps up to the first acceptance, or 0


@dataclass
class AdviceTarget:
    dfa: Dfa
    attempt_count: int = 0
    next_attempt_step: float = 0
    accepted_word: Word | None = None
    is_repeated: bool = False
    exact_attempt_count: int = 0
    is_reported: bool = False

    def run_dfa(self, episode: EpisodeView) -> _DfaRun:
        automaton = episode.automaton
        next_states, accepting = (part.tolist() for part in self.dfa.table(automaton.labels))
        state, word = 0, []
        for length, label in enumerate(episode.labels, 1):
            previous, state = state, next_states[state][automaton.event_of_label[label]]
            if state != previous and label:
                word.append(label)
            if accepting[state]:
                return _DfaRun(state, tuple(word), length)
        return _DfaRun(state, tuple(word), 0)

    def record_acceptance(self, episode: EpisodeView) -> int:
        """Returns the steps up to acceptance in this episode, or 0."""
        _, word, length = self.run_dfa(episode)
        if length and self.accepted_word is None:
            self.accepted_word = word
        return length


@dataclass(eq=False)
class AdviceFollower[A](BaseStrategy[A]):
    """Preempts while the controller has a plan for advice that has never been accepted."""

    def __post_init__(self) -> None:
        self.advice: tuple[Dfa, ...] = ()
        self.targets: list[AdviceTarget] = []
        self.unrewarded: list[tuple[Dfa, Sequence[Label]]] = []
        self._all_targets: dict[Dfa, AdviceTarget] = {}
        self._followed: list[AdviceTarget] = []
        self._last_search = (0, 0.0)

    def set_advice(self, advice: Sequence[Dfa]) -> None:
        """The conjunction comes first, then each DFA alone, since they may conflict."""
        if tuple(advice) != self.advice:
            self.advice = tuple(advice)
            dfas = list(advice)
            if len(advice) > 1:
                with suppress(LarlError):  # The product may exceed the size limit.
                    dfas.insert(0, intersection(*advice))
            self.targets = [self._all_targets.setdefault(dfa, AdviceTarget(dfa)) for dfa in dfas]
            self._last_search = (0, 0.0)

    def get_accepted_words(self) -> list[Word]:
        return [x.accepted_word for x in self._all_targets.values() if x.accepted_word]

    def get_weight(self, episode: EpisodeView) -> float:
        label_count, step_count = len(episode.automaton.labels), episode.total_steps
        if label_count == self._last_search[0] and step_count < self._last_search[1]:
            return 0
        for target in self.targets:
            is_due = target.accepted_word is None and step_count >= target.next_attempt_step
            if is_due and self.controller.can_follow_dfa(target.dfa):
                self._next_target = target
                return math.inf
        self._last_search = label_count, 1.05 * step_count
        return 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        target, controller = self._next_target, self.controller
        target.attempt_count += 1
        if is_retry := target.attempt_count > 1:
            target.next_attempt_step = 1 + self.config.advice_retry_growth * episode.total_steps
        if is_retry or not controller.can_follow_dfa(target.dfa, target.run_dfa(episode).state):
            yield from restart_episode(episode)
        self._followed.append(target)
        yield from self.follow_target(target, episode)
        target.record_acceptance(episode)

    def follow_target(self, target: AdviceTarget, episode: EpisodeView) -> Iterator[A]:
        state, _, accepted_length = target.run_dfa(episode)
        if not accepted_length:
            yield from self.controller.follow_dfa(target.dfa, state)

    def report_unrewarded(self, episode: EpisodeView) -> None:
        """At the end of an episode, list the advice that was accepted without a reward."""
        for target in self._followed:
            length = target.record_acceptance(episode)
            # An attempt that the environment ended may have been unlucky, so it is retried sooner.
            delay = len(episode.labels) * target.attempt_count * self.config.advice_retry_delay
            target.next_attempt_step = min(target.next_attempt_step, episode.total_steps + delay)
            is_new = target.accepted_word and not target.is_reported and target.dfa in self.advice
            if is_new and max(episode.rewards) <= 0:
                target.is_reported = True
                self.unrewarded.append((target.dfa, episode.labels[:length]))
        self._followed.clear()


@dataclass(eq=False)
class AdviceRepeater[A]:
    """Retries advice that was accepted without a reward.

    Advice with one wrong milestone is rewarded if all labels occur between two runs of it. Right
    advice is rewarded once no other label, which may reset the task, occurs among its milestones.
    """

    follower: AdviceFollower[A]

    def get_weight(self, episode: EpisodeView) -> float:
        return math.inf if not episode.has_goal and self._find_target() else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        follower = self.follower
        if not (target := self._find_target()):
            return
        if not target.is_repeated:
            target.is_repeated = True
            yield from follower.follow_target(target, episode)
            yield from visit_labels(follower, episode, episode.alphabet)
            yield from follower.controller.follow_dfa(target.dfa)
        else:
            target.exact_attempt_count += 1
            word = target.accepted_word or ()
            yield from restart_episode(episode)
            for label in word:
                yield from follower.controller.reach_labels([label], avoid_others=True)
            if remove_repeats([*filter(None, episode.labels)]) == remove_repeats(word):
                target.exact_attempt_count = follower.config.max_cover_attempts
        yield None  # These labels would lengthen the first rewarded word.

    def observe_episode(self, episode: EpisodeView) -> None:
        pass

    def _find_target(self) -> AdviceTarget | None:
        limit, targets = self.follower.config.max_cover_attempts, self.follower.targets
        return next((x for x in targets if x.accepted_word and x.exact_attempt_count < limit), None)
