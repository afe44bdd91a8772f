"""`larl score`: measure a model and a strategy on the corpus."""

from typing import Annotated, Any

from typer import Option

from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, print_diagnostic, print_json, print_text, show_progress
lazy from larl.advice.corpus import load_corpus
lazy from larl.experiments.scoring import score_task, summarize_scores
lazy from larl.experiments.tables import format_markdown_table

_COLUMNS = ("Kind", "Tasks", "Usable", "Compatible", "Equivalent", "Mean calls", "Steps saved")


@add_model_options
def run_command(
    split: Annotated[str, Option(help="held-out, development (for tuning) or all.")] = "held-out",
    kind: Annotated[str | None, Option(help="Only this kind, such as order.")] = None,
    seeds: Annotated[int, Option(min=0, help="Runs per task, with and without the advice.")] = 3,
    as_json: JsonFlag = False,
    *,
    model: ModelOptions,
) -> None:
    """Score a model's advice on a corpus of model-labelled task sentences."""
    tasks, llm, prompting = load_corpus(split, kind), model.require_model(), model.build_prompting()
    scores = []
    with show_progress("Scoring", len(tasks)) as update_progress:
        for task in tasks:
            scores.append(score_task(task, llm, prompting, seeds))
            update_progress(len(scores))
    if cached_calls := sum(score.cached_calls for score in scores):
        print_diagnostic(f"Replies from the cache: {cached_calls}. --no-cache requests new ones.")
    rows = summarize_scores(scores)
    if as_json:
        settings = {"model": llm.name, "strategy": prompting.strategy, "split": split}
        print_json({**settings, "summary": rows, "tasks": [score.to_json() for score in scores]})
        return
    print_text(f"{llm.name}, strategy {prompting.strategy}, on {split} tasks (model-labelled):\n")
    print_text(format_markdown_table(_COLUMNS, map(_format_row, rows)))


def _format_row(row: dict[str, Any]) -> list[object]:
    *counts, calls, saved = row.values()
    return [*counts, f"{calls:.1f}", "not run" if saved is None else f"{saved:.0%}"]
