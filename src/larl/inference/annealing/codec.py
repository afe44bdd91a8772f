"""Conversion of samples and machines to and from the arrays of the annealing kernel."""

from itertools import product, takewhile

import numpy as np

from larl.automata import Edge, Guard, RewardMachine, Sample
from larl.automata.formula import build_guard_from_cubes
from larl.inference.annealing import kernels
from larl.inference.annealing.kernels import ANY_STATE, NONE, EncodedSample, Ints, Words
from larl.inference.outputs import encode_terminations, find_level_ranges
from larl.inference.problem import Problem

# Literals, and the next state, the reward and the termination flag.
type _Rule = tuple[frozenset[int], tuple[int, float, bool]]


class RuleCodec:
    """Rules without an output, and steps on which no rule fires, have the default reward."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._default_level = problem.default_level

    def encode_sample(self, sample: Sample) -> EncodedSample:
        first, last = find_level_ranges(
            sample.rewards, self._problem.tolerance, self._problem.levels
        )
        nondefault = self._problem.find_nondefault_steps(sample)
        steps = np.column_stack([first, last, encode_terminations(sample.ends), nondefault])
        episodes = np.unique(np.minimum([0, *(1 << np.arange(1, 32))], len(sample)))
        nondefault_steps = np.flatnonzero(nondefault)
        checkpoints = np.column_stack(
            [episodes, np.searchsorted(nondefault_steps, sample.bounds[episodes])]
        )
        arrays = (
            array.astype(np.int32)
            for array in (steps, nondefault_steps, checkpoints, sample.bounds)
        )
        return EncodedSample(self._encode_planes(sample), *arrays)

    def _encode_planes(self, sample: Sample) -> Words:
        """A row of bits for each name. With no names there is one that never holds."""
        propositions = self._problem.propositions
        padded = np.pad(sample.symbols, (0, -len(sample.symbols) % 64))
        rows = (propositions.get_mask(name)[padded] for name in propositions.names or [""])
        return np.stack([np.packbits(row, bitorder="little") for row in rows]).view("<u8")

    def encode_machine(self, machine: RewardMachine) -> Ints:
        """The machine as rules, leaving out what they cannot express."""
        rules = np.full((kernels.MAX_RULES + 1, kernels.WIDTH), NONE, np.int32)
        index_of = {state: n for n, state in enumerate(machine.states[: kernels.MAX_STATES - 2])}
        rows = [
            [
                index_of[edge.source],
                index_of[edge.next_state],
                *self._encode_output(edge),
                *literals,
            ]
            for edge in machine.edges
            if edge.source in index_of and edge.next_state in index_of
            for literals in self._expand_guard(edge.when)
            if len(literals) <= kernels.MAX_LITERALS
        ][: kernels.MAX_RULES - 8]
        for rule, row in zip(rules, rows, strict=False):
            rule[: len(row)] = row
        rules[-1, kernels.RULES], rules[-1, kernels.STATES] = len(rows), len(index_of)
        return rules

    def _encode_output(self, edge: Edge) -> tuple[int, bool]:
        level = int(np.abs(self._problem.levels - edge.reward).argmin())
        is_default = not edge.ends and (level == self._default_level or edge.reward == 0)
        return NONE if is_default else level, edge.ends

    def _expand_guard(self, guard: Guard, value: bool = True) -> list[list[int]]:
        """Some of the conjunctions of literals that give the guard this value."""
        if guard.operator == "name":
            index = self._problem.propositions.index_of.get(guard.name)
            return [[]] * (not value) if index is None else [[2 * index + (not value)]]
        if guard.operator == "!":
            return self._expand_guard(guard.operands[0], not value)
        parts = [
            self._expand_guard(part, value != (guard.operator == "->" and index == 0))
            for index, part in enumerate(guard.operands)
        ]
        if (guard.operator in ("&", "true")) != value:
            return [literals for part in parts for literals in part]
        choices = zip(range(kernels.MAX_RULES), product(*parts), strict=False)
        return [[literal for part in choice for literal in part] for _, choice in choices]

    def decode_machine(self, rules: Ints) -> RewardMachine:
        """The machine of a rule list in canonical order."""
        listed = rules[: rules[-1, kernels.RULES]].tolist()
        states = [f"u{index}" for index in range(rules[-1, kernels.STATES])]
        edges = []
        for index, state in enumerate(states):
            for literals, (target, reward, ends) in _simplify_rules(
                self._list_state_rules(listed, index), index
            ):
                cube = {
                    self._problem.propositions.names[literal >> 1]: not literal & 1
                    for literal in literals
                }
                edges.append(
                    Edge(state, build_guard_from_cubes([cube]), states[target], reward, ends)
                )
        return RewardMachine(states[0], edges, states)

    def _list_state_rules(self, rules: list[list[int]], state: int) -> list[_Rule]:
        """The rules that apply in the state, in order, and last what happens when none does."""
        levels = self._problem.levels
        outcomes = []
        for source, target, level, ends, *literals in rules:
            if source in (state, ANY_STATE):
                reward = float(levels[self._default_level if level == NONE else level])
                outcome = state if target == ANY_STATE else target, reward, bool(ends)
                outcomes.append((frozenset(takewhile(NONE.__ne__, literals)), outcome))
        return [*outcomes, (frozenset(), (state, float(levels[self._default_level]), False))]


def _simplify_rules(rules: list[_Rule], state: int) -> list[_Rule]:
    """The rules that can fire and have an effect. A blocking rule becomes a negation."""
    kept: list[_Rule] = []
    blocked: set[int] = set()
    self_loop = state, 0.0, False
    for literals, outcome in rules:
        if outcome == self_loop and len(literals) == 1 and rules[-1][1] == self_loop:
            blocked |= {literal ^ 1 for literal in literals}
            continue
        literals |= blocked
        possible = not any(literal ^ 1 in literals for literal in literals)
        if possible and not any(earlier <= literals for earlier, _ in kept):
            kept.append((literals, outcome))
    while kept and kept[-1][1] == self_loop:
        kept.pop()
    return kept
