"""The fields of a step, and the assignment of a log's columns to them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from larl.arguments import make_argument_error
from larl.errors import LarlError

type ColumnMapping = Mapping[str, str | Sequence[str] | None]
"""From a field to its column, to several columns, or to None for a field to be ignored."""

# Each field's default column names, in order of preference.
DEFAULT_NAMES = {
    "episode": ("episode", "episodes", "episode_id", "episode_index"),
    "labels": ("labels", "label", "events", "event", "propositions"),
    "reward": ("reward", "rewards"),
    "terminated": ("terminated", "terminals", "is_terminal"),
    "truncated": ("truncated", "timeouts"),
    "done": ("done", "dones", "is_last"),
    "step": ("step", "timestep", "time_step", "step_index"),
    "timestamp": ("timestamp", "time_stamp", "datetime", "time", "date"),
    "observation": ("observation", "observations", "obs"),
    "action": ("action", "actions"),
    "next_observation": ("next_observation", "next_observations", "next_obs"),
}
TRACE_FIELDS = ("episode", "reward")
_SINGLE_COLUMN_FIELDS = ("reward", "terminated", "truncated", "done", "step", "timestamp")


def normalize_header(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


class Schema:
    """The caller's `columns` argument, and the fields that the log must have."""

    def __init__(self, columns: ColumnMapping | None, required: Collection[str]) -> None:
        if not isinstance(columns, Mapping | None):
            raise make_argument_error("columns", columns, "a dict such as {'episode': 'run_id'}")
        self.explicit = {
            field: _validate_entry(field, names) for field, names in (columns or {}).items()
        }
        self.required = required

    def list_missing(self, names: Sequence[str]) -> list[str]:
        """List the required and the explicitly named columns that are not in `names`."""
        headers = set(map(normalize_header, names))
        return [
            *(n for ns in self.explicit.values() for n in ns if normalize_header(n) not in headers),
            *(
                field
                for field in self.required
                if not self.explicit.get(field, headers.intersection(DEFAULT_NAMES[field]))
            ),
        ]

    def assign_columns(self, names: Sequence[str]) -> dict[str, list[int]]:
        """Return the column indices of each field that is present."""
        if missing := self.list_missing(names):
            raise LarlError(describe_missing(missing, names))
        fields = {f: [_find_column(n, names) for n in ns] for f, ns in self.explicit.items()}
        assigned = {*indices for indices in fields.values()}
        headers = {normalize_header(name) for i, name in enumerate(names) if i not in assigned}
        for field, defaults in DEFAULT_NAMES.items():
            if field not in fields and (present := [name for name in defaults if name in headers]):
                fields[field] = [_find_column(present[0], names, prefer_exact=False)]
        return {field: indices for field, indices in fields.items() if indices}


def describe_missing(missing: Sequence[str], names: Sequence[str]) -> str:
    return (
        f"Found no column named {' or '.join(map(repr, missing))} in {list(names)!r:.200}. "
        "A log has one row per step, and a column for each field that is read. Map other "
        "names with columns={'episode': 'run_id'}, or --column episode=run_id."
    )


def parse_column_options(options: Iterable[str] | None) -> dict[str, list[str]]:
    """Convert command-line options of the form `FIELD=NAME[,NAME...]` to a `ColumnMapping`."""
    columns: dict[str, list[str]] = {}
    for option in options or ():
        field, separator, names = option.partition("=")
        if not separator:
            raise make_argument_error("--column", option, "FIELD=NAME, such as episode=run_id")
        columns.setdefault(field.strip(), []).extend(filter(None, map(str.strip, names.split(","))))
    return columns


def _validate_entry(field: str, value: object) -> list[str]:
    if field not in DEFAULT_NAMES:
        raise LarlError(
            f"columns has the key {field!r:.80}. Each key is one of {', '.join(DEFAULT_NAMES)}, "
            "and its value is the log's name for that column, as in {'episode': 'run_id'}."
        )
    if isinstance(value, str | int) or not isinstance(value, Iterable):
        value = [] if value is None else [value]
    names = list(map(str, value))
    if len(names) > 1 and field in _SINGLE_COLUMN_FIELDS:
        raise make_argument_error(f"columns[{field!r}]", names, "one column name")
    return names


def _find_column(name: str, names: Sequence[str], prefer_exact: bool = True) -> int:
    header = normalize_header(name)
    matches = [index for index, other in enumerate(names) if normalize_header(other) == header]
    if prefer_exact:
        matches = [index for index in matches if names[index] == name] or matches
    if len(matches) > 1:
        raise LarlError(f"Two columns are named {name!r}. Remove or rename one.")
    return matches[0]
