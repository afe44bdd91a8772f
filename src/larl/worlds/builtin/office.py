"""The office: twelve rooms, slippery as in AdvisoRL or with plants as in Toro Icarte et al."""

from collections.abc import Mapping, Sequence
from typing import Any

from larl.automata import Dfa, Edge, RewardMachine
from larl.worlds.builtin.ordered import build_sequence_task
from larl.worlds.builtin.replies import format_recorded_reply
from larl.worlds.grid import Cell, Grid, place_objects
from larl.worlds.grid_tasks import grid_task
from larl.worlds.task import Task

# The literature calls these a to g; each name begins with its letter.
_FURNITURE = {
    "archive": [(1, 1)],
    "bookshelf": [(10, 1)],
    "copier": [(1, 3)],
    "desk": [(1, 7)],
    "elevator": [(7, 4)],
    "fridge": [(3, 5)],
    "gym": [(4, 4)],
}
_WITH_PLANTS = {
    "archive": [(1, 1)],
    "bookshelf": [(1, 7)],
    "copier": [(10, 7)],
    "desk": [(10, 1)],
    "mail": [(7, 4)],
    "coffee": [(8, 2), (3, 6)],
    "office": [(4, 4)],
    "plant": [(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)],
}
_MEANINGS = {
    "coffee": "at a coffee machine",
    "mail": "in the mail room",
    "office": "in the office",
    "plant": "touching a plant",
}


def build_office_egc() -> Task:
    return build_sequence_task(
        "office-egc",
        _build_office_grid(_FURNITURE),
        ["elevator", "gym", "copier"],
        "Go to the elevator, then to the gym, then to the copier.",
        "Three places have to be reached in a fixed order, and nothing is forbidden in between.",
    )


def build_office_bdbg() -> Task:
    return build_sequence_task(
        "office-bdbg",
        _build_office_grid(_FURNITURE),
        ["bookshelf", "desk", "bookshelf", "gym"],
        "Fetch a book from the bookshelf, read it at the desk, put it back, then go to the gym.",
        "Putting the book back is a second visit to the bookshelf, so there are four milestones.",
    )


def build_office_cefgc() -> Task:
    return build_sequence_task(
        "office-cefgc",
        _build_office_grid(_FURNITURE),
        ["copier", "elevator", "fridge", "gym", "copier"],
        "Start a job at the copier, visit the elevator, the fridge and the gym in that order,"
        " then collect the copies.",
        "The copies are collected at the copier, which makes it the first and the last milestone.",
    )


def build_office_coffee() -> Task:
    return build_avoidance_task(
        "office-coffee",
        [("start", "coffee", "carrying"), ("carrying", "office", "done")],
        ["mail", "office"],
        "Get coffee, then go to the office. Never touch a plant.",
        "The office only counts once the coffee is in hand. A plant spoils the task for good.",
    )


def build_office_mail() -> Task:
    return build_avoidance_task(
        "office-mail",
        [("start", "mail", "carrying"), ("carrying", "office", "done")],
        ["desk", "office"],
        "Get the mail, then go to the office. Never touch a plant.",
        "The office only counts once the mail is in hand. A plant spoils the task for good.",
    )


def build_office_coffee_mail() -> Task:
    return build_avoidance_task(
        "office-coffee-mail",
        [
            ("start", "coffee", "has_coffee"),
            ("start", "mail", "has_mail"),
            ("has_coffee", "mail", "has_both"),
            ("has_mail", "coffee", "has_both"),
            ("has_both", "office", "done"),
        ],
        ["coffee", "desk", "office"],
        "Get coffee and the mail, in either order, then go to the office. Never touch a plant.",
        "Either item may come first, so two branches join before the office. A plant is final.",
    )


def build_office_patrol() -> Task:
    return build_avoidance_task(
        "office-patrol",
        [
            ("start", "archive", "seen_archive"),
            ("seen_archive", "bookshelf", "seen_bookshelf"),
            ("seen_bookshelf", "copier", "seen_copier"),
            ("seen_copier", "desk", "done"),
        ],
        ["archive", "mail", "copier", "desk"],
        "Check the archive, the bookshelf, the copier and the desk, in that order."
        " Never touch a plant.",
        "The round has four stops in a fixed order. Touching a plant on the way fails it.",
    )


def build_avoidance_task(
    name: str,
    progress: Sequence[tuple[str, str, str]],
    wrong: Sequence[str],
    sentence: str,
    reasoning: str,
    **dynamics: Any,
) -> Task:
    """Get from "start" to "done" along `progress`; a plant terminates with reward 0."""
    states = list(dict.fromkeys(source for source, _, _ in progress))
    right = Dfa(
        "start",
        ["done"],
        [Edge(state, "plant", "failed") for state in states] + [Edge(*edge) for edge in progress],
    )
    edges = [Edge(state, "plant", None, ends=True) for state in states] + [
        Edge(source, when, None, 1.0, ends=True) if target == "done" else Edge(source, when, target)
        for source, when, target in progress
    ]
    return grid_task(
        name,
        _build_office_grid(_WITH_PLANTS),
        RewardMachine("start", edges),
        sentence=sentence,
        propositions=_MEANINGS,
        advice={"right": right, "wrong": Dfa.milestones(*wrong)},
        replies=[format_recorded_reply(reasoning, right)],
        **dynamics,
    )


def _build_office_grid(objects: Mapping[str, Sequence[Cell]]) -> Grid:
    walls = {((x, y), (x + 1, y)) for x in (2, 5, 8) for y in range(9) if y not in (1, 7)}
    for y, doors in ((5, (1, 4, 7, 10)), (2, (1, 10))):
        walls |= {((x, y), (x, y + 1)) for x in range(12) if x not in doors}
    return Grid(12, 9, ((2, 1),), place_objects(objects), walls=frozenset(walls))
