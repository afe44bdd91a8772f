"""The methods that DFAs and reward machines share."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from os import PathLike
from typing import Any, Self

from larl.automata.formats import drawing, json_automata, listing, writing
from larl.automata.graph import TransitionGraph
from larl.automata.symbolic.minimization import minimize_graph


class Automaton(TransitionGraph, ABC):
    """A transition graph that can be minimized, serialized and drawn."""

    @classmethod
    @abstractmethod
    def from_graph(cls, graph: TransitionGraph) -> Self: ...

    @classmethod
    def from_json(cls, data: object, propositions: Collection[str] = ()) -> Self:
        """The inverse of `to_json`. Without `version`, `propositions` override guard keywords."""
        return cls.from_graph(json_automata.decode_graph(data, cls.kind, propositions))

    def minimized(self) -> Self:
        """Return the equivalent automaton with the fewest states."""
        return self.from_graph(minimize_graph(self))

    def to_json(self) -> dict[str, Any]:
        """Return the object that a `.json` file holds."""
        return json_automata.encode_graph(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.json`, `.txt`, `.dot`, `.svg` or `.png` file, selected by the suffix."""
        writing.write_automaton(path, self)

    def to_dot(self) -> str:
        """Return the state diagram as Graphviz source."""
        return drawing.format_dot(self)

    def to_svg(self) -> str:
        """Return the state diagram as an `<svg>` element."""
        return drawing.render_svg(self)

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if drawing.can_draw(self) else None

    def __str__(self) -> str:
        return listing.format_listing(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: states={len(self)}, edges={len(self.edges)}>"
