"""A conformance test of the hypothesis, as in the W-method of active automata learning.

The suite holds, from each hypothesis state, every word of `depth` observed labels. The words
overlap in long episodes.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from larl.exploration.episode import restart_episode
from larl.exploration.hypothesis_test import HypothesisTest
from larl.exploration.protocols import EpisodeView

# A machine state followed by events.
type TestWord = tuple[int, ...]


class ConformanceTester[A](HypothesisTest[A]):
    depth = word_count = executed_count = 0

    def get_weight(self, episode: EpisodeView) -> float:
        if episode.total_steps < self.config.grace_steps or self.is_complete(episode):
            return 0
        return self.config.conformance_weights[episode.has_goal]

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        """Go to a state with untested words, then always extend the least executed word."""
        yield from restart_episode(episode)
        weights = np.maximum(self._untested_counts, 0.1)
        state = int(self.rng.choice(len(weights), p=weights / weights.sum()))
        if not (yield from self._reach_state(episode, state)):
            self._attempt_count += self.depth
            return
        counts, states, events = Counter[TestWord](), [state], [0]
        step_count, repeat_count = len(episode.labels), 0
        while repeat_count < 2 * self.depth and not self.is_outdated(episode):
            for label in filter(None, episode.labels[step_count:]):
                self._append_event(states, events, episode.automaton.event_of_label[label])
            step_count, prefix = (
                len(episode.labels),
                self._get_suffix(states, events, self.depth - 1),
            )
            options = self._list_events(events[-1])
            # Among equally executed words, those that terminate come last.
            costs = [
                self._counts[*prefix, x] + counts[*prefix, x] + self.terminates[states[-1]][x] / 2
                for x in options
            ]
            event = options[int(np.argmin(self.rng.random(len(options)) / 4 + costs))]
            repeat_count = repeat_count + 1 if min(costs) >= 1 else 0
            counts[*prefix, event] += 1
            self._attempt_count += 1
            if not (
                yield from self.controller.reach_labels([episode.automaton.labels[event]], True)
            ):
                repeat_count += self.depth

    def _build_suite(self, episode: EpisodeView) -> None:
        """The depth suffices for `assumed_state_count` states, within `max_test_words`."""
        config, state_count = self.config, len(self.next_states)
        self._counts = Counter[TestWord]()
        self._untested_counts: list[float] = []
        self._attempt_count = self._progress_attempt = 0
        self.executed_count = self.depth = self.word_count = 0
        # Words that can be extended, by their last state and event.
        words = Counter({(state, 0): 1 for state in range(state_count)})
        for depth in range(1, max(2, config.assumed_state_count + 1 - state_count) + 1):
            word_count = sum(n * len(self._list_events(event)) for (_, event), n in words.items())
            if not word_count or (
                depth > 1 and word_count > config.max_test_words[episode.has_goal]
            ):
                return
            self.depth, self.word_count = depth, word_count
            self._untested_counts = [word_count / state_count] * state_count
            previous_words, words = words, Counter()
            for (state, previous), count in previous_words.items():
                for event in self._list_events(previous):
                    if not self.terminates[state][event]:
                        words[self.next_states[state][event], event] += count

    def _has_tests(self) -> bool:
        """Words that the environment cannot produce are abandoned once attempts stop gaining."""
        config = self.config
        max_attempts = config.attempts_per_test_word * self.word_count + config.min_rollout_steps
        max_attempts = max(max_attempts, config.stagnation_factor * self._progress_attempt)
        is_covered = self.executed_count >= config.test_coverage * self.word_count
        return not is_covered and self._attempt_count < max_attempts

    def _record_episode(self, events: list[int]) -> None:
        states, word_events = [0], [0]
        for event in events:
            terminates = self.terminates[states[-1]][event]
            if self._append_event(states, word_events, event):
                for length in range(1, min(self.depth + 1, len(states))):
                    self._counts[word := self._get_suffix(states, word_events, length)] += 1
                    if length == self.depth and self._counts[word] == 1:
                        self.executed_count += 1
                        max_attempt = self.config.max_stagnation_attempts
                        self._progress_attempt = min(self._attempt_count, max_attempt)
                        self._untested_counts[word[0]] -= 1
            if terminates:
                return

    @property
    def _has_repeats(self) -> bool:
        """Immediate repeats are in the suite only where there are too few labels to alternate."""
        return len(self.events) < 3

    def _list_events(self, previous: int) -> list[int]:
        return [event for event in self.events if event != previous or self._has_repeats]

    def _append_event(self, states: list[int], events: list[int], event: int) -> bool:
        """False for a repeat that the suite omits. If it changes the state, the word restarts."""
        state = self.next_states[states[-1]][event]
        if event != events[-1] or self._has_repeats:
            states.append(state)
            events.append(event)
            return True
        if state != states[-1]:
            states[:], events[:] = [state], [0]
        return False

    @staticmethod
    def _get_suffix(states: list[int], events: list[int], length: int) -> TestWord:
        start = max(0, len(states) - 1 - length)
        return states[start], *events[start + 1 :]
