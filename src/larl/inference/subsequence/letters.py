"""The letters of the subsequence search: the guards that a subgoal may have."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata import EMPTY, Edge, Guard, RewardMachine
from larl.automata.formula import build_guard_from_cubes, make_disjunction, make_literal
from larl.inference.problem import Problem
from larl.inference.subsequence.words import EDIT_COST, Word


class Letters(NamedTuple):
    """Guards, `holds[symbol, letter]`, and what it costs to use each."""

    guards: list[Guard]
    holds: NDArray[np.bool_]
    costs: NDArray[np.int64]

    def get_guards(self, word: Word) -> list[Guard]:
        return [self.guards[letter] for letter in word.letters]


def build_basic_letters(problem: Problem, suggested: Sequence[Guard]) -> Letters:
    """The suggested guards, each name, and each label if there are few."""
    config = problem.config.subsequence
    guards = [*suggested, *map(make_literal, problem.propositions.names[: config.max_name_letters])]
    if len(problem.alphabet) <= config.max_label_letters:
        for label in problem.alphabet[1:]:
            absent = EMPTY.union(*(other for other in problem.alphabet if label < other))
            guards.append(
                build_guard_from_cubes([{name: name in label for name in label | absent}])
            )
    return _tabulate_letters(problem, list(dict.fromkeys(guards)))


def add_disjunctions(problem: Problem, basic: Letters, last_symbols: list[int]) -> Letters | None:
    """The letters, any two names, and any name of a rewarded step; None for many names."""
    names = problem.propositions.names
    if len(names) > problem.config.subsequence.max_paired_names:
        return None
    rewarded = sorted(EMPTY.union(*(problem.alphabet[symbol] for symbol in last_symbols)))
    guards = [
        make_disjunction(map(make_literal, group)) for group in (*combinations(names, 2), rewarded)
    ]
    return _tabulate_letters(problem, list(dict.fromkeys([*basic.guards, *guards])))


def _tabulate_letters(problem: Problem, guards: list[Guard]) -> Letters:
    edges = [Edge(str(row), guard, ends=True) for row, guard in enumerate(guards)]
    # Among very many labels, tabulating one guard at a time projects them onto fewer.
    batches = [[edge] for edge in edges] if problem.has_large_alphabet else [edges]
    tables = [problem.tabulate_machine(RewardMachine(batch[0].source, batch)) for batch in batches]
    holds = np.concatenate([table.ends for table in tables]).T.copy()
    holds[:, holds[0]] = False  # The search skips empty labels, so no letter may hold on one.
    costs = np.clip(
        [len(guard.list_propositions()) + 1 for guard in guards], EDIT_COST, 2 * EDIT_COST
    )
    return Letters(guards, holds, costs)
