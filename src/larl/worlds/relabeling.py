"""The labels that a policy with its own labeling function sees in a task's true model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label
from larl.automata.sample import Alphabet
from larl.data.expressions import LabelExpressions
from larl.data.labeling import DETECTIONS, read_detections
from larl.worlds.mdp import LabeledMdp


def relabel_outcomes(
    model: LabeledMdp, function: LabelExpressions | None, label_filter: LabelExpressions | None
) -> tuple[Sequence[Label], NDArray[np.int32]]:
    """An alphabet, and symbols in the shape of `model.symbols`."""
    if function is None and label_filter is None:
        return model.alphabet, model.symbols
    alphabet, symbols = Alphabet(), np.zeros(model.symbols.shape, np.int32)
    for index, symbol in np.ndenumerate(model.symbols):
        transition, label = (
            (index[0], index[1], int(model.targets[index])),
            model.alphabet[int(symbol)],
        )
        if function is not None:
            label = function(*transition, {"labels": label})
        if label_filter is not None:
            label = label_filter(*transition, {DETECTIONS: read_detections(label)})
        symbols[index] = alphabet[label]
    return list(alphabet), symbols
