"""`larl tasks`."""

from shutil import get_terminal_size
from textwrap import fill
from typing import Annotated, Any

from typer import Argument

from larl.cli.output import JsonFlag, print_json, print_text
lazy from larl.worlds.catalog import find_task, list_tasks
lazy from larl.worlds.task import Task


def run_command(
    task: Annotated[str | None, Argument(help="Describe this task, or task file, in full.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the built-in tasks."""
    if as_json:
        print_json(list(map(_to_json, list_tasks())) if task is None else _to_json(find_task(task)))
    elif task is None:
        _print_task_list(list_tasks())
    else:
        _print_task(find_task(task))


def _print_task_list(tasks: list[Task]) -> None:
    indent = " " * (2 + max(len(task.name) for task in tasks))
    width = max(60, min(100, get_terminal_size().columns))
    for task in tasks:
        name = task.name.ljust(len(indent))
        print_text(fill(task.sentence, width, initial_indent=name, subsequent_indent=indent))
    print_text("\nAny errand-SIZE-KINDS-STAGES-SEED is generated on demand.")
    print_text("The tasks for teams are three-buttons[-SEED] and rendezvous-AGENTS[-SEED].")
    print_text("`larl tasks NAME` describes a task, and `larl train NAME` solves it.")


def _print_task(task: Task) -> None:
    print_text(f"{task.name}: {task.sentence}" if task.sentence else task.name)
    if task.propositions:
        print_text("\nPropositions")
        for name, meaning in task.propositions.items():
            print_text(f"  {name}: {meaning}" if meaning else f"  {name}")
    print_text(f"\nMethod: {task.method}\nAdvice: {', '.join([*task.advice, 'none'])}")
    if task.truth is not None:
        print_text(f"\nThe true machine, which no learner sees:\n{task.truth}")


def _to_json(task: Task) -> dict[str, Any]:
    return {
        **{key: getattr(task, key) for key in ("name", "sentence", "propositions", "method")},
        "advice": list(task.advice),
        "exact_model": task.is_exact,
        "true_machine": None if task.truth is None else task.truth.to_json(),
    }
