"""Writes traces as CSV: one row per step, under the header `episode,labels,reward,terminated`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from larl.automata.labels import Label, quote_name
from larl.automata.logs.cells import MISSING_VALUES
from larl.automata.memo import Memo
from larl.automata.rewards import simplify_number
from larl.automata.trace import Trace
from larl.errors import LarlError


def format_csv(traces: Iterable[Trace]) -> Iterator[str]:
    cells = Memo(_format_cells)
    yield "episode,labels,reward,terminated\n"
    for number, trace in enumerate(traces, 1):
        if not trace.labels:
            raise LarlError(f"Episode {number} has no steps, and so no rows. Save it as .jsonl.")
        steps = map(cells.__getitem__, zip(trace.labels, trace.rewards, strict=True))
        last = "" if trace.terminated is None else str(trace.terminated).lower()
        yield f"{number}," + f",false\n{number},".join(steps) + f",{last}\n"


def _format_cells(step: tuple[Label, float]) -> str:
    label, reward = step
    # Quoting also prevents a spreadsheet from evaluating a name such as =1+1.
    names = "&".join(map(quote_name, sorted(label)))
    if label and names in MISSING_VALUES:
        names = json.dumps(names)
    if len(names) > csv.field_size_limit():
        raise LarlError(f"A label of {len(label):,} names is too long for CSV. Save it as .jsonl.")
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow([names, simplify_number(reward)])
    return text.getvalue()
