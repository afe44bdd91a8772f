"""Inference with an empty Numba cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.random_machines import generate_dfa_samples

from larl.automata import write_traces

PROGRAM = """
import larl, numpy as np
from support.random_machines import generate_dfa_samples

sample = generate_dfa_samples(np.random.default_rng(0), 20, 5, 3000)[0]
result = larl.infer(sample, timeout=1)
mismatches = larl.automata.first_mismatches(result.machine.table(sample.alphabet), sample)
print(result.timed_out, (mismatches < 0).all())
"""


def run_cold(cache_directory, *arguments):
    """The output of a Python process, which must leave no process behind."""
    with subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)},
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert not list(cache_directory.rglob("*run_annealing*"))
    return output, errors


def test_a_small_file_is_proved_before_the_kernels_are_compiled(tmp_path):
    sample = generate_dfa_samples(np.random.default_rng(0), 6, 2, 200)[0]
    write_traces(tmp_path / "traces.jsonl", sample.iter_traces())
    arguments = "-m", "larl", "infer", tmp_path / "traces.jsonl", "--json", "--timeout", "60"
    output, errors = run_cold(tmp_path / "cache", *arguments)
    result = json.loads(output)
    assert (result["states"], result["minimal"], errors) == (6, True, "")


def test_a_timeout_during_compilation_gives_a_consistent_machine_and_a_warning(tmp_path):
    output, errors = run_cold(tmp_path / "cache", "-c", PROGRAM)
    assert output.split() == ["True", "True"]
    assert "while Numba was compiling" in errors
