"""Text output for a training run: its events as they occur, and its result."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from larl.automata import Dfa
from larl.events import Event
from larl.inference.hypothesis.finding_text import describe_finding
from larl.training.evaluation import Evaluation
from larl.training.run import STOP_REASONS, Run
from larl.worlds.solved import SOLVED_SHARE, ExactValue

MARGIN = " " * 14
RECORDING_NOTICE = """\
This reply is a recording: model-written, and shipped with larl.
For a live model add --llm NAME --base-url URL, or --llm local."""


@dataclass
class ProgressPrinter:
    write_line: Callable[[str], None]
    has_printed_notice: bool = False

    def print_event(self, event: Event) -> None:
        is_recorded = event.data.get("source") == "recording"
        if event.kind == "stopped" or (event.kind == "model_call" and is_recorded):
            return  # The result and the notice cover these.
        lines = [event.message]
        if event.kind == "advice":
            lines += str(Dfa.from_json(event.data["dfa"])).splitlines()[1:]
            if is_recorded and not self.has_printed_notice:
                self.has_printed_notice = True
                lines.append(RECORDING_NOTICE)
        self.write_line(f"step {event.step:>7,}  {indent('\n'.join(lines), MARGIN).lstrip()}")


def format_result(run: Run, evaluation: Evaluation | None, directory: Path) -> str:
    quality = [format_exact_value(run.exact)] if run.exact else []
    if run.solved_since is not None:
        quality.append(f"Solved: at {SOLVED_SHARE:.0%} or more since step {run.solved_since:,}.")
    if evaluation is not None:
        quality.append(format_evaluation(evaluation))
    notes = []
    if errors := [call.error for call in run.transcript if call.error]:
        notes.append(f"{len(errors)} of {len(run.transcript)} model calls failed: {errors[-1]}")
    if run.stopped == "cap":
        notes.append("To continue, repeat the command with --resume and a higher --max-steps.")
    rows = {
        "Policy": quality,
        "Stopped": [f"At step {run.steps:,}: {STOP_REASONS[run.stopped]}."],
        "Note": notes,
        "Directory": [
            f"{directory}, with machine.svg and curve.svg.",
            f"For an HTML report: larl report {shlex.quote(str(directory))}",
        ],
    }
    table = [
        f"{title:{len(MARGIN)}}" + f"\n{MARGIN}".join(lines)
        for title, lines in rows.items()
        if lines
    ]
    machine = f"{run.machine}\n{run.verdict}" if run.learns_machine else run.verdict
    return "\n\n".join([machine, *map(describe_finding, run.findings), "\n".join(table)])


def format_exact_value(exact: ExactValue) -> str:
    return f"Exact value {exact.value:.4g}: {exact.share:.1%} of the optimum, {exact.optimum:.4g}."


def format_evaluation(evaluation: Evaluation) -> str:
    data = evaluation.to_json()
    error = "" if data["standard_error"] is None else f" +/- {data['standard_error']:.2g}"
    truncated = f" {data['cut_short']:,} were truncated." if data["cut_short"] else ""
    return (
        f"Mean return {evaluation.mean_return:.4g}{error} over {data['episodes']:,} evaluation "
        f"episodes, of {evaluation.mean_length:,.1f} steps on average.{truncated}"
    )
