"""`larl train-offline`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.cli.arguments import GammaOption, LlmBudgetOption
from larl.cli.compiling import explain_compilation
from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, print_diagnostic, print_json, print_text, show_progress
from larl.cli.run_directory import reserve_run_directory
lazy from larl.automata.logs.fields import parse_column_options
lazy from larl.cli.progress_printer import ProgressPrinter, format_result
lazy from larl.training.offline.train import STAGES, train_offline

_LOG = "A CSV or Parquet file of transitions, a run directory or a Minari dataset's directory."
_COLUMN = "The log's name for a column, such as episode=run_id. Repeatable."
_ADVICE = "A DFA file or an LTLf formula. Repeatable."


@add_model_options
def run_command(
    log: Annotated[Path, Argument(help=_LOG)],
    column: Annotated[list[str] | None, Option(metavar="FIELD=NAME", help=_COLUMN)] = None,
    advice: Annotated[list[str] | None, Option(metavar="A", help=_ADVICE)] = None,
    sentence: Annotated[str | None, Option(help="The task in words, for --llm.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0,
    gamma: GammaOption = 0.99,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: new, under runs/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    llm_budget: LlmBudgetOption = 3,
    as_json: JsonFlag = False,
    *,
    model: ModelOptions,
) -> None:
    """Learn a policy and a reward machine from logged transitions."""
    printer = ProgressPrinter(print_diagnostic if as_json else print_text)
    with (
        reserve_run_directory(out, f"{log.stem}-offline", reuse=overwrite) as directory,
        explain_compilation(),
        show_progress("Stages", len(STAGES)) as update_progress,
    ):
        run = train_offline(
            log,
            columns=parse_column_options(column),
            task=sentence,
            llm=model.build_model(),
            prompting=model.build_prompting(),
            advice=advice or None,
            llm_budget=llm_budget,
            gamma=gamma,
            seed=seed,
            out=directory,
            overwrite=overwrite,
            on_event=printer.print_event,
            on_progress=update_progress,
        )
    if as_json:
        print_json({**run.summary(), "out": str(run.folder)})
    else:
        print_text("\n" + format_result(run, None, directory))
