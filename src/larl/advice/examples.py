"""Words that a DFA accepts and rejects, for a user to compare with the intended task."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice, zip_longest

from larl.automata import Dfa, Label, normalize_label, shortest_accepted

type Word = tuple[Label, ...]


def find_example_words(
    dfa: Dfa, names: Iterable[str] = (), count: int = 4, search_limit: int = 2_000
) -> dict[str, list[Word]]:
    """The shortest accepted words and single edits of the first, as "accepted" and "rejected"."""
    witness = shortest_accepted(dfa)
    if witness is None:
        return {"accepted": [], "rejected": [()]}
    events = [normalize_label([name]) for name in dict.fromkeys([*names, *sorted(dfa.names)])]
    paths = list(islice(_iter_simple_paths(dfa, events, search_limit), count)) or [tuple(witness)]
    words = dict.fromkeys(chain(paths, islice(_iter_edits(paths[0], events), search_limit)))
    return {
        "accepted": list(islice(filter(dfa.accepts, words), count)),
        "rejected": list(islice(filterfalse(dfa.accepts, words), count)),
    }


def _iter_simple_paths(dfa: Dfa, events: list[Label], search_limit: int) -> Iterator[Word]:
    """Accepted words of single events that visit no state twice, shortest first."""
    queue: deque[tuple[Word, tuple[str, ...]]] = deque([((), (dfa.initial,))])
    for _ in range(search_limit):
        if not queue:
            return
        word, states = queue.popleft()
        if states[-1] in dfa.accepting:
            yield word
            continue
        for event in events:
            if (state := dfa.step(states[-1], event)) not in states:
                queue.append(((*word, event), (*states, state)))


def _iter_edits(word: Word, events: list[Label]) -> Iterator[Word]:
    """Deletions, transpositions, insertions and label extensions, interleaved."""
    indices, prefix = range(len(word)), word[:-1]
    deletions = (word[:i] + word[i + 1 :] for i in reversed(indices))
    transpositions = ((*word[:i], word[i + 1], word[i], *word[i + 2 :]) for i in indices[:-1])
    unused_first = sorted(events, key=lambda event: event in word)
    insertions = ((*prefix, event, *word[-1:]) for event in unused_first)
    # One more true proposition in the last label shows what a guard forbids.
    extensions = ((*prefix, label | event) for label in word[-1:] for event in unused_first)
    for edits in zip_longest(deletions, transpositions, insertions, extensions):
        yield from (edit for edit in edits if edit is not None)
