"""Traces as JSON Lines: one episode per line, with the fields of `Trace`."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from reprlib import repr as abbreviate
from typing import Any

from larl.automata.formats.json_text import check_version, dump_json, parse_json_line
from larl.automata.labels import Label, normalize_name
from larl.automata.lines import make_line_error
from larl.automata.memo import Memo
from larl.automata.rewards import simplify_number
from larl.automata.sample import Sample, SampleBuilder
from larl.automata.trace import Trace
from larl.errors import LarlError

_LABELS = re.compile(r'"labels":( ?)\[\[')


def read_jsonl(lines: Iterator[str]) -> Sample:
    builder = SampleBuilder()
    fast_reader = _FastLineReader(builder)
    for number, line in enumerate(lines, 1):
        if line.strip() and not fast_reader.add_line(line):
            data = parse_json_line(number, line)
            try:
                builder.add_trace(_decode_trace(data))
            except LarlError as error:
                raise make_line_error(number, error) from None
    return builder.build_sample()


def read_json_list(items: list[Any]) -> Sample:
    """Read episodes that were saved as one JSON list."""
    builder = SampleBuilder()
    for number, item in enumerate(items, 1):
        try:
            builder.add_trace(_decode_trace(item))
        except LarlError as error:
            raise LarlError(f"Episode {number}: {error}") from None
    return builder.build_sample()


def _decode_trace(data: object) -> Trace:
    if not isinstance(data, dict) or "labels" not in data or "rewards" not in data:
        raise LarlError(
            'An episode looks like {"labels": [["coffee"], []], "rewards": [0, 1]}, '
            f"not {abbreviate(data)}."
        )
    check_version(data)
    return Trace(data["labels"], data["rewards"], data.get("terminated"))


class _FastLineReader:
    """Reads the usual line nearly twice as fast, by parsing each distinct label only once.

    The label array is split as text. The split is correct if every fragment parses as a list of
    names; any other line is left to the general parser.
    """

    def __init__(self, builder: SampleBuilder) -> None:
        self._builder = builder
        self._symbol_of = Memo(self._parse_symbol)

    def _parse_symbol(self, names: str) -> int:
        """Raises TypeError on an item that is not a string."""
        return self._builder.alphabet[frozenset(map(normalize_name, json.loads(f"[{names}]")))]

    def add_line(self, line: str) -> bool:
        opening = _LABELS.search(line)
        if not opening or line.count('"labels"') > 1:
            return False
        labels, _, after = line[opening.end() :].partition("]]")
        fragments = labels.split("], [" if opening[1] else "],[")
        try:
            data = json.loads(f'{line[: opening.start()]}"labels":[]{after}')
            check_version(data)
            rewards, terminated = data["rewards"], data.get("terminated")
            if not (
                data["labels"] == []
                and type(rewards) is list
                and len(rewards) == len(fragments)
                and math.isfinite(math.fsum(rewards))
                and (terminated is None or type(terminated) is bool)
            ):
                return False
            symbols = list(map(self._symbol_of.__getitem__, fragments))
        except ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError:
            return False
        self._builder.add_episode(symbols, rewards, terminated)
        return True


def format_jsonl(traces: Iterable[Trace]) -> Iterator[str]:
    label_text: Memo[Label, str] = Memo(lambda label: dump_json(sorted(label)))
    reward_text: Memo[float, str] = Memo(lambda reward: str(simplify_number(reward)))
    for trace in traces:
        labels = ", ".join(map(label_text.__getitem__, trace.labels))
        rewards = ", ".join(map(reward_text.__getitem__, trace.rewards))
        flag = "" if trace.terminated is None else f', "terminated": {dump_json(trace.terminated)}'
        yield f'{{"labels": [{labels}], "rewards": [{rewards}]{flag}}}\n'
