"""What a TOML task file may hold."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from larl.errors import LarlError
from larl.formatting import suggest_name

# An LTLf formula, a list of milestones, or an automaton with the keys of its JSON file.
AutomatonSpec = str | list[str] | dict[str, Any]

_EXPECTED = {
    "propositions": "a list of names, or a table from each name to its meaning in quotes",
    "advice": "an LTLf formula in quotes, a list of milestones, or a DFA as a table",
    "reward": "an LTLf formula in quotes, a list of milestones, or a reward machine as a table",
    "labels": '"module:function", "auto", or a table from each name to its expression in quotes',
    "legend": "a table from each character of the map to a name in quotes, or to a list of names",
    "version": "1, without quotes: the version that this larl reads",
}


class GridTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    map: str
    legend: dict[str, str | list[str]]
    reward: AutomatonSpec
    slip: float = 0.0
    episode_steps: int = 1_000


class TaskTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: Literal[1] = 1
    task: str = ""
    propositions: list[str] | dict[str, str] = []
    advice: AutomatonSpec | None = None
    method: str | None = None
    env: str | None = None
    env_options: dict[str, Any] = {}
    wrappers: list[str] = []
    labels: str | dict[str, str] | None = None
    grid: GridTable | None = None


def validate_task(document: object) -> TaskTable:
    try:
        table = TaskTable.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling says more.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise LarlError(_describe_error(first)) from error
    _check_combination(table)
    return table


def _check_combination(table: TaskTable) -> None:
    for key in ("env", "labels", "advice", "method"):
        if key in table.propositions and key not in table.model_fields_set:
            raise LarlError(f"'{key}' is among the propositions. {_suggest_moving_key(key)}")
        if key in table.env_options and key not in table.model_fields_set:
            raise LarlError(f"'{key}' is under [env_options]. {_suggest_moving_key(key)}")
        if isinstance(table.labels, dict) and key in table.labels.keys() - table.model_fields_set:
            raise LarlError(f"'{key}' is under [labels]. {_suggest_moving_key(key)}")
    if table.grid is None and table.env is None:
        raise LarlError(
            'It names no environment. Add env = "GYMNASIUM-ID" or env = "module:function", '
            "or draw a map under [grid]."
        )
    code = sorted(table.model_fields_set & {"env", "env_options", "wrappers", "labels"})
    if table.grid is not None and code:
        raise LarlError(f"It has both [grid] and '{code[0]}'. A map is the whole environment.")


def _describe_error(detail: ErrorDetails) -> str:
    location = [str(part) for part in detail["loc"]] or ["task file"]
    in_grid = location[0] == "grid" and len(location) > 1
    key = location[1] if in_grid else location[0]
    where = " under [grid]" if in_grid else ""
    if detail["type"] == "missing":
        return f"'{key}' is missing{where}. Add it."
    if detail["type"] == "extra_forbidden":
        return f"Unknown key {key!r:.80}{where}. {_suggest_key(key, in_grid)}"
    if key in _EXPECTED:
        return f"'{key}'{where} must be {_EXPECTED[key]}."
    return f"'{key}'{where} is {detail['input']!r:.80}. {detail['msg']}."


def _suggest_key(key: str, in_grid: bool) -> str:
    if in_grid and key in TaskTable.model_fields:
        return _suggest_moving_key(key)
    if not in_grid and key in GridTable.model_fields:
        return "Move it under [grid]."
    keys = list((GridTable if in_grid else TaskTable).model_fields)
    suggestion = suggest_name("task" if key == "sentence" else key.lower(), keys)
    return f"{suggestion} The keys are: {', '.join(keys)}.".lstrip()


def _suggest_moving_key(key: str) -> str:
    return f"In TOML a line belongs to the [heading] above it, so move '{key}' to the top."
