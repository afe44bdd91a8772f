"""Three tasks of the QR-Max paper (arXiv 2512.14617).

Its map1 is the office with plants, with y counted from the other side.
"""

from typing import Any

from larl.automata import Dfa, RewardMachine
from larl.worlds.builtin.office import build_avoidance_task
from larl.worlds.builtin.replies import format_recorded_reply
from larl.worlds.grid import Grid, place_objects
from larl.worlds.grid_tasks import grid_task
from larl.worlds.task import Task

_DYNAMICS: dict[str, Any] = {"slip": 0.2, "slip_when_blocked": False, "episode_steps": 1_001}


def build_map0_exp0() -> Task:
    # The map's second coffee machine does not count, so it has its own proposition.
    objects = {"mail": [(9, 9)], "coffee": [(0, 0)], "office": [(0, 9)], "decaf": [(9, 0)]}
    right = Dfa.milestones("mail", "coffee", "office")
    return grid_task(
        "qrmax-map0-exp0",
        Grid(10, 10, ((0, 0),), place_objects(objects)),
        RewardMachine.from_dfa(right),
        sentence="Get the mail, then coffee, then go to the office. Decaf does not count.",
        advice={"right": right, "wrong": Dfa.milestones("mail", "decaf", "office")},
        replies=[
            format_recorded_reply(
                "There are three milestones in a fixed order. Decaf has no effect.", right
            )
        ],
        **_DYNAMICS,
    )


def build_map1_exp1() -> Task:
    return build_avoidance_task(
        "qrmax-map1-exp1",
        [("start", "coffee", "carrying"), ("carrying", "office", "done")],
        ["mail", "office"],
        "Get coffee, then go to the office. Never touch a plant.",
        "The office only counts after the coffee. A plant fails the task.",
        **_DYNAMICS,
    )


def build_map1_exp5() -> Task:
    return build_avoidance_task(
        "qrmax-map1-exp5",
        [
            ("start", "archive", "seen_archive"),
            ("seen_archive", "bookshelf", "seen_bookshelf"),
            ("seen_bookshelf", "copier", "seen_copier"),
            ("seen_copier", "desk", "seen_desk"),
            ("seen_desk", "coffee", "has_coffee"),
            ("seen_desk", "mail", "has_mail"),
            ("has_coffee", "mail", "has_both"),
            ("has_mail", "coffee", "has_both"),
            ("has_both", "office", "done"),
        ],
        ["archive", "copier", "bookshelf", "desk", "coffee", "mail", "office"],
        "Check the archive, the bookshelf, the copier and the desk, in that order. Then get coffee"
        " and the mail, in either order, and go to the office. Never touch a plant.",
        "Four stops in a fixed order are followed by two branches, which join before the office."
        " A plant fails the task.",
        **_DYNAMICS,
    )
