"""Grids drawn as text."""

from collections.abc import Iterable, Mapping
from textwrap import dedent

from larl.automata import Label, normalize_label
from larl.errors import LarlError
from larl.limits import MAX_MAP_CELLS
from larl.worlds.grid import Cell, Grid

WALL, FLOOR, START = "#", ".", "@"


def parse_grid(text: str, legend: Mapping[str, str | Iterable[str]]) -> Grid:
    """Read a map, top row first: `#` wall, `.` floor, `@` start, and the legend's characters.

    The legend gives each character a proposition, or several that hold together.
    """
    labels = _read_legend(legend)
    rows = _read_rows(text)
    cells: dict[str, list[Cell]] = {character: [] for character in (WALL, FLOOR, START, *labels)}
    for number, row in enumerate(rows, start=1):
        for x, character in enumerate(row):
            if character not in cells:
                raise LarlError(
                    f"Row {number} of the map has {character!r} in column {x + 1}, which is not in"
                    f" the legend. Add it there, or use '{FLOOR}' for floor and '{WALL}' for wall."
                )
            cells[character].append((x, len(rows) - number))
    if not cells[START]:
        raise LarlError(f"The map has no start. Mark one or more cells with '{START}'.")
    objects = {cell: label for character, label in labels.items() for cell in cells[character]}
    return Grid(len(rows[0]), len(rows), tuple(cells[START]), objects, frozenset(cells[WALL]))


def _read_legend(legend: Mapping[str, str | Iterable[str]]) -> dict[str, Label]:
    for character in legend:
        if len(character) != 1 or character in (WALL, FLOOR, START):
            raise LarlError(
                f"The legend's key {character!r} cannot be used. Use one character other than"
                f" '{WALL}' (wall), '{FLOOR}' (floor) and '{START}' (start)."
            )
    return {
        character: normalize_label([names] if isinstance(names, str) else names)
        for character, names in legend.items()
    }


def _read_rows(text: str) -> list[str]:
    rows = dedent("\n".join(row.rstrip() for row in text.splitlines())).strip("\n").split("\n")
    if sum(map(len, rows)) > MAX_MAP_CELLS:
        raise LarlError(f"The map has more than {MAX_MAP_CELLS:,} cells. Use a smaller one.")
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            raise LarlError(
                f"Row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}."
                " Make all rows equally long."
            )
    return rows
