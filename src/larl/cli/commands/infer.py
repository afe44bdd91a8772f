"""`larl infer`: a reward machine from a file of traces."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from larl.cli.arguments import refuse_to_overwrite
from larl.cli.output import JsonFlag, print_json, print_text
lazy from larl.automata import check_output_path, parse_column_options, read_sample
lazy from larl.automata.advice import read_advice
lazy from larl.inference import Inference, infer


def run_command(
    traces: Annotated[
        Path, typer.Argument(help="Traces as JSON Lines, CSV, Parquet or Abbadingo.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="Write the machine here, as .json, .txt, .dot, .svg or .png."),
    ] = None,
    advice: Annotated[
        list[str] | None,
        typer.Option(help="A DFA file or an LTLf formula, to follow unless the traces refute it."),
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds to search for.")] = 10,
    tolerance: Annotated[
        float, typer.Option(help="How far a logged reward may be from the machine's.")
    ] = 0.0,
    outliers: Annotated[int, typer.Option(help="How many episodes may be mispredicted.")] = 0,
    noise: Annotated[
        Literal["auto"] | None,
        typer.Option(help="auto estimates mean rewards and the number of outliers."),
    ] = None,
    method: Annotated[
        Literal["auto", "paper"], typer.Option(help="paper uses the SAT formulation alone.")
    ] = "auto",
    seed: Annotated[
        int, typer.Option(help="For the randomized searches and the held-out episodes.")
    ] = 0,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=NAME", help="The table's column for a field. Repeatable."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Infer a small reward machine from logged traces."""
    refuse_to_overwrite(out, traces, *(advice or ()))
    if out:
        check_output_path(out)
    dfas = {given: dfa for given in advice or () for dfa in read_advice(given)}
    sample = read_sample(traces, parse_column_options(column or []))
    result = infer(
        sample, list(dfas.values()), timeout,
        tolerance=tolerance, outliers=outliers, noise=noise, method=method, seed=seed,
    )  # fmt: skip
    refuted = [given for given, dfa in dfas.items() if dfa in result.refuted]
    # The machine is printed first, so that it is not lost if the file cannot be written.
    if as_json:
        print_json(_build_document(result, refuted))
    else:
        print_text("\n".join(_format_result(result, refuted)))
    if out:
        result.machine.save(out)
        if not as_json:
            print_text(f"Wrote {out}")


def _build_document(result: Inference, refuted: list[str]) -> dict[str, Any]:
    return {
        "machine": result.machine.to_json(),
        "states": len(result.machine),
        "minimal": result.minimal,
        "lower_bound": result.lower_bound,
        "timed_out": result.timed_out,
        "held_out_accuracy": result.held_out_accuracy,
        "held_out_count": result.held_out_count,
        "refuted": refuted,
        "outliers": list(result.outliers),
    }


def _format_result(
    result: Inference, refuted: list[str], max_edges: int = 200, max_outliers: int = 50
) -> list[str]:
    machine = result.machine
    lines = [str(machine)]
    if len(machine.edges) > max_edges:
        lines = [
            f"Reward machine with {len(machine):,} states and {len(machine.edges):,} edges; "
            "--out or --json gives them all.",
            "A machine this large has probably overfitted the traces. If they are "
            "noisy, try --noise auto.",
        ]
    if result.minimal:
        lines.append("Minimal: it is proved that no smaller machine fits.")
    else:
        reason = (
            "the timeout expired"
            if result.timed_out
            else "a proof is infeasible within this --timeout"
        )
        lines.append(f"Not proved minimal: {reason}. The lower bound is {result.lower_bound}.")
    if result.held_out_accuracy is not None:
        count = result.held_out_count
        lines.append(f"Accuracy on {count:,} held-out episodes: {result.held_out_accuracy:.1%}.")
    lines += [f"The traces refute the advice {given}, so it was dropped." for given in refuted]
    if result.outliers:
        shown = ", ".join(map(str, result.outliers[:max_outliers]))
        more = " and more" if len(result.outliers) > max_outliers else ""
        lines.append(f"Outliers, as episodes counted from 0: {shown}{more}.")
    return lines
