import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from larl.exploration import ExplorationConfig, TraceMinimizer, find_match_end, generate_edits


def minimize_word(target, rewarded, candidates=()):
    """The minimizer's result, with an oracle that rewards the subsequence `target`."""
    rewarded = rewarded[: find_match_end(target, rewarded) + 1]
    rng = np.random.default_rng(0)
    minimizer = TraceMinimizer(rewarded, [rewarded[:-1]], ExplorationConfig(), rng)
    queries, response = minimizer.minimize_word(candidates), None
    while True:
        try:
            query = queries.send(response)
        except StopIteration:
            return minimizer.word
        end = find_match_end(target, query)
        response = None if end is None else query[: end + 1]
        minimizer.unrewarded.append(query[:end])


@settings(max_examples=60)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_minimization_ends_with_the_target_word(target, rng):
    rewarded = tuple(label for _ in target for label in rng.sample(range(1, 7), 6))
    assert minimize_word(target, rewarded) == tuple(target)


def test_candidates_near_the_advice_give_the_same_word():
    target, advised = (1, 2, 3, 4, 5, 6, 1, 3), (1, 2, 3, 7, 5, 6, 1, 3)
    rewarded = (*advised, 8, 7, 6, 5, 4, 3, 2, 1, *advised)
    assert minimize_word(target, rewarded, generate_edits(advised, range(1, 9))) == target
