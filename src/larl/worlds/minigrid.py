"""Tasks for the levels of the `minigrid` package, with labels computed from the observation."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium

from larl.errors import LarlError
from larl.worlds.task import Task

# The package's documented encoding of a cell: (object, color, state).
_OBJECTS = frozendict({4: "door", 5: "key", 6: "ball", 7: "box", 8: "goal", 9: "lava"})
_COLORS = "red", "green", "blue", "purple", "yellow", "grey"
_DOOR_STATES = "open", "closed", "locked"
_PORTABLE = "key", "ball", "box"
_ID = re.compile(r"(minigrid:)?(MiniGrid|BabyAI)-[\w-]+")

PROPOSITIONS = frozendict(
    {f"holding_{name}": f"the agent carries a {name}" for name in _PORTABLE}
    | {f"holding_{color}": f"the carried object is {color}" for color in _COLORS}
    | {f"facing_{name}": f"a {name} is in front of the agent" for name in ("door", *_PORTABLE)}
    | {f"facing_{color}": f"the door or object in front is {color}" for color in _COLORS}
    | {f"facing_{state}": f"the door in front is {state}" for state in _DOOR_STATES}
    | {
        "on_door": "the agent steps into an open doorway",
        "on_goal": "the agent steps onto the green goal square",
        "on_lava": "the agent steps into lava",
    }
)


def compute_labels(obs: Any, action: Any, next_obs: Any, info: dict[str, Any]) -> list[str]:
    """The objects held, faced and stepped on, from MiniGrid's egocentric view or its `image`."""
    view, next_view = (
        each["image"] if isinstance(each, dict) else each for each in (obs, next_obs)
    )
    middle = len(view) // 2
    names = [*_describe_cell("holding", next_view[middle][-1])]
    names += _describe_cell("facing", next_view[middle][-2])
    code, _, state = view[middle][-2]
    entered, is_forward = _OBJECTS.get(code), action == 2
    if is_forward and (entered in ("goal", "lava") or (entered == "door" and state == 0)):
        names.append(f"on_{entered}")
    return names


def _describe_cell(prefix: str, cell: Any) -> Iterator[str]:
    code, color, state = cell
    name = _OBJECTS.get(code)
    if name in ("door", *_PORTABLE):
        yield from (f"{prefix}_{name}", f"{prefix}_{_COLORS[color]}")
    if name == "door":
        yield f"{prefix}_{_DOOR_STATES[state]}"


def find_minigrid_task(name: str) -> Task | None:
    """The task of a level's Gymnasium id, such as `MiniGrid-DoorKey-8x8-v0`; None for other ids."""
    if not _ID.fullmatch(name):
        return None
    make_env = partial(_make_level, name.removeprefix("minigrid:"))
    return Task(name, "", dict(PROPOSITIONS), make_env, compute_labels)


def _make_level(name: str) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(f"minigrid:{name}")
    except ImportError as error:
        raise LarlError(f"{name} needs a package: pip install minigrid. ({error})") from error
    except gymnasium.error.Error as error:
        raise LarlError(f"Gymnasium cannot make {name!r}: {error}") from error
