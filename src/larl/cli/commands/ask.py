"""`larl ask`: from a sentence to a DFA that can be checked before training."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, print_diagnostic, print_json, print_text
from larl.errors import LarlError
lazy from larl.advice import find_example_words, run_standalone_query
lazy from larl.automata import Dfa, check_output_path, format_labels
lazy from larl.automata.formats.drawing import can_draw
lazy from larl.llm import Transcript

_PROPOSITIONS = (
    "The observable events: coffee,office or, repeated, NAME=MEANING. Without them the model "
    "invents names."
)
_OUT = "Write the DFA: .json for --advice, or .svg, .png, .dot. Repeatable."
_TRANSCRIPT = "Write the calls, for reading or for --llm replay:FILE."


@add_model_options
def run_command(
    sentence: Annotated[str, Argument(help="The task, in words.")],
    propositions: Annotated[
        list[str] | None, Option("--propositions", "-p", metavar="NAMES", help=_PROPOSITIONS)
    ] = None,
    out: Annotated[list[Path] | None, Option(help=_OUT)] = None,
    transcript: Annotated[Path | None, Option(help=_TRANSCRIPT)] = None,
    as_json: JsonFlag = False,
    *,
    model: ModelOptions,
) -> None:
    """Turn a sentence into a DFA, draw it, and show what it accepts and rejects."""
    names = _parse_propositions(propositions or [])
    for path in out or ():
        check_output_path(path, Dfa)
    if transcript:
        _check_transcript_path(transcript.expanduser())
    llm, prompting = model.require_model(), model.build_prompting()
    query = run_standalone_query(sentence, names, llm, prompting, notify=_print_event)
    calls = query.session.transcript
    if transcript:
        calls.save(transcript)
    dfa = query.select_candidate()
    examples = find_example_words(dfa, names)
    if as_json:
        words = {key: [list(map(sorted, word)) for word in examples[key]] for key in examples}
        print_json({"dfa": dfa.to_json(), **words, "calls": len(calls), "tokens": calls.tokens})
    else:
        print_text(dfa)
        for title, key in (("Accepts", "accepted"), ("Rejects", "rejected")):
            lines = [format_labels(word) for word in examples[key]] or ["(no example found)"]
            print_text("\n  ".join([f"\n{title}:", *lines]))
        if not out and can_draw(dfa):
            out = [Path(tempfile.mkdtemp(prefix="larl-")) / "advice.svg"]
    for path in out or ():
        dfa.save(path)
        print_diagnostic(f"Wrote {path}")


def _check_transcript_path(path: Path) -> None:
    try:
        if path.is_file() and path.stat().st_size:
            Transcript.load(path)
    except LarlError:
        raise LarlError(f"{path} exists and is not a transcript. Choose another name.") from None


def _parse_propositions(items: list[str]) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for item in items:
        names, _, meaning = item.partition("=")
        if "=" in item and ("," in names or not names.strip()):
            raise LarlError(f"Cannot parse -p {item}. Give one NAME=MEANING for each -p.")
        meanings |= {name.strip(): meaning.strip() for name in names.split(",") if name.strip()}
    return meanings


def _print_event(kind: str, message: str, /, **data: object) -> None:
    print_diagnostic(message)
