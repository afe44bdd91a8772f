"""Groups a log's rows by episode, and sorts each episode by its step or timestamp column."""

from functools import partial
from reprlib import repr as abbreviate

import numpy as np
from numpy.typing import NDArray

from larl.automata.logs.cells import is_missing, parse_step
from larl.automata.logs.columns import ALL_ROWS, Column, Indices, Rows, select_code_dtype
from larl.automata.logs.fields import normalize_header
from larl.automata.logs.rows import RowSelection
from larl.automata.logs.timestamps import has_ambiguous_date, has_date, parse_timestamp
from larl.errors import LarlError

_TIMESTAMP_REMEDY = (
    "Add a step column, or keep the order of the rows with columns={'timestamp': None} "
    "(--column timestamp=)."
)


def order_steps(rows: RowSelection) -> tuple[RowSelection, NDArray[np.int64]]:
    """Return the rows in step order, and the episode bounds."""
    episodes = rows.convert_column(rows.get_field("episode"), _parse_episode, "episode")
    _check_total_row(rows, episodes)
    order = _order_by_step(rows, episodes)
    if order is None:
        order = _order_by_timestamp(rows, episodes)
    if order is None:
        _check_concatenation(rows, episodes)
        order = _group_rows(episodes)
    codes = episodes.codes[order]
    return rows.reorder_rows(order), np.append(_find_starts(codes), len(codes))


def _find_starts(codes: Indices) -> NDArray[np.int64]:
    """The first row of each run of equal codes."""
    return np.flatnonzero(np.append(len(codes) > 0, codes[1:] != codes[:-1]))


def _group_rows(episodes: Column) -> Rows:
    codes = episodes.codes
    return ALL_ROWS if (codes[1:] >= codes[:-1]).all() else np.argsort(codes, kind="stable")


def _rank_rows(keys: Column) -> Indices:
    """Each row's rank among the distinct numbers in `keys`."""
    ranks = np.unique(np.array(keys.values, np.float64), return_inverse=True)[1]
    return ranks.astype(select_code_dtype(len(ranks)))[keys.codes]


def _parse_episode(cell: object) -> str:
    parts = cell if isinstance(cell, tuple) else (cell,)
    if any(map(is_missing, parts)):
        raise LarlError("The episode is blank. Fill it in on every row, or delete the row.")
    return "\0".join(str(part).strip() for part in parts)


def _order_by_step(rows: RowSelection, episodes: Column) -> Rows | None:
    if "step" not in rows.fields:
        return None
    cells = rows.get_field("step")
    if not any(str(cell).strip().isdigit() or isinstance(cell, float) for cell in cells.values):
        return None
    steps = _rank_rows(rows.convert_column(cells, parse_step, "step"))
    order = _sort_rows(episodes, steps)
    if len(ties := _find_ties(episodes, steps, order)):
        raise rows.make_error(
            ties[0],
            "The episode has this step twice. Give each episode its own number, or identify it by "
            "several columns, as in columns={'episode': ['env', 'episode']}.",
        )
    return order


def _order_by_timestamp(rows: RowSelection, episodes: Column) -> Rows | None:
    if "timestamp" not in rows.fields:
        return None
    cells, name = rows.get_field("timestamp"), rows.raw.names[rows.fields["timestamp"][0]]
    if all(map(is_missing, cells.values)):
        return None
    try:
        times = _rank_rows(rows.convert_column(cells, parse_timestamp, name))
    except LarlError as error:
        raise LarlError(f"{error} {_TIMESTAMP_REMEDY}") from None
    order = _sort_rows(episodes, times)
    directions = _find_directions(episodes, times)
    # Without dates, a column named `time` may hold a duration or a countdown.
    is_certain = "timestamp" in rows.schema.explicit or normalize_header(name) != "time"
    if -1 in directions and not (is_certain or has_date(cells.values[0])):
        cause = (
            f"The column {name!r} decreases within an episode. If it is a timestamp, sort by it "
            f"with columns={{'timestamp': {name!r}}}."
        )
    elif directions == {-1, 1} and len(_find_ties(episodes, times, order)):
        cause = f"The rows are not sorted by {name!r}, and steps of one episode have equal values."
    elif directions == {0} and len(cells.values) > 1 and (np.diff(times) <= 0).all():
        cause = f"The episodes are newest first, but {name!r} is constant within each."
    elif _depends_on_date_order(cells, episodes, order):
        cause = f"The dates in {name!r} could be day first or month first. Write 2024-01-31."
    else:
        return order
    raise rows.raw.make_error(None, f"{cause} {_TIMESTAMP_REMEDY}")


def _depends_on_date_order(cells: Column, episodes: Column, order: Rows) -> bool:
    if not any(map(has_ambiguous_date, cells.values)):
        return False
    times = _rank_rows(cells.map_values(partial(parse_timestamp, day_first=True)))
    indices = np.arange(len(times))
    return not np.array_equal(indices[order], indices[_sort_rows(episodes, times)])


def _find_directions(episodes: Column, keys: Indices) -> set[int]:
    """Return the signs of the changes of `keys` within episodes; {0} if they are all zero."""
    order = _group_rows(episodes)
    changes = np.diff(keys[order])[np.diff(episodes.codes[order]) == 0]
    signs = {sign for sign in (-1, 1) if (sign * changes > 0).any()}
    return signs or ({0} if len(changes) else set())


def _sort_rows(episodes: Column, keys: Indices) -> Rows:
    """Sort by episode, then by `keys`. In a newest-first log, equal keys are reversed too."""
    direction = -1 if -1 in _find_directions(episodes, keys) else 1
    if direction == 1 and _group_rows(episodes) is ALL_ROWS:
        return ALL_ROWS
    # The order of first occurrence is then arbitrary, so numbered episodes are sorted.
    names = episodes.values
    is_numbered = all(name.isdecimal() and len(name) < 19 for name in names)
    ranks = np.array(list(map(int, names))) if is_numbered else direction * np.arange(len(names))
    tie_breakers = direction * np.arange(len(keys))
    return np.lexsort((tie_breakers, keys, episodes.codes, ranks[episodes.codes]))


def _find_ties(episodes: Column, keys: Indices, order: Rows) -> Indices:
    is_tie = (np.diff(keys[order]) == 0) & (np.diff(episodes.codes[order]) == 0)
    ties = np.flatnonzero(is_tie)
    return ties + 1 if isinstance(order, slice) else np.maximum(order[ties], order[ties + 1])


def _check_concatenation(rows: RowSelection, episodes: Column) -> None:
    """Episodes that recur in blocks may be different episodes, from logs that were concatenated."""
    starts = _find_starts(episodes.codes)
    if len(starts) > len(episodes.values) and np.diff(starts, append=len(episodes.codes)).min() > 1:
        row = starts[np.argmax(episodes.codes[starts] != np.arange(len(starts)))]
        first_row = rows.get_source_row(episodes.find_row(episodes.codes[row]))
        raise rows.make_error(
            row,
            f"This episode began on {rows.raw.describe_row(first_row)}, so the rows are "
            "either interleaved or from two logs. Add a step column, or renumber the episodes.",
        )


def _check_total_row(rows: RowSelection, episodes: Column) -> None:
    words = [name for name in episodes.values if not any(map(str.isdigit, name))]
    if len(episodes.values) > 1 and words == episodes.values[-1:]:
        raise rows.make_error(
            episodes.find_row(len(episodes.values) - 1),
            f"{abbreviate(words[0])} follows numbered episodes. "
            "Delete the row if it is a total, or give the episode a number.",
        )
