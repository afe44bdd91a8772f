"""Words that every positive episode contains as a subsequence, and that negative prefixes do not.

A word is grown backwards from the reward. Matching its letters as late as possible leaves each
episode with one position, before which the rest of the word must be found. Once the position
falls before the episode's start, the episode does not contain the word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import Sample
from larl.inference.config import SubsequenceConfig
from larl.inference.subsampling import EpisodeMask
from larl.tiered_jit import call_kernel

type Costs = NDArray[np.int64]
type Positions = NDArray[np.int32]

EDIT_COST = 2
"""The cost of a missing, extra or wrong subgoal. One that is only narrowed costs 1."""
INFINITE_COST = 1000


class Template(NamedTuple):
    """Subgoals to stay close to, as letters. If `binding`, none may be dropped or replaced."""

    letters: Sequence[int] = ()
    binding: bool = False


class Word(NamedTuple):
    """Letters, the cost of making them from the template, and the negative prefixes with them."""

    letters: list[int]
    cost: int
    covered_negatives: EpisodeMask


class _Beam(NamedTuple):
    """One row per word. `costs[:, j]` is the cost of making it from the template's last j."""

    words: NDArray[np.intp]
    positive: Positions
    negative: Positions
    costs: Costs

    def select_rows(self, rows: NDArray[np.intp]) -> _Beam:
        return _Beam(self.words[rows], self.positive[rows], self.negative[rows], self.costs[rows])


