"""Reward machines built from advice."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from larl.automata import (
    Dfa,
    DfaTable,
    Label,
    MachineTable,
    Nfa,
    RewardMachine,
    Sample,
    compute_machine_states,
    first_mismatches,
    incompatibility,
)
from larl.automata.tables import make_self_loops
from larl.inference.hypothesis.arrays import Indices, TransitionTable, Values, is_function_of


class Phase(IntEnum):
    """Whether an edge leads to a rejecting state, enters acceptance, or stays within it."""

    OUTSIDE, ENTERING, INSIDE = range(3)


def make_advice_tables(dfa: Dfa, alphabet: Sequence[Label]) -> list[TransitionTable]:
    """Transition tables under which acceptance is final, restarts the task, or can be repeated."""
    table = dfa.table(alphabet)
    entering = _classify_edges(table) == Phase.ENTERING
    self_loops = make_self_loops(*table.next.shape)
    return [
        table.next,
        np.where(entering, 0, table.next),
        np.where(entering, self_loops, table.next),
    ]


def fit_advice_machines(dfa: Dfa, sample: Sample) -> Iterator[RewardMachine]:
    """Machines with the states of the advice, and outputs taken from the sample.

    An output depends only on the label and on whether the step is before, at or after acceptance.
    """
    phases = _classify_edges(dfa.table(sample.alphabet))
    for variant, next_states in enumerate(make_advice_tables(dfa, sample.alphabet)):
        states = compute_machine_states(next_states, sample)
        step_phases = phases[states, sample.symbols]
        reward = _fit_outputs(step_phases, sample, sample.rewards)
        termination = _fit_outputs(step_phases, sample, sample.get_terminations())
        if not (reward[Phase.ENTERING].any() or termination[Phase.ENTERING].any()):
            return
        columns = np.arange(len(sample.alphabet))
        table = MachineTable(
            next_states, reward[phases, columns], termination[phases, columns] == 1
        )
        if (
            variant == 0
            and not np.stack([reward, termination])[:, (Phase.OUTSIDE, Phase.INSIDE)].any()
        ):
            # The advice's own guards also cover labels that have not been observed yet.
            yield RewardMachine.from_dfa(
                dfa, reward[Phase.ENTERING, 0], bool(termination[Phase.ENTERING, 0])
            )
        yield RewardMachine.from_table(table, sample.alphabet)


def is_consistent(machine: RewardMachine, sample: Sample) -> bool:
    return bool((first_mismatches(machine.table(sample.alphabet), sample) < 0).all())


def has_consistent_states(machine: RewardMachine, sample: Sample) -> bool:
    """Whether some choice of outputs would make `machine` consistent with `sample`."""
    states = compute_machine_states(machine.table(sample.alphabet).next, sample)
    cells = states.astype(np.int64) * len(sample.alphabet) + sample.symbols
    return all(
        is_function_of(values, cells) for values in (sample.rewards, sample.get_terminations())
    )


def is_compatible(machine: RewardMachine, advice: Sequence[Dfa], labels: Sequence[Label]) -> bool:
    """Whether the machine rewards only the sequences of `labels` that all advice accepts."""
    if not advice or not any(edge.reward > 0 for edge in machine.edges):
        return True
    all_words = Nfa.from_alphabet(labels)
    return all(incompatibility(machine, dfa, all_words) is None for dfa in advice)


def _classify_edges(table: DfaTable) -> Indices:
    was_accepted = table.accepting.copy()
    was_accepted[0] = False
    accepted = np.where(was_accepted[:, None], Phase.INSIDE, Phase.ENTERING)
    return np.where(table.accepting[table.next], accepted, Phase.OUTSIDE)


def _fit_outputs(phases: Indices, sample: Sample, outputs: Values) -> Values:
    """An observed output for each phase and label; unobserved cells are filled from others."""
    is_known = ~np.isnan(outputs)
    table = np.full((3, len(sample.alphabet)), np.nan)
    table[phases[is_known], sample.symbols[is_known]] = outputs[is_known]
    outside, entering, inside = table
    outside[np.isnan(outside)] = 0.0
    entering[np.isnan(entering)] = next(iter(entering[~np.isnan(entering)]), 0.0)
    np.copyto(inside, outside, where=np.isnan(inside))
    return table
