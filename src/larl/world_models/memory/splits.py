"""Grows a decision tree over flags of the label history for each observation and action.

As in McCallum's U-Tree, a leaf is split where the history predicts its outcomes. The test is a
Bayes factor, so each step is predicted only from the steps before it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import Edge, Label, RewardMachine, quote_name
from larl.automata.kernels import run_automaton
from larl.data.dataset import TransitionDataset
from larl.world_models.memory.config import MemoryModelConfig
from larl.world_models.rules import IntArray, group_rows

type Mask = NDArray[np.bool_]


class Flag(NamedTuple):
    """True while `machine` is in the state with index `state`."""

    machine: RewardMachine
    state: int = 1


class OutcomeTable:
    """By step, its pair of observation and action, and the class of its outcome."""

    def __init__(self, dataset: TransitionDataset, config: MemoryModelConfig) -> None:
        self.dataset, self.config = dataset, config
        self.symbols, rewards = dataset.symbol.array, dataset.reward.array
        self.bounds = np.union1d(dataset.bounds.array, [dataset.steps])
        self.pairs = dataset.state.array.astype(np.int64) * len(dataset.actions)
        self.pairs += dataset.action.array
        outcomes = dataset.next_state.array.astype(np.int64) * len(dataset.alphabet) + self.symbols
        self._moves = np.unique(outcomes, return_inverse=True)[1]
        """Outcomes without rewards and terminations, since a slip is a slip whatever they are."""
        signs = np.sign(rewards - np.median(rewards)).astype(np.int64)
        keys = 6 * outcomes + 3 * dataset.terminated.array + signs + 1
        self.outcomes = np.unique(keys, return_inverse=True)[1]
        previous = np.roll(self.symbols, 1)
        previous[self.bounds[:-1]] = 0
        self.is_event: Mask = (self.symbols != previous) | dataset.terminated.array.astype(np.bool_)
        """Whether the step changed the label or terminated."""

    @cached_property
    def scored_steps(self) -> IntArray:
        """A sample of the steps of pairs that have an event, sorted by outcome."""
        config, steps = self.config, np.arange(len(self.pairs))
        steps = steps[np.bincount(self.pairs, self.is_event)[self.pairs] > 0]
        groups = group_rows(np.column_stack([self.pairs[steps], self.outcomes[steps]]))[1]
        rates = np.minimum(1, config.max_outcome_steps / np.bincount(groups)[groups])
        rates *= config.max_scored_steps / max(config.max_scored_steps, rates.sum())
        steps = steps[np.random.default_rng(0).random(len(steps)) < rates]
        return steps[np.argsort(self.outcomes[steps], kind="stable")]

    def run_machine(self, next_states: NDArray[np.int32]) -> NDArray[np.int32]:
        """The automaton's state before each step."""
        states = np.empty(len(self.symbols), np.int32)
        run_automaton(next_states, self.symbols, self.bounds, states)
        return states

    def evaluate_flag(self, flag: Flag) -> Mask:
        states = self.run_machine(flag.machine.table(self.dataset.alphabet).next)
        return np.asarray(states == flag.state)

    def find_ambiguous_steps(self, leaves: IntArray) -> Mask:
        """Those of the leaves that have frequent events with different labels, besides slips."""
        steps, size = np.flatnonzero(self._is_label_onset), len(self.dataset.alphabet)
        keys, counts = np.unique(leaves[steps] * size + self.symbols[steps], return_counts=True)
        frequent = keys[counts >= self.config.min_outcome_count] // size
        return np.bincount(frequent, minlength=leaves.max() + 1)[leaves] > 1

    @cached_property
    def _is_label_onset(self) -> Mask:
        """A slip, whose outcome is the most frequent one of another action only, does not count."""
        steps = np.flatnonzero(self.is_event & (self.symbols > 0))
        size, action_count = len(self.symbols), len(self.dataset.actions)
        keys, counts = np.unique(self.pairs * size + self._moves, return_counts=True)
        pairs, outcomes = np.divmod(keys[counts.argsort(kind="stable")], size)
        modes = np.full((len(self.dataset.index), action_count), -1)
        modes.flat[pairs] = outcomes  # The last assignment to a pair is its most frequent outcome.
        is_mode = modes[self.pairs[steps] // action_count] == self._moves[steps, None]
        is_own_mode = modes.flat[self.pairs[steps]] == self._moves[steps]
        is_onset = np.zeros(size, np.bool_)
        is_onset[steps] = is_own_mode | ~is_mode.any(axis=1)
        return is_onset


class LeafSplitter:
    """Splits each leaf by the best flag, until none gains. The roots are the pairs.

    `values` has each flag's value on each step. A split adds the leaf for the true side.
    """

    def __init__(self, table: OutcomeTable, values: Sequence[Mask]) -> None:
        config, steps = table.config, table.scored_steps
        self._concentration, self._outcomes = config.concentration, table.outcomes[steps]
        self._leaves = table.pairs[steps]
        self.leaf_count = len(table.dataset.index) * len(table.dataset.actions)
        self.evidence = 0.0
        self._splits: list[tuple[int, IntArray]] = []
        columns = np.array([each[steps] for each in values], np.int64).T.copy()
        while columns.size:
            evidence = self.score_flags(columns, np.zeros((len(steps), 1), np.int64))
            gains, best = evidence.max(axis=1) - config.min_split_evidence, evidence.argmax(axis=1)
            if gains.max() <= 0:
                break
            self.evidence += gains.clip(0).sum()
            scored = np.unique(self._leaves)
            for index in np.unique(best[gains > 0]).tolist():
                parents = scored[(gains > 0) & (best == index)]
                children = np.arange(self.leaf_count)
                children[parents] = self.leaf_count + np.arange(len(parents))
                self.leaf_count += len(parents)
                self._splits.append((index, children))
                self._leaves = np.where(columns[:, index], children[self._leaves], self._leaves)

    def score_flags(self, set_at: IntArray, cleared_at: IntArray) -> NDArray[np.float64]:
        """The arguments have a row for each scored step; see `_score_splits`."""
        leaves, outcomes = self._leaves, self._outcomes
        order = np.argsort(leaves, kind="stable")
        return _score_splits(order, leaves, outcomes, set_at, cleared_at, self._concentration)

    def assign_leaves(self, pairs: IntArray, values: Sequence[Mask]) -> IntArray:
        """The leaf of each of `pairs`, given each flag's value for it."""
        for index, children in self._splits:
            pairs = np.where(values[index], children[pairs], pairs)
        return pairs


def select_flags(
    table: OutcomeTable, machine: RewardMachine, initial: Sequence[Flag] = ()
) -> list[Flag]:
    """By stepwise selection from `initial`. Later flags may replace an earlier one."""
    config, search = table.config, _FlagSearch(table, machine)

    def score_flags(values: dict[Flag, Mask]) -> tuple[float, dict[Flag, Mask], LeafSplitter]:
        splitter = LeafSplitter(table, list(values.values()))
        codes = sum(column << bit for bit, column in enumerate(values.values()))
        state_count = np.count_nonzero(np.bincount(np.ravel(codes)))
        cost = search.flag_cost * len(values) + config.state_cost * state_count
        fits = state_count * len(table.dataset.index) <= config.max_states
        return splitter.evidence - cost if fits else -math.inf, values, splitter

    score, values, splitter = score_flags({flag: table.evaluate_flag(flag) for flag in initial})
    if score == -math.inf:
        score, values, splitter = score_flags({})
    while len(values) < config.max_flags and (flag := search.find_best_flag(splitter)):
        best = score_flags(values | {flag: table.evaluate_flag(flag)})
        for other in values:
            reduced = score_flags({each: x for each, x in best[1].items() if each is not other})
            best = max(reduced, best, key=itemgetter(0))
        if best[0] <= score:
            break
        score, values, splitter = best
    return list(values)


def has_hidden_state(table: OutcomeTable, machine: RewardMachine) -> bool:
    """Whether some pair's label is random at first, and follows from the history afterwards."""
    if not table.find_ambiguous_steps(table.pairs).any():
        return False
    values = [table.evaluate_flag(flag) for flag in select_flags(table, machine)]
    leaves = LeafSplitter(table, values).assign_leaves(table.pairs, values)
    is_split = np.bincount(table.pairs, leaves != table.pairs)[table.pairs] > 0
    return bool((is_split & table.find_ambiguous_steps(leaves)).any())


class _FlagSearch:
    """Candidates are the states of `machine`, and flags that one guard sets and another clears."""

    def __init__(self, table: OutcomeTable, machine: RewardMachine) -> None:
        self._table, config = table, table.config
        self._guards, holds = _list_guards(table.dataset.alphabet, config.max_guards)
        self.flag_cost = 2 * math.log(len(self._guards)) + config.min_flag_evidence
        self._steps = steps = table.scored_steps
        self._last_steps = _find_last_steps(holds, table.symbols, table.bounds, steps)
        self._machine_flags = [Flag(machine, state) for state in range(1, len(machine))]
        columns = (table.evaluate_flag(flag)[steps] for flag in self._machine_flags)
        self._set_at = np.column_stack([self._last_steps, *columns])

    def find_best_flag(self, splitter: LeafSplitter) -> Flag | None:
        """The flag with the most evidence for splitting the leaves further."""
        config, guards, surpluses = self._table.config, self._guards, []
        never = np.zeros((len(self._steps), 1), np.int64)
        for set_at, cleared_at in ((self._set_at, never), (self._last_steps, self._last_steps)):
            evidence = splitter.score_flags(set_at, cleared_at)
            gains = (evidence - config.min_split_evidence).clip(0).sum(axis=0)
            surpluses.append(gains - math.log(len(gains)))
        if max(each.max() for each in surpluses) < config.min_flag_evidence:
            return None
        best = int(np.concatenate(surpluses).argmax())
        if best < len(guards):
            return _build_flag(guards[best])
        if best < self._set_at.shape[1]:
            return self._machine_flags[best - len(guards)]
        set_by, cleared_by = divmod(best - self._set_at.shape[1], len(guards))
        return _build_flag(guards[set_by], guards[cleared_by])


def _build_flag(set_by: str, cleared_by: str | None = None) -> Flag:
    edges = [Edge("false", set_by, "true")]
    if cleared_by is not None:
        edges = [Edge("false", f"({set_by}) & !({cleared_by})", "true")]
        edges.append(Edge("true", cleared_by, "false"))
    return Flag(RewardMachine("false", edges, ("false", "true")))


def _list_guards(alphabet: Sequence[Label], max_count: int) -> tuple[list[str], Mask]:
    """Conjunctions of up to two literals that differ on `alphabet`; their truth by symbol."""
    names = sorted(set[str]().union(*alphabet))
    truth = {quote_name(x): np.array([x in label for label in alphabet]) for x in names}

    def generate_guards() -> Iterator[tuple[str, Mask]]:
        yield from truth.items()
        for first, second in itertools.permutations(truth, 2):
            yield f"{first} & !{second}", truth[first] & ~truth[second]
            yield f"{first} & {second}", truth[first] & truth[second]

    guards: dict[bytes, tuple[str, Mask]] = {}
    for guard, holds in generate_guards():
        if len(guards) == max_count:
            break
        if holds.any():
            guards.setdefault(holds.tobytes(), (guard, holds))
    return [x for x, _ in guards.values()], np.column_stack([x for _, x in guards.values()])


@njit(cache=True)
def _find_last_steps(
    holds: Mask, symbols: NDArray[np.int32], bounds: IntArray, steps: IntArray
) -> IntArray:
    """By step and guard, 1 plus the episode's latest earlier step that satisfied it, or 0."""
    rows = np.full(len(symbols), -1)
    rows[steps] = np.arange(len(steps))
    last_steps = np.zeros((len(steps), holds.shape[1]), np.int64)
    for episode in range(len(bounds) - 1):
        current = np.zeros(holds.shape[1], np.int64)
        for step in range(bounds[episode], bounds[episode + 1]):
            for guard in range(len(current)):
                if rows[step] >= 0:
                    last_steps[rows[step], guard] = current[guard]
                if holds[symbols[step], guard]:
                    current[guard] = step + 1
    return last_steps


@njit(cache=True)
def _score_splits(
    order: IntArray,
    leaves: IntArray,
    outcomes: IntArray,
    set_at: IntArray,
    cleared_at: IntArray,
    prior: float,
) -> NDArray[np.float64]:
    """The log Bayes factor of each leaf's split by each flag `set_at[i] > cleared_at[j]`.

    `order` sorts the rows by leaf and outcome. Flags are numbered with `i` most significant.
    """
    leaves, outcomes = leaves[order], outcomes[order]
    width, row_count = cleared_at.shape[1], len(leaves)
    flag_count = set_at.shape[1] * width
    evidence = np.zeros((1 + (leaves[1:] != leaves[:-1]).sum(), flag_count))
    counts, totals = np.zeros(flag_count, np.int64), np.zeros(flag_count, np.int64)
    terms = np.zeros(row_count + 1)  # The log of the rising factorial of `prior`.
    for count in range(row_count):
        terms[count + 1] = terms[count] + math.log(prior + count)
    leaf = leaf_size = outcome_size = outcome_count = 0
    for row in range(row_count):
        for i in range(set_at.shape[1]):
            for j in range(width):
                counts[i * width + j] += set_at[order[row], i] > cleared_at[order[row], j]
        leaf_size, outcome_size = leaf_size + 1, outcome_size + 1
        ends_leaf = row + 1 == row_count or leaves[row + 1] != leaves[row]
        if ends_leaf or outcomes[row + 1] != outcomes[row]:
            for flag in range(flag_count):
                count, counts[flag] = counts[flag], 0
                evidence[leaf, flag] += terms[count] + terms[outcome_size - count]
                evidence[leaf, flag] -= terms[outcome_size]
                totals[flag] += count
            outcome_size, outcome_count = 0, outcome_count + 1
        if ends_leaf:
            norms = np.zeros(leaf_size + 1)
            for count in range(leaf_size):
                norms[count + 1] = norms[count] + math.log(outcome_count * prior + count)
            for flag in range(flag_count):
                count, totals[flag] = totals[flag], 0
                evidence[leaf, flag] += norms[leaf_size] - norms[count] - norms[leaf_size - count]
            leaf, leaf_size, outcome_count = leaf + 1, 0, 0
    return evidence
