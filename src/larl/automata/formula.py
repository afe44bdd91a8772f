"""The syntax tree of guards and of LTLf formulas."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from zlib import crc32

from larl.automata.labels import normalize_name, quote_name
from larl.errors import check_limit
from larl.limits import MAX_FORMULA_CHARACTERS, MAX_NESTING

_PRECEDENCE = {"->": 0, "|": 1, "&": 2, "U": 3, "R": 3}


def check_depth(depth: int) -> None:
    remedy = "Remove parentheses and operators, or split it into several formulas."
    check_limit(depth, MAX_NESTING, "A formula", "nesting levels", remedy)


@dataclass(frozen=True, slots=True, repr=False)
class Formula:
    """An operator, spelled as in the text, and its operands; a proposition's operator is "name"."""

    operator: str
    operands: tuple[Formula, ...] = ()
    name: str = ""
    depth: int = field(init=False, compare=False)
    size: int = field(init=False, compare=False)
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        depth = max((operand.depth + 1 for operand in self.operands), default=0)
        check_depth(depth)
        # The parser rewrites <->, W and M with a repeated operand, so nesting them doubles `size`.
        size = 1 + sum(operand.size for operand in self.operands)
        check_limit(size, MAX_FORMULA_CHARACTERS, "An expanded formula", "nodes", "Split it.")
        object.__setattr__(self, "depth", depth)
        object.__setattr__(self, "size", size)
        # A checksum, unlike `hash` of a string, stays valid when unpickled in another process.
        checksum = crc32(f"{self.operator} {self.name!a}".encode())
        object.__setattr__(self, "_hash", hash((checksum, self.operands)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def names(self) -> frozenset[str]:
        """The propositions that occur in the formula."""
        return frozenset(self.list_propositions())

    def list_propositions(self) -> list[str]:
        """List the propositions in text order, with duplicates."""
        if self.operator == "name":
            return [self.name]
        return [*operand.list_propositions() for operand in self.operands]

    def rename_propositions(self, names: Mapping[str, str]) -> Formula:
        if self.operator == "name":
            return make_literal(names.get(self.name, self.name))
        return Formula(self.operator, tuple(f.rename_propositions(names) for f in self.operands))

    def holds(self, label: Collection[str]) -> bool:
        """Evaluate this guard with exactly the propositions in `label` true."""
        match self.operator:
            case "name":
                return self.name in label
            case "!":
                return not self.operands[0].holds(label)
            case "&" | "true":
                return all(operand.holds(label) for operand in self.operands)
            case "|" | "false":
                return any(operand.holds(label) for operand in self.operands)
            case "->":
                return not self.operands[0].holds(label) or self.operands[1].holds(label)
        raise ValueError(f"{self.operator} is not a propositional operator")

    def __str__(self) -> str:
        if self.operator == "name":
            return quote_name(self.name)
        if not self.operands:
            return self.operator
        precedence = _PRECEDENCE.get(self.operator, len(_PRECEDENCE))
        if len(self.operands) == 1:
            space = "" if self.operator == "!" else " "
            return self.operator + space + self.operands[0]._format_operand(precedence)
        return f" {self.operator} ".join(
            part._format_operand(precedence + 1) for part in self.operands
        )

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"

    def _format_operand(self, precedence: int) -> str:
        own = _PRECEDENCE.get(self.operator, precedence)
        return f"({self})" if own < precedence else str(self)


Guard = Formula
"""A formula without temporal operators: a condition on one label."""

TRUE = Formula("true")
FALSE = Formula("false")
ELSE = Formula("true", name="else")
"""The guard of a fallback edge. A graph moves that edge last, and replaces this by `TRUE`."""


def make_literal(name: str, value: bool = True) -> Guard:
    """Return the guard `name`, or `!name`."""
    proposition = Formula("name", name=normalize_name(name))
    return proposition if value else Formula("!", (proposition,))


def make_conjunction(parts: Iterable[Formula]) -> Formula:
    """Return the conjunction, which is `true` for no parts."""
    return _join_operands("&", parts, TRUE)


def make_disjunction(parts: Iterable[Formula]) -> Formula:
    """Return the disjunction, which is `false` for no parts."""
    return _join_operands("|", parts, FALSE)


def _join_operands(operator: str, parts: Iterable[Formula], identity: Formula) -> Formula:
    flat: list[Formula] = []
    for part in parts:
        if part.operator != identity.operator:
            flat += part.operands if part.operator == operator else [part]
    if len(flat) > 1:
        return Formula(operator, tuple(flat))
    return flat[0] if flat else identity


type Cube = dict[str, bool]
"""A conjunction of literals: the value that each name must have."""


def build_guard_from_cubes(cubes: list[Cube]) -> Guard:
    """Return the disjunction of `cubes`, with their common literals factored out."""
    if not cubes:
        return FALSE
    shared = {n: v for n, v in cubes[0].items() if all(cube.get(n) == v for cube in cubes)}
    rests = [{n: v for n, v in cube.items() if n not in shared} for cube in cubes]
    rests.sort(key=lambda rest: (len(rest), sorted(rest)))
    choice = (
        make_disjunction(make_conjunction(_make_literals(rest)) for rest in rests)
        if all(rests)
        else TRUE
    )
    required = _make_literals(shared)
    positives = sum(shared.values())
    return make_conjunction([*required[:positives], choice, *required[positives:]])


def _make_literals(cube: Cube) -> list[Guard]:
    return [make_literal(name, cube[name]) for name in sorted(cube, key=lambda n: (not cube[n], n))]
