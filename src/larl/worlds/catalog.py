"""Find a task by its name, its task file or its Gymnasium id."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

from larl.errors import LarlError
from larl.formatting import suggest_name
from larl.worlds.builtin import (
    control,
    fields,
    flat_world,
    office,
    qrmax,
    rooms,
    traffic,
    water_world,
)
from larl.worlds.builtin.zones import build_zone_task
from larl.worlds.minigrid import find_minigrid_task
from larl.worlds.task import Task
from larl.worlds.teams.rendezvous import build_rendezvous
from larl.worlds.teams.three_buttons import build_three_buttons
lazy from larl.worlds.taskfiles.reading import read_task

_BUILDERS: dict[str, Callable[[], Task]] = {
    "traffic-1": traffic.build_traffic_1,
    "traffic-2": traffic.build_traffic_2,
    "office-egc": office.build_office_egc,
    "office-bdbg": office.build_office_bdbg,
    "office-cefgc": office.build_office_cefgc,
    "office-coffee": office.build_office_coffee,
    "office-mail": office.build_office_mail,
    "office-coffee-mail": office.build_office_coffee_mail,
    "office-patrol": office.build_office_patrol,
    "craft-cace": fields.build_craft_cace,
    "qrmax-map0-exp0": qrmax.build_map0_exp0,
    "qrmax-map1-exp1": qrmax.build_map1_exp1,
    "qrmax-map1-exp5": qrmax.build_map1_exp5,
    **{name: partial(rooms.build_room_task, name) for name in rooms.ROOM_RULES},
    **{name: partial(water_world.build_water_task, name) for name in water_world.TASK_NAMES},
    **{name: partial(flat_world.build_flat_task, name) for name in flat_world.FORMULAS},
    **{name: partial(control.build_control_task, name) for name in control.CONTROL_TASKS},
}
_NAMES = (*_BUILDERS, "zones", "zones-continuous", "zones-pixels", "zones-six")
_ZONES = re.compile(r"zones(-six)?(-continuous)?(-pixels)?(?:-(\d{1,18}))?")
_ERRAND = re.compile(r"errand-(\d{1,18})-(\d{1,18})-(\d{1,18})-(\d{1,18})(-noslip)?")
_THREE_BUTTONS = re.compile(r"three-buttons(?:-(\d{1,18}))?")
_RENDEZVOUS = re.compile(r"rendezvous-(\d{1,18})(?:-(\d{1,18}))?")


def list_tasks() -> list[Task]:
    """The built-in tasks, with one errand representing all that can be generated."""
    return [find_task(name) for name in (*_NAMES, "errand-12-8-8-0")]


def find_builtin_task(name: str) -> Task | None:
    """The built-in task of this name, if any. Safe for untrusted names: it runs no user code."""
    if name in _BUILDERS:
        return _BUILDERS[name]()
    if match := _ZONES.fullmatch(name):
        six_stages, continuous, pixels = map(bool, match.groups()[:3])
        return build_zone_task(int(match[4] or 0), continuous, pixels, six_stages)
    if match := _ERRAND.fullmatch(name):
        size, kinds, stages, seed = map(int, match.groups()[:4])
        return fields.build_errand(size, kinds, stages, seed, slip=match[5] is None)
    if match := _THREE_BUTTONS.fullmatch(name):
        return build_three_buttons(int(match[1]) if match[1] else None)
    if match := _RENDEZVOUS.fullmatch(name):
        return build_rendezvous(int(match[1]), int(match[2]) if match[2] else None)
    return None


def find_task(name: str | os.PathLike[str]) -> Task:
    """The built-in task of this name, the task in this `.toml` file, or this Gymnasium id's."""
    name = os.fspath(name)
    if task := find_builtin_task(name):
        return task
    if name.lower().endswith(".toml"):
        return read_task(Path(name))
    if task := find_minigrid_task(name):
        return task
    # Gymnasium reads "module:id" as "import the module, which registers the id".
    if ":" in name or name in gymnasium.registry:
        return Task(name, "", {}, partial(_make_registered_env, name))
    raise LarlError(_describe_unknown_task(name))


def register_environments() -> None:
    """Make each built-in task available to `gymnasium.make` as `larl/NAME-v0`."""
    for name in _NAMES:
        gymnasium.register(f"larl/{name}-v0", f"{__name__}:make_builtin_env", kwargs={"name": name})
    gymnasium.register("larl/errand-v0", f"{__name__}:make_errand_env")


def make_builtin_env(name: str, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    return _set_render_mode(find_task(name).make_env(), render_mode)


def make_errand_env(render_mode: str | None = None, **settings: Any) -> gymnasium.Env[Any, Any]:
    return _set_render_mode(fields.build_errand(**settings).make_env(), render_mode)


def _set_render_mode(env: gymnasium.Env[Any, Any], mode: str | None) -> gymnasium.Env[Any, Any]:
    # Stable-Baselines3 asks for "rgb_array" first, and retries without it after a TypeError.
    if mode not in (None, *env.metadata["render_modes"]):
        raise TypeError(f"render_mode is {mode!r}, which this task does not support.")
    env.unwrapped.render_mode = mode
    return env


def _make_registered_env(name: str) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        raise LarlError(f"Gymnasium cannot make {name!r}: {error}") from error


def _describe_unknown_task(name: str) -> str:
    if name.startswith("errand"):
        return f"{name!r} is no errand. Write errand-SIZE-KINDS-STAGES-SEED, as in errand-12-8-8-0."
    suggestion = suggest_name(name, [*_NAMES, "three-buttons", "rendezvous-2", *gymnasium.registry])
    return (
        f"There is no task {name!r}.{suggestion} Give a name"
        " from `larl tasks`, a .toml task file, or a Gymnasium id with its version. For an id that"
        " a package registers, write PACKAGE:ID."
    )
