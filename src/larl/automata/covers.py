"""Two-level logic minimization: few, short cubes that cover an on-set and avoid an off-set.

A set of labels is a bitset with one bit for each symbol of the alphabet.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from larl.automata.formula import Cube
from larl.automata.labels import Label


class Literal(NamedTuple):
    """`name` or `!name`, with the labels on which it holds."""

    name: str
    value: bool
    bitset: int


def pack_bits(mask: NDArray[np.bool_]) -> int:
    """Return the bitset of the indices at which `mask` is true."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def list_literals(alphabet: Sequence[Label]) -> list[Literal]:
    """List the literals in tie-breaking order: positive ones first, rarer names first."""
    symbols: defaultdict[str, list[int]] = defaultdict(list)
    for symbol, label in enumerate(alphabet):
        for name in label:
            symbols[name].append(symbol)
    universe = (1 << len(alphabet)) - 1
    positive = []
    for name in sorted(symbols, key=lambda name: (len(symbols[name]), name)):
        mask = np.zeros(len(alphabet), np.bool_)
        mask[symbols[name]] = True
        positive.append(Literal(name, True, pack_bits(mask)))
    return positive + [Literal(name, False, universe ^ bitset) for name, _, bitset in positive]


def find_cover(on_set: int, off_set: int, literals: list[Literal]) -> list[Cube]:
    """Return cubes whose union holds on all of `on_set` and none of `off_set`."""
    literals = [literal for literal in literals if off_set & ~literal.bitset]
    cubes, remaining = [], on_set
    while remaining:
        part = _grow_cube(remaining, off_set, literals)
        cubes.append(_build_greedy_cube(off_set, _find_implied(part, literals)))
        remaining &= ~_match_cube(cubes[-1], remaining)
    cubes = _refine_cover(cubes, on_set, off_set, literals)
    return [{name: value for name, value, _ in cube} for cube in cubes]


def _match_cube(cube: list[Literal], labels: int) -> int:
    for literal in cube:
        labels &= literal.bitset
    return labels


def _grow_cube(on_set: int, off_set: int, literals: list[Literal]) -> int:
    """Return a large subset of `on_set` that one cube separates from `off_set`, by FOIL gain."""
    while True:
        for literal in literals:
            if on_set & literal.bitset == on_set:
                off_set &= literal.bitset
        if not off_set:
            return on_set
        literals = [literal for literal in literals if 0 != on_set & literal.bitset != on_set]
        if not literals:
            raise ValueError("the same label appears twice with different outcomes")
        best = _select_literal(on_set, off_set, literals)
        on_set, off_set = on_set & best.bitset, off_set & best.bitset


def _select_literal(on_set: int, off_set: int, literals: list[Literal]) -> Literal:
    before = math.log(on_set.bit_count() / (on_set | off_set).bit_count())

    def compute_gain(literal: Literal) -> float:
        kept = (on_set & literal.bitset).bit_count()
        return kept * (math.log(kept / (kept + (off_set & literal.bitset).bit_count())) - before)

    return max(literals, key=compute_gain)


def _find_implied(labels: int, literals: list[Literal]) -> list[Literal]:
    return [literal for literal in literals if labels & literal.bitset == labels]


def _build_greedy_cube(off_set: int, candidates: list[Literal]) -> list[Literal]:
    """Greedy set cover: select literals that together exclude all of `off_set`."""
    cube, remaining = [], off_set
    while remaining:
        sizes = [(remaining & literal.bitset).bit_count() for literal in candidates]
        cube.append(candidates[sizes.index(min(sizes))])
        remaining &= cube[-1].bitset
    for literal in sorted(cube, key=lambda literal: literal.value):
        rest = [other for other in cube if other is not literal]
        if not _match_cube(rest, off_set):
            cube = rest
    return cube


def _refine_cover(
    cubes: list[list[Literal]], on_set: int, off_set: int, literals: list[Literal]
) -> list[list[Literal]]:
    """Reduce each cube to the labels that only it covers, then expand it again."""
    later = [0]
    for cube in reversed(cubes[1:]):
        later.append(later[-1] | _match_cube(cube, on_set))
    kept, remaining = [], on_set
    for cube in cubes:
        if exclusive := remaining & ~later.pop():
            expanded = _build_greedy_cube(off_set, _find_implied(exclusive, literals))
            kept.append(min(cube, expanded, key=len))
            remaining &= ~_match_cube(kept[-1], remaining)
    return kept
