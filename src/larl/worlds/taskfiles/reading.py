"""Reads a task from a TOML file: an environment named by its code, or a map drawn as text."""

import hashlib
import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from larl.automata import Dfa, Edge, RewardMachine, parse_guard
from larl.automata.advice import read_advice
from larl.automata.labels import normalize_name
from larl.data.expressions import AutoLabels, LabelExpressions
from larl.data.labeling import LabelingFunction
from larl.errors import LarlError
from larl.limits import MAX_TASK_FILE_BYTES
from larl.storage import read_text
from larl.worlds.grid_tasks import grid_task
from larl.worlds.task import Task
from larl.worlds.taskfiles.code import find_function, make_env
from larl.worlds.taskfiles.schema import AutomatonSpec, GridTable, TaskTable, validate_task
from larl.worlds.text_maps import parse_grid


def read_task(path: str | os.PathLike[str]) -> Task:
    """Imports the code that the file names, so read only files that you trust."""
    file = Path(path)
    directory = file.resolve().parent
    text = read_text(file, MAX_TASK_FILE_BYTES)
    try:
        table = validate_task(_parse_toml(text))
        if table.grid is None:
            task = _build_code_task(file.stem, table, directory)
        else:
            task = _build_grid_task(file.stem, table.grid)
        return _apply_common_keys(task, table, directory)
    except LarlError as error:
        raise LarlError(f"{file}: {error}") from error


def build_map_task(name: str, grid: object) -> Task:
    """The task of a `[grid]` table alone, as a run directory keeps it. It runs no code."""
    table = validate_task({"grid": grid})
    if table.grid is None:
        raise LarlError("The map is missing. Give the task file.")
    return _build_grid_task(name, table.grid)


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        number = re.search(r"at line (\d+)", str(error))
        line = "" if number is None else text.split("\n")[int(number[1]) - 1]
        # Escapes show invisible characters, such as a no-break space.
        excerpt = f": {line!r:.100}" if line else ""
        raise LarlError(
            f"It is not valid TOML. {error}{excerpt}. Each line is key = value, with text in "
            'straight "quotes", not curly ones.'
        ) from error


def _apply_common_keys(task: Task, table: TaskTable, directory: Path) -> Task:
    """Add the keys that both kinds of file have."""
    listed = table.propositions
    if isinstance(listed, list):
        listed = {name: task.propositions.get(normalize_name(name), "") for name in listed}
    map_names = {name.casefold(): name for name in task.propositions}
    for name in map(normalize_name, listed):
        if name not in task.propositions and (other := map_names.get(name.casefold())):
            raise LarlError(f"The propositions have {name}, but the legend has {other}. Use one.")
    propositions = task.propositions | {normalize_name(name): text for name, text in listed.items()}
    advice = {}
    if isinstance(table.advice, str) and table.advice.lower().endswith(".json"):
        (advice["default"],) = read_advice(directory / table.advice)
    elif table.advice is not None:
        advice["default"] = _read_dfa("advice", table.advice, propositions)
    return replace(
        task,
        sentence=table.task.strip(),
        propositions=propositions,
        advice={**task.advice, **advice},
        method=table.method or task.method,
    )


def _build_code_task(name: str, table: TaskTable, directory: Path) -> Task:
    assert table.env is not None, "validation asks for a grid or an env"
    # The options may hold a password, so a run directory keeps only their digest.
    options = hashlib.sha256(repr(sorted(table.env_options.items())).encode()).hexdigest()
    labels: LabelingFunction | None = None
    if isinstance(table.labels, dict):
        labels = LabelExpressions(table.labels)
    elif table.labels is not None and table.labels != "auto":
        labels = find_function(directory, table.labels)
    return Task(
        name=name,
        sentence="",
        propositions=dict.fromkeys(getattr(labels, "expressions", ()), ""),
        make_env=partial(make_env, directory, table.env.strip(), table.env_options, table.wrappers),
        labels=labels,
        auto_labels=AutoLabels() if table.labels == "auto" else None,
        source={**table.model_dump(include={"env", "wrappers", "labels"}), "env_options": options},
    )


def _build_grid_task(name: str, table: GridTable) -> Task:
    grid = parse_grid(table.map, table.legend)
    propositions = {*label for label in grid.objects.values()}
    if isinstance(table.reward, dict):
        truth, advice = RewardMachine.from_json(table.reward, propositions), {}
    else:
        goal = _read_dfa("reward", table.reward, propositions)
        truth, advice = _build_goal_machine(goal), {"right": goal}
    task = grid_task(
        name, grid, truth, slip=table.slip, episode_steps=table.episode_steps, advice=advice
    )
    return replace(task, source={"grid": table.model_dump()})


def _read_dfa(key: str, spec: AutomatonSpec, propositions: Collection[str]) -> Dfa:
    try:
        if isinstance(spec, str):
            return Dfa.from_ltlf(spec, propositions)
        if isinstance(spec, list):
            return Dfa.milestones(*(parse_guard(guard, propositions) for guard in spec))
        return Dfa.from_json(spec, propositions)
    except LarlError as error:
        raise LarlError(f"In '{key}': {error}") from error


def _build_goal_machine(goal: Dfa) -> RewardMachine:
    """Terminates with reward 1 when the goal is met, and with 0 when it no longer can be."""
    machine = RewardMachine.from_dfa(goal.minimized())
    if not any(edge.reward for edge in machine.edges):
        raise LarlError("The 'reward' can never be earned. Check its formula.")
    live_states = {edge.source for edge in machine.edges if edge.target != edge.source}
    edges = [
        edge if edge.ends or edge.target in live_states else Edge(edge.source, edge.when, ends=True)
        for edge in machine.edges
        if edge.source in live_states
    ]
    return RewardMachine(machine.initial, edges)
