"""`larl plan`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.cli.arguments import GammaOption, check_overwrite
from larl.cli.compiling import explain_compilation
from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, print_diagnostic, print_json, print_text, show_progress
lazy from larl.training.loading import load_model
lazy from larl.training.transfer.planning import plan_policy

_GOAL = "An LTLf formula, a .json or .txt automaton file or, with --llm, a sentence."


@add_model_options
def run_command(
    directory: Annotated[Path, Argument(metavar="DIR", help="A world model or a run directory.")],
    goal: Annotated[str, Argument(help=_GOAL)],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the policy, as .npz.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file in --out.")] = False,
    gamma: GammaOption = 0.99,
    as_json: JsonFlag = False,
    *,
    model: ModelOptions,
) -> None:
    """Plan a policy for a new task on a world model, with no environment step."""
    check_overwrite(out, overwrite)
    llm = model.build_model()
    task = Path(goal) if llm is None and goal.lower().endswith((".json", ".txt")) else goal
    with explain_compilation(), show_progress("Stages", 2) as update_progress:
        world_model = load_model(directory)
        update_progress(1)
        policy = plan_policy(
            world_model, task, llm=llm, prompting=model.build_prompting(), gamma=gamma
        )
    if as_json:
        names = "value", "avoided_propositions", "is_unchecked", "verdict"
        fields = {name: getattr(policy, name) for name in names}
        print_json({"automaton": policy.automaton.to_json(), **fields})
    else:
        print_text(policy)
    if out is not None:
        policy.save(out)
        print_diagnostic(f"Wrote {out}")
