"""Projection onto few propositions, for searches that treat each label as an atomic symbol.

A solution of the projected problem solves the original one, but a lower bound does not transfer.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from larl.automata import Nfa
from larl.inference.problem import Problem
from larl.inference.result import Contradiction


def project_problem(problem: Problem, mentions: Counter[str]) -> Problem:
    """Keep the advice's names and the most mentioned, and add others until none contradict."""
    max_count = max(mentions.values(), default=0)
    kept = {name for name, count in mentions.items() if 3 * count >= max_count}
    kept = kept.union(*(dfa.names for dfa in problem.advice))
    others = [name for name in _sort_by_relevance(problem) if name not in kept]
    others.sort(key=lambda name: -mentions[name])
    count = 0
    while count < len(others):
        with suppress(Contradiction):
            return _keep_propositions(problem, frozenset([*kept, *others[:count]]))
        count += 1 + count // 8
    return problem


def _sort_by_relevance(problem: Problem) -> list[str]:
    """First the names whose count on nondefault steps deviates most from its expectation."""
    size, symbols, index = len(problem.alphabet), problem.sample.symbols, problem.propositions
    nondefault = symbols[problem.find_nondefault_steps(problem.sample)]
    expected = np.bincount(symbols, minlength=size) * (len(nondefault) / len(symbols))
    excess = np.bincount(nondefault, minlength=size) - expected
    return sorted(index.names, key=lambda name: -abs(excess[index.get_mask(name)].sum()))


def _keep_propositions(problem: Problem, names: frozenset[str]) -> Problem:
    alphabet, symbols = problem.propositions.project_alphabet(names)
    sample = replace(problem.sample, alphabet=alphabet, symbols=symbols[problem.sample.symbols])
    within = problem.within
    if within is not None:
        within = Nfa(within.initial, [(p, label & names, q) for p, label, q in within.edges])
    return Problem(
        sample, problem.advice, problem.tolerance, problem.max_outliers, within, problem.config
    )
