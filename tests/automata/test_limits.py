"""Input past a limit is refused by a process that has little memory and time."""

import subprocess
import sys

import pytest

from larl import limits
from larl.automata import Dfa, Sample, Trace, difference
from larl.errors import LarlError

PRELUDE = """
import os, resource, sys
from pathlib import Path

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

from larl import limits
from larl.automata import *
from larl.errors import LarlError

def read_text(name, text="", size=0):
    Path(name).write_text(text)
    if size:
        os.truncate(name, size)
    return read_file(name)

def build_chain(states):
    return RewardMachine("0", [Edge(str(i), "a", str(i + 1)) for i in range(states - 1)])
"""
REFUSALS = {
    "read_text('t.jsonl', size=limits.MAX_FILE_BYTES + 1)": "limit of 2,000,000,000 bytes",
    "read_text('t.jsonl', size=limits.MAX_FILE_BYTES)": "A line exceeds the limit",
    "read_text('m.json', '{', size=limits.MAX_DOCUMENT_CHARACTERS + 1)": "The document exceeds",
    "read_text('m.json', '[' * 1_000_000)": "nested too deeply",
    "read_text('t.jsonl', '{\"labels\": ' + '[' * 1_000_000)": "nested too deeply",
    "read_text('t.csv', 'episode,labels,reward\\n1,' + 'x' * 1_000_000)": "field limit",
    "parse_guard('a|' * limits.MAX_FORMULA_CHARACTERS)": "limit of 1,000,000 characters",
    "parse_guard('(' * 400_000 + 'a' + ')' * 400_000)": "100 nesting levels",
    "parse_guard('!' * 101 + 'a')": "100 nesting levels",
    "parse_guard('a <-> ' * 40 + 'a')": "An expanded formula",
    "Dfa.from_ltlf('a U ' * 200_000 + 'a')": "100 nesting levels",
    "Dfa.from_ltlf('&'.join(f'F a{i}' for i in range(40)))": "decision diagram operations",
    "Dfa.milestones(*(f'a{i}' for i in range(10_001)))": "distinct propositions",
    "Sample.from_traces([Trace([map(str, range(10_001))], [0])])": "distinct propositions",
    "RewardMachine('0', (), map(str, range(limits.MAX_STATES + 1)))": "100,000 states",
    "build_chain(1_000).table([EMPTY] * 1_000_000)": "cells",
    "build_chain(1_000).to_svg()": "too many to draw",
}
ATTEMPT = """
try:
    {}
    print("accepted")
except LarlError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")
def test_refusals_fit_in_a_gigabyte_and_thirty_seconds_together(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    script = PRELUDE + "".join(map(ATTEMPT.format, REFUSALS))
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    for expected, message in zip(REFUSALS.values(), result.stdout.splitlines(), strict=True):
        assert expected in message


def test_input_just_within_the_limits_is_handled():
    deep = "".join(f"x{level} {'&|'[level % 2]} (" for level in range(100)) + "y" + ")" * 100
    wide = " | ".join(f"x{number}" for number in range(2_000))
    for guard in (deep, wide):
        dfa = Dfa.milestones(guard)
        assert Dfa.from_json(dfa.to_json()) == dfa
        assert difference(dfa, dfa.minimized()) is None
    assert len(Dfa.from_ltlf("X " * 100 + "a")) == 103


def test_too_many_steps_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 1_000)
    with pytest.raises(LarlError, match="limit of 1,000 steps"):
        Sample.from_traces(iter(lambda: Trace([()], [0]), None))
