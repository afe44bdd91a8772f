"""`larl check`."""

from typing import Annotated

from typer import Option

from larl.cli.arguments import TaskArgument
from larl.cli.compiling import explain_compilation
from larl.cli.output import JsonFlag, format_json, print_text
lazy from larl.training.checking import check


def run_command(
    task: TaskArgument,
    steps: Annotated[int, Option(help="The length of the random walk.")] = 10_000,
    seed: Annotated[int, Option(help="The same seed gives the same walk.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Run a random walk in an environment, and check the assumptions of training."""
    with explain_compilation():
        result = check(task, steps=steps, seed=seed)
    print_text(format_json(result.to_json()) if as_json else result)
