"""An inverted index from propositions to the labels that contain them."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from larl.automata import EMPTY, Label


class PropositionIndex:
    def __init__(self, alphabet: Sequence[Label]) -> None:
        self._alphabet = alphabet
        self.names = sorted(EMPTY.union(*alphabet))
        self.index_of = {name: index for index, name in enumerate(self.names)}
        indices = np.fromiter(map(self.index_of.__getitem__, chain(*alphabet)), np.int16)
        symbols = np.repeat(np.arange(len(alphabet), dtype=np.int32), list(map(len, alphabet)))
        self._symbols = symbols[np.argsort(indices, kind="stable")]
        self._starts = np.append(0, np.cumsum(np.bincount(indices)))

    def get_mask(self, name: str) -> NDArray[np.bool_]:
        """For each label, whether it contains `name`."""
        mask = np.zeros(len(self._alphabet), np.bool_)
        if (index := self.index_of.get(name)) is not None:
            mask[self._symbols[self._starts[index] : self._starts[index + 1]]] = True
        return mask

    def project_alphabet(self, names: Iterable[str]) -> tuple[list[Label], NDArray[np.int32]]:
        """The labels restricted to `names`, the empty one first, and each label's new symbol."""
        labels, symbols = [EMPTY], np.zeros(len(self._alphabet), np.int32)
        for name in sorted(names):
            codes = 2 * symbols + self.get_mask(name)
            occurs = np.bincount(codes) > 0
            symbols = (np.cumsum(occurs, dtype=np.int32) - 1)[codes]
            kept = np.flatnonzero(occurs).tolist()
            labels = [
                labels[code >> 1] | {name} if code & 1 else labels[code >> 1] for code in kept
            ]
        return labels, symbols
