"""A transition cover of the hypothesis with state identification, as in the Wp-method.

Each label in each state is followed by the shortest word to a goal, which identifies the edge's
target. A back edge is also followed by the shortest words from the states that it skips.
"""

from collections.abc import Collection, Iterator

from larl.exploration.episode import restart_episode
from larl.exploration.hypothesis_test import Events, HypothesisTest
from larl.exploration.protocols import EpisodeView


class TransitionCover[A](HypothesisTest[A]):
    def get_weight(self, episode: EpisodeView) -> float:
        return self.config.cover_weight if episode.has_goal and not self.is_complete(episode) else 0

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        yield from restart_episode(episode)
        if self.is_complete(episode):
            return
        source, word = test = min(self._attempts, key=self._attempts.__getitem__)
        self._attempts[test] += 1
        if self._attempts[test] >= self.config.max_cover_attempts:
            del self._attempts[test]
        labels = episode.automaton.labels
        for event in word if (yield from self._reach_state(episode, source)) else ():
            if not (yield from self.controller.reach_labels([labels[event]], True)):
                break
        yield None

    def _build_suite(self, episode: EpisodeView) -> None:
        edges = [(state, event) for state in range(len(self.rewards)) for event in self.events]
        goals = [
            (s, e) for s, e in edges if episode.is_goal(self.rewards[s][e], self.terminates[s][e])
        ]
        best_reward = max((self.rewards[s][e] for s, e in goals), default=0)
        min_reward = min(best_reward, self.config.same_reward_ratio * best_reward)
        suffixes = self._find_shortest_words(
            {s: (e,) for s, e in reversed(goals) if self.rewards[s][e] >= min_reward}
        )
        self._attempts: dict[tuple[int, Events], int] = {}
        self._tests_by_edge: dict[tuple[int, int], list[Events]] = {}
        for state, event in edges:
            if len(self._attempts) < self.config.max_cover_tests:
                words = [(event, *suffix) for suffix in self._list_suffixes(state, event, suffixes)]
                self._tests_by_edge[state, event] = words
                self._attempts |= {(state, word): 0 for word in words}

    def _list_suffixes(
        self, state: int, event: int, suffixes: dict[int, Events]
    ) -> Collection[Events]:
        target = self.next_states[state][event]
        if self.terminates[state][event] or target not in suffixes:
            return [()]
        suffix, min_length = suffixes[target], len(suffixes.get(state, ()))
        if self.rewards[state][event] > 0 or not min_length:
            return [suffix]
        return [suffix[start:] for start in range(1 + max(0, len(suffix) - min_length))]

    def _has_tests(self) -> bool:
        return bool(self._attempts)

    def _record_episode(self, events: list[int]) -> None:
        state = 0
        for index, event in enumerate(events):
            for word in self._tests_by_edge.get((state, event), ()):
                if word == tuple(events[index : index + len(word)]):
                    self._attempts.pop((state, word), None)
            state = self.next_states[state][event]