class WordSearch:
    """`sample` holds `positive_count` rewarded prefixes, shortest first, then negative episodes.

    Each episode is also a negative prefix, without its last step if that was rewarded.
    `letters[symbol, letter]` says which labels count as which letter; the empty label is skipped.
    `letter_costs` are the costs of adding each letter to a word.
    """

    def __init__(
        self,
        sample: Sample,
        positive_count: int,
        letters: NDArray[np.bool_],
        letter_costs: Costs,
        config: SubsequenceConfig,
    ) -> None:
        self._config, self._positive_count = config, positive_count
        events = np.flatnonzero(sample.symbols)
        symbols = np.concatenate([np.zeros(1, np.int32), sample.symbols[events]])
        bounds = (np.searchsorted(events, sample.bounds) + 1).astype(np.int32)
        self._letters, self._letter_costs = letters, letter_costs
        self._starts, self._stops = bounds[:-1], bounds[1:]
        self._previous = np.zeros((len(symbols) + 1, letters.shape[1]), np.int32)
        self._embeddings = np.full((bounds[1], len(sample)), len(symbols) + 1, np.int32)
        call_kernel(_find_previous, symbols, np.ascontiguousarray(letters), self._previous)
        call_kernel(_find_embeddings, symbols, bounds, self._embeddings)

    def find_nearest(self, template: Template, max_cost: int, width: int) -> Word | None:
        """The cheapest word found that no negative prefix contains."""
        everything = np.ones(len(self._starts), np.bool_)
        return self._run_beam_search(template, everything, (0, max_cost + 1), width)

    def find_most_selective(self, negatives: EpisodeMask, width: int) -> Word | None:
        """The word found that the fewest of `negatives` contain, and then is shortest."""
        return self._run_beam_search(Template(), negatives, (int(negatives.sum()), 0), width)

    def _run_beam_search(
        self, template: Template, negatives: EpisodeMask, best_rank: tuple[int, int], width: int
    ) -> Word | None:
        """A beam search. Words are ranked by the negative prefixes that contain them, then cost."""
        substitutions, deletions = self._compute_edit_costs(template)
        beam, best = self._make_initial_beam(negatives, deletions), None
        for length in range(1, self._config.max_word_length):
            beam = self._extend_beam(beam, substitutions, deletions)
            if not len(beam.words):
                break
            containing = beam.negative >= self._starts
            counts = containing.sum(axis=1)
            row = int(np.lexsort((beam.costs[:, -1], counts))[0])
            if (counts[row], beam.costs[row, -1]) < best_rank:
                best_rank = int(counts[row]), int(beam.costs[row, -1])
                best = Word(beam.words[row, ::-1].tolist(), best_rank[1], containing[row])
            # A word that some negative contains is useful only as a short conjunct.
            if length == self._config.max_conjunct_length and best_rank[0]:
                best_rank = 0, INFINITE_COST
            beam = self._prune_beam(beam, best_rank, width)
        return best

    def _compute_edit_costs(self, template: Template) -> tuple[Costs, Costs]:
        """The cost of each letter at each subgoal's index, and of dropping the last j."""
        change = INFINITE_COST if template.binding else EDIT_COST
        subgoals = self._letters[:, list(template.letters)[::-1]].astype(np.float32)
        letters = self._letters.astype(np.float32)
        shared = letters.T @ subgoals
        narrower, wider = shared == letters.sum(axis=0)[:, None], shared == subgoals.sum(axis=0)
        substitutions = np.where(narrower, np.where(wider, 0, 1), change)
        return substitutions, change * np.arange(len(template.letters) + 1)

    def _make_initial_beam(self, negatives: EpisodeMask, deletions: Costs) -> _Beam:
        negative = self._stops.copy()
        negative[: self._positive_count] -= 1
        negative[~negatives] = 0
        positive = self._stops[: self._positive_count]
        return _Beam(np.zeros((1, 0), np.intp), positive[None], negative[None], deletions[None])

    def _extend_beam(self, beam: _Beam, substitutions: Costs, deletions: Costs) -> _Beam:
        """Each word with each letter in front that leaves it in all the positive episodes."""
        positive = self._previous[beam.positive]
        possible = (positive >= self._starts[: self._positive_count, None]).all(axis=1)
        rows, letters = np.nonzero(possible)
        before = beam.costs[rows]
        costs = before + self._letter_costs[letters, None]
        if len(deletions) > 1:
            np.minimum(costs[:, 1:], before[:, :-1] + substitutions[letters], out=costs[:, 1:])
            costs = np.minimum.accumulate(costs - deletions, axis=1) + deletions
        words = np.concatenate([beam.words[rows], letters[:, None]], axis=1)
        negative = self._previous.take(beam.negative[rows] * len(substitutions) + letters[:, None])
        return _Beam(words, positive[rows, :, letters], negative, costs)

    def _prune_beam(self, beam: _Beam, best_rank: tuple[int, int], width: int) -> _Beam:
        """The words that can still improve, ordered by how little of the negatives remains."""
        count, positive, negative = self._positive_count, beam.positive, beam.negative
        inseparable = negative >= self._embeddings[positive[:, 0] - 1]
        inseparable[:, :count] |= negative[:, :count] == positive
        errors, cost = inseparable.sum(axis=1), beam.costs.min(axis=1)
        remaining = np.maximum(negative - self._starts + 1, 0).sum(axis=1)
        remaining_ratio = remaining / (positive - self._starts[:count] + 1).sum(axis=1)
        rows = np.lexsort((beam.costs.sum(axis=1), remaining_ratio, cost, errors))
        can_improve = (errors < best_rank[0]) | (errors == best_rank[0]) & (cost < best_rank[1])
        return beam.select_rows(rows[can_improve[rows]][:width])


@njit(cache=True)
def _find_previous(
    symbols: NDArray[np.int32], letters: NDArray[np.bool_], previous: Positions
) -> None:
    """For each position and letter, the position of the letter's latest occurrence before it."""
    for position in range(1, len(symbols)):
        for letter in range(letters.shape[1]):
            occurs = letters[symbols[position], letter]
            previous[position + 1, letter] = position if occurs else previous[position, letter]


@njit(cache=True)
def _find_embeddings(symbols: NDArray[np.int32], bounds: Positions, embeddings: Positions) -> None:
    """Where each episode first contains the first k events of the shortest positive one.

    Any start of a word that the positive episode holds in those events, this episode holds too.
    """
    for episode in range(len(bounds) - 1):
        matched = 0
        embeddings[0, episode] = bounds[episode]
        for position in range(bounds[episode], bounds[episode + 1]):
            if matched + 1 < len(embeddings) and symbols[position] == symbols[1 + matched]:
                matched += 1
                embeddings[matched, episode] = position + 1
