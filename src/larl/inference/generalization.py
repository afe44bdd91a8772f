"""From a candidate to a machine that also predicts the cells that the sample leaves open."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from larl.automata import MachineTable, RewardMachine, compute_machine_states
from larl.automata.tables import make_self_loops
from larl.inference.candidate import Candidate
from larl.inference.problem import Problem


def generalize_candidate(problem: Problem, candidate: Candidate) -> Candidate:
    """Give each cell its symbol's most frequent target and output, where the sample allows it."""
    if candidate.known is None:
        return candidate
    sample, next_state = problem.exclude_episodes(candidate.outliers), candidate.table.next
    has_successor = np.ones(len(sample.symbols), np.bool_)
    has_successor[sample.bounds[1:][np.diff(sample.bounds) > 0] - 1] = False
    is_constrained = np.zeros(next_state.shape, np.bool_)
    states = compute_machine_states(next_state, sample)
    is_constrained[states[has_successor], sample.symbols[has_successor]] = True
    modes = _find_modal_targets(candidate, is_constrained, problem.config.backoff_weight)
    candidate = _retarget_cells(problem, candidate, modes, is_constrained)
    table = _fill_unvisited_outputs(candidate, problem.config.default_output_pseudocount)
    if not problem.is_compatible(table):
        return candidate
    known = (table.reward != 0) | table.ends | (candidate.known is None or candidate.known)
    return replace(candidate, table=table, known=known)


def _find_modal_targets(
    candidate: Candidate, is_constrained: NDArray[np.bool_], backoff_weight: float
) -> NDArray[np.int32]:
    """A table in which each symbol has its most frequent target, or else is a self-loop."""
    loops = make_self_loops(*is_constrained.shape)
    categories = np.where(candidate.changes_state, candidate.table.next + 1, 0)[is_constrained]
    counts = np.zeros((loops.shape[1], len(loops) + 1))
    np.add.at(counts, (np.nonzero(is_constrained)[1], categories), 1)
    pooled = counts.sum(axis=0) / (counts.sum() + backoff_weight)
    counts += backoff_weight * pooled * is_constrained.any(axis=0)[:, None]
    counts[:, 0] += backoff_weight / 2
    modes = counts.argmax(axis=1)
    return np.where(modes > 0, modes - 1, loops).astype(np.int32)


def _retarget_cells(
    problem: Problem,
    candidate: Candidate,
    modes: NDArray[np.int32],
    is_constrained: NDArray[np.bool_],
) -> Candidate:
    """Move each transition to its mode if that is consistent, trying back edges first."""
    outliers, sample = candidate.outliers, problem.exclude_episodes(candidate.outliers)
    next_state = np.where(is_constrained, candidate.table.next, modes)
    candidate = problem.check_transitions(next_state, outliers) or candidate
    next_state = candidate.table.next.copy()
    cells = np.argwhere((next_state != modes) & ~candidate.table.ends).tolist()
    if len(cells) * (len(sample.symbols) + next_state.size) > problem.config.max_retargeting_steps:
        return candidate
    cells.sort(key=lambda cell: (cell[1] > 0, next_state[tuple(cell)] > cell[0]))
    for state, symbol in cells:
        next_state = candidate.table.next.copy()
        next_state[state, symbol] = modes[state, symbol]
        candidate = problem.check_transitions(next_state, outliers) or candidate
    return candidate


def _fill_unvisited_outputs(candidate: Candidate, default_pseudocount: int) -> MachineTable:
    (next_state, reward, ends), visited = candidate.table, candidate.visited
    outputs = reward + 1j * ends
    for symbol in np.flatnonzero(~visited.all(axis=0) & outputs.any(axis=0)):
        column = np.append(outputs[visited[:, symbol], symbol], [0] * default_pseudocount)
        values, counts = np.unique(column, return_counts=True)
        if counts.max() > (column == 0).sum():
            outputs[~visited[:, symbol], symbol] = values[counts.argmax()]
    ends = outputs.imag > 0
    return MachineTable(
        np.where(ends, make_self_loops(*ends.shape), next_state), outputs.real, ends
    )


def synthesize_guards(problem: Problem, candidate: Candidate) -> RewardMachine:
    """The guards generalize to unknown cells, unless that violates the advice."""
    table, alphabet = candidate.table, problem.alphabet
    if candidate.known is not None:
        machine = RewardMachine.from_table(table, alphabet, candidate.known)
        if not problem.advice or problem.is_compatible(problem.tabulate_machine(machine)):
            return machine
    known = np.zeros(table.next.shape, np.bool_)
    known[:, problem.symbols] = True
    return RewardMachine.from_table(table, alphabet, known)
