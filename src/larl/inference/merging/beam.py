"""One pass of beam search over red-blue merges. With width 1 it is evidence-driven merging."""

from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from larl.automata.tables import restrict_transitions
from larl.inference.config import BeamConfig
from larl.inference.merging import kernels
from larl.inference.merging.tree import EvidenceTree


def run_beam_search(
    tree: EvidenceTree, width: int, max_states: int, lookahead_operations: float, config: BeamConfig
) -> Generator[int, None, NDArray[np.int32] | None]:
    """Yields the operations of each level, and returns the most probable transitions found.

    A level resolves one blue edge in each hypothesis. Returns None if all exceed `max_states`.
    Lookahead among the blue edges stops after `lookahead_operations` operations.
    """
    beam = kernels.Beam(np.zeros((64, width, 3), np.int64), np.zeros((64, 3), np.int64))
    beam.path[0, -1] = red_count = kernels.SINK + 1
    totals, red_counts, level, reported = np.zeros(1), np.array([red_count]), 0, 0
    # The evidence assumes independent outputs, so on a regular sample it is overconfident.
    max_discrepancy = max(config.min_discrepancy, config.discrepancy_per_width * width)
    while len(totals):
        blues, counts = np.empty((2, len(totals)), np.int64)
        scores = np.full((len(totals) + 1, red_counts.max() + 1), -np.inf)
        lookahead = config.lookahead if reported < lookahead_operations else 1
        arguments = tree.model, beam, level, lookahead, config.parameters, blues, counts, scores
        while not tree.call_kernel(kernels.expand_beam, *arguments):
            tree.grow_trail()
        yield tree.work - reported + config.operations_per_level
        reported = tree.work
        if not blues.any() and len(totals) == 1:
            return _remove_unused_sink(tree.get_transitions())
        if not counts[totals.argmax()]:
            width = 1  # What remains has only default outputs, and gives too little evidence.
        scores = scores[:-1]
        scores[:, max_states + 1 :] = -np.inf
        parents, choices = np.nonzero(scores > scores.max(axis=1, keepdims=True) - max_discrepancy)
        totals = totals[parents] + scores[parents, choices]
        # The order of the parents is kept, so that consecutive hypotheses share most decisions.
        kept = np.sort(np.argsort(-totals, kind="stable")[:width])
        parents, choices, totals = parents[kept], choices[kept], totals[kept]
        red_counts, level = np.maximum(red_counts[parents], choices + 1), level + 1
        if level == len(beam.nodes):
            beam = kernels.Beam._make(np.concatenate([array, array]) for array in beam)
        beam.nodes[level, : len(kept)].T[:] = parents, blues[parents], choices
    return None


def _remove_unused_sink(next_state: NDArray[np.int32]) -> NDArray[np.int32]:
    is_used = np.ones(len(next_state), np.bool_)
    is_used[kernels.SINK] = (np.delete(next_state, kernels.SINK, axis=0) == kernels.SINK).any()
    return restrict_transitions(next_state, is_used, np.ones(next_state.shape, np.bool_))
