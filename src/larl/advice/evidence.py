"""Observations that rank and refute candidate DFAs, and their text in prompts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import numpy as np

from larl import automata
from larl.advice.config import QUERY_CONFIG
from larl.automata import Counterexample, Dfa, Label, RewardMachine, Sample
from larl.errors import LarlError


@dataclass(frozen=True)
class Evidence:
    sample: Sample | None = None
    refuted: Sequence[tuple[Dfa, Counterexample]] = ()
    unrewarded: tuple[Dfa, Sequence[Label]] | None = None

    def find_counterexample(self, dfa: Dfa) -> Counterexample | None:
        return None if self.sample is None else automata.shortest_refutation(dfa, self.sample)

    def count_false_positives(self, dfa: Dfa) -> int:
        """The number of unrewarded steps on which `dfa` enters an accepting state."""
        if self.sample is None:
            return 0
        table = RewardMachine.from_dfa(dfa, ends=False).table(self.sample.alphabet)
        states = automata.compute_machine_states(table.next, self.sample)
        is_accepting = table.reward[states, self.sample.symbols] > 0
        return int(np.count_nonzero(is_accepting & (self.sample.rewards <= 0)))

    def select_candidate(self, candidates: Sequence[Dfa]) -> Dfa:
        """Merge equivalent candidates; rank by false positives, then votes, then state count."""
        votes = Counter[Dfa]()
        for candidate in candidates:
            votes[next((dfa for dfa in votes if are_equivalent(dfa, candidate)), candidate)] += 1
        if len(votes) == 1:
            return candidates[0]
        return min(votes, key=lambda dfa: (self.count_false_positives(dfa), -votes[dfa], len(dfa)))


def are_equivalent(first: Dfa, second: Dfa) -> bool:
    try:
        return first == second or automata.difference(first, second) is None
    except LarlError:  # the comparison exceeded its work limit, which must not end the run
        return False


def format_episode(dfa: Dfa, labels: Sequence[Label]) -> str:
    """The episode's events in order. A long episode is abridged with "...".

    It keeps the events that change the DFA's state, each first occurrence, and the last few.
    """
    limit = QUERY_CONFIG.max_episode_events
    states = list(accumulate(labels, dfa.step, initial=dfa.initial))
    steps = [step for step, label in enumerate(labels) if label]
    runs = [list(run) for _, run in groupby(steps, key=labels.__getitem__)]
    state_changes = [
        index for index, run in enumerate(runs) if any(states[t] != states[t + 1] for t in run)
    ]
    first_indices = {labels[run[0]]: index for index, run in reversed(list(enumerate(runs)))}
    tail_start = 0 if len(runs) <= limit else len(runs) - QUERY_CONFIG.trailing_episode_events
    kept = {*state_changes[:limit], *sorted(first_indices.values())[:limit]}
    kept.update(range(tail_start, len(runs)))
    parts = []
    for index in sorted(kept):
        if index and index - 1 not in kept:
            parts.append("...")
        count = len(runs[index])
        repetitions = f" ({count} times)" * (count > 1)
        parts.append(automata.format_label(labels[runs[index][0]]) + repetitions)
    if labels and not labels[-1]:
        parts.append("(a step with no event)")
    return ", ".join(parts)
