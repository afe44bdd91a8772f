"""The labels as they were observed, while a dataset holds their projection onto some names."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.data.dynamic_array import DynamicArray


class LabelProjection:
    def __init__(self, alphabet: Sequence[Label], symbols: NDArray[np.int32]) -> None:
        self.names: frozenset[str] | None = None
        self.alphabet = list(alphabet)
        self.symbol = DynamicArray(np.int32)
        self.symbol.extend(symbols)
        self._symbols = {label: symbol for symbol, label in enumerate(alphabet)}

    def add_label(self, label: Label) -> Label:
        """Record the label of one step, and return its projection."""
        self.symbol.append(symbol := self._symbols.setdefault(label, len(self.alphabet)))
        if symbol == len(self.alphabet):
            self.alphabet.append(label)
        return self.project_label(label)

    def project_label(self, label: Label) -> Label:
        return label if self.names is None else label & self.names
