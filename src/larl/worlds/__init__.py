"""Built-in tasks, the Gymnasium adapter and exact evaluation.

Importing this package registers the built-in environments, so that
`gymnasium.make("larl.worlds:larl/office-egc-v0")` needs no import of its own.
"""

from larl.worlds.catalog import find_task, list_tasks, register_environments
from larl.worlds.grid import Grid
from larl.worlds.grid_tasks import grid_task
from larl.worlds.task import Task
from larl.worlds.text_maps import parse_grid

__all__ = ["Grid", "Task", "find_task", "grid_task", "list_tasks", "parse_grid"]

register_environments()
