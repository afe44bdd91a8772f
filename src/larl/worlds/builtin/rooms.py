"""The cookie, symbol and 2-keys worlds of Toro Icarte et al. (NeurIPS 2019).

The agent observes only its current room, so the label history is its memory of the others.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from larl.automata import Label
from larl.worlds.task import Task

type Cell = tuple[int, int]
type Objects = frozenset[tuple[Cell, str]]

SHAPE, START, SLIP, EPISODE_STEPS = (17, 15), (8, 2), 0.05, 5_000
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
CORNERS = (1, 1), (1, 3), (15, 1), (15, 3)
FLOOR = frozenset(
    {*itertools.product((1, 2, 3, 13, 14, 15), (1, 2, 3))}
    | {*itertools.product(range(4, 13), (2,)), *itertools.product((8,), range(3, 8))}
    | {*itertools.product(range(6, 11), range(8, 14))}
)
ROOMS = "north", "hallway", "south", "east"


class RoomState(NamedTuple):
    cell: Cell
    objects: Objects
    status: str | None = None
    """A proposition about the agent, such as the object that it stands on."""


class Transition(NamedTuple):
    states: Sequence[RoomState]
    """The possible next states, which are equally likely."""
    reward: float = 0.0
    terminated: bool = False


@dataclass(frozen=True)
class RoomRules:
    sentence: str
    objects: dict[str, str]
    statuses: dict[str, str]
    """Both map a proposition to its meaning."""
    layouts: Sequence[Objects]
    """The equally likely objects at a reset."""
    enter_cell: Callable[[RoomState, Cell], Transition]
    floor: frozenset[Cell] = FLOOR

    @property
    def propositions(self) -> dict[str, str]:
        return {room: f"in the {room} room" for room in ROOMS} | self.objects | self.statuses

    def execute_move(self, state: RoomState, move: int) -> Transition:
        cell = state.cell[0] + MOVES[move][0], state.cell[1] + MOVES[move][1]
        return self.enter_cell(state, cell if cell in self.floor else state.cell)


def get_room(cell: Cell) -> str:
    row, column = cell
    return "north" if row <= 4 else "south" if row >= 12 else "hallway" if column <= 6 else "east"


def hide_other_rooms(state: RoomState) -> RoomState:
    room = get_room(state.cell)
    return state._replace(objects=frozenset(x for x in state.objects if get_room(x[0]) == room))


def compute_label(state: RoomState) -> Label:
    """The room, the objects in it, and the status. Two equal objects add `two_NAMEs`."""
    names = [name for _, name in hide_other_rooms(state).objects]
    pairs = (f"two_{name}s" for name in names if names.count(name) == 2)
    return frozenset(filter(None, [get_room(state.cell), *names, *pairs, state.status]))


class RoomWorld(gym.Env[dict[str, Any], Any]):
    """The grid's channels are the current room's floor, the agent, and each kind of object."""

    def __init__(self, rules: RoomRules) -> None:
        self._rules, self._names = rules, list(rules.propositions)
        self._channels = {name: 2 + index for index, name in enumerate(rules.objects)}
        self._floors = {room: np.zeros((*SHAPE, 2 + len(rules.objects)), np.int8) for room in ROOMS}
        for cell in rules.floor:
            self._floors[get_room(cell)][*cell, 0] = 1
        self.action_space = spaces.Discrete(len(MOVES))
        self.observation_space = spaces.Dict(
            grid=spaces.MultiBinary(self._floors["north"].shape),
            labels=spaces.MultiBinary(len(self._names)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        layouts = self._rules.layouts
        self._state = RoomState(START, layouts[int(self.np_random.integers(len(layouts)))])
        self._step_count = 0
        return self._render_observation(compute_label(self._state)), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        rng, move = self.np_random, int(action)
        if rng.random() < SLIP:
            move = (move + int(rng.integers(1, len(MOVES)))) % len(MOVES)
        states, reward, terminated = self._rules.execute_move(self._state, move)
        self._state = states[int(rng.integers(len(states))) if len(states) > 1 else 0]
        self._step_count += 1
        label, truncated = compute_label(self._state), self._step_count >= EPISODE_STEPS
        return self._render_observation(label), reward, terminated, truncated, {"labels": label}

    def _render_observation(self, label: Label) -> dict[str, Any]:
        cell, objects, _ = hide_other_rooms(self._state)
        grid = self._floors[get_room(cell)].copy()
        grid[*cell, 1] = 1
        for position, name in objects:
            grid[*position, self._channels[name]] = 1
        return {"grid": grid, "labels": np.array([x in label for x in self._names], np.int8)}


_BUTTON: Cell = 8, 13
_NO_COOKIE: Objects = frozenset({(_BUTTON, "button")})


def _enter_cookie_cell(state: RoomState, cell: Cell) -> Transition:
    if (cell, "cookie") in state.objects:
        return Transition([RoomState(cell, _NO_COOKIE, "on_cookie")], 1.0)
    if cell == _BUTTON != state.cell:
        layouts = (_NO_COOKIE | {(corner, "cookie")} for corner in CORNERS)
        return Transition([RoomState(cell, objects, "on_button") for objects in layouts])
    return Transition([RoomState(cell, state.objects, "on_button" if cell == _BUTTON else None)])


_SYMBOLS: dict[Cell, str] = {(row, 1 + i): x for row in (1, 15) for i, x in enumerate("abc")}
_SYMBOL_SIGN, _ROOM_SIGN = (7, 14), (9, 14)
_SIGNED_ROOMS = "north", "south", "either"


def _enter_symbol_cell(state: RoomState, cell: Cell) -> Transition:
    if cell not in _SYMBOLS:
        return Transition([state._replace(cell=cell)])
    signs, symbol = dict(state.objects), _SYMBOLS[cell]
    is_correct = signs[_SYMBOL_SIGN] == f"sign_{symbol}"
    is_correct &= signs[_ROOM_SIGN] in (f"sign_{get_room(cell)}", "sign_either")
    return Transition([RoomState(cell, state.objects, f"on_{symbol}")], 2.0 * is_correct - 1, True)


_COFFEE: Cell = 6, 13
_DOORS: tuple[Cell, ...] = (8, 9), (8, 11)
# Both keys are in the north room, both are in the south room, or they are apart: 1/3 each.
_KEY_PAIRS = *[CORNERS[:2], CORNERS[2:]] * 4, *itertools.product(CORNERS[:2], CORNERS[2:])


def _enter_keys_cell(state: RoomState, cell: Cell) -> Transition:
    _, objects, status = state
    if cell == _COFFEE:
        return Transition([RoomState(cell, objects, "on_coffee")], 1.0, True)
    if (cell, "door") in objects:
        opened = RoomState(cell, objects - {(cell, "door")})
        return Transition([opened if status else state])
    if (cell, "key") in objects and not status:
        return Transition([RoomState(cell, objects - {(cell, "key")}, "carrying")])
    return Transition([state._replace(cell=cell)])


ROOM_RULES = frozendict(
    {
        "cookie": RoomRules(
            "Eat cookies. The button puts one in the north or the south room.",
            {name: f"the {name} is in this room" for name in ("button", "cookie")},
            {"on_button": "on the button", "on_cookie": "eating the cookie"},
            [_NO_COOKIE],
            _enter_cookie_cell,
        ),
        "symbol": RoomRules(
            "Read the signs in the east room, then step on that symbol in that room.",
            {name: f"the symbol {name} is in this room" for name in "abc"}
            | {f"sign_{x}": f"a sign in this room says {x}" for x in (*"abc", *_SIGNED_ROOMS)},
            {f"on_{name}": f"on the symbol {name}" for name in "abc"},
            [
                frozenset(
                    {*_SYMBOLS.items(), (_SYMBOL_SIGN, f"sign_{x}"), (_ROOM_SIGN, f"sign_{room}")}
                )
                for x, room in itertools.product("abc", _SIGNED_ROOMS)
            ],
            _enter_symbol_cell,
        ),
        "two-keys": RoomRules(
            "Get the coffee behind two doors. Each door takes a key; carry one key at a time.",
            {name: f"a {name} is in this room" for name in ("key", "door", "coffee")},
            {f"two_{name}s": f"two {name}s are in this room" for name in ("key", "door")}
            | {"carrying": "carrying a key", "on_coffee": "at the coffee"},
            [
                frozenset(
                    {(_COFFEE, "coffee"), *((x, "door") for x in _DOORS)}
                    | {(cell, "key") for cell in pair}
                )
                for pair in _KEY_PAIRS
            ],
            _enter_keys_cell,
            FLOOR - {*itertools.product((6, 7, 9, 10), (9, 11))},
        ),
    }
)


def build_room_task(name: str) -> Task:
    rules = ROOM_RULES[name]
    return Task(name, rules.sentence, rules.propositions, partial(RoomWorld, rules))
