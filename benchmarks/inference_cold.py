"""Wall time of a new process with an empty Numba cache, for the command and for the function.

python benchmarks/inference_cold.py [--only command function]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from inference_samples import print_table
from support.inference import make_chain, sample_episodes
from support.random_machines import generate_dfa_samples

from larl.automata import Sample, write_traces

PROGRAM = """
import json, sys, larl
result = larl.infer(sys.argv[1], timeout=float(sys.argv[2]), noise=sys.argv[3] or None)
print(json.dumps({"states": len(result.machine), "minimal": result.minimal}))
"""


def generate_cases(rng):
    """A name, a sample, a timeout and a noise option."""
    yield "500 words, 10 states", generate_dfa_samples(rng, 10, 2, 500)[0], 10, ""
    chain = Sample.from_traces(sample_episodes(make_chain(*"abcd"), 60, seed=0))
    yield "60 episodes, 4 stages", chain, 10, ""
    rewards = chain.rewards * rng.normal(20, 3, len(chain.rewards))
    yield "The same, with a noisy reward", replace(chain, rewards=rewards), 10, "auto"
    large = generate_dfa_samples(rng, 50, 5, 10_000)[0]
    for timeout in 3, 10:
        yield "10,000 words, 50 states", large, timeout, ""


def measure_process(entry_point, path, timeout, noise):
    options = ["--json", "--timeout", str(timeout), *(["--noise", noise] if noise else [])]
    arguments = {
        "command": ["-m", "larl", "infer", path, *options],
        "function": ["-c", PROGRAM, path, str(timeout), noise],
    }[entry_point]
    with tempfile.TemporaryDirectory() as cache_directory:
        environment, start = os.environ | {"NUMBA_CACHE_DIR": cache_directory}, time.perf_counter()
        process = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, check=True
        )
        seconds, result = time.perf_counter() - start, json.loads(process.stdout)
    return f"{seconds:.1f} s, {result['states']:,} states{', proved' * result['minimal']}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    entry_points = ["command", "function"]
    parser.add_argument("--only", nargs="+", choices=entry_points, default=entry_points)
    entry_points, rows = parser.parse_args().only, []
    with tempfile.TemporaryDirectory() as directory:
        for name, sample, timeout, noise in generate_cases(np.random.default_rng(0)):
            path = str(Path(directory) / f"{len(rows)}.jsonl")
            write_traces(path, sample.iter_traces())
            cells = [measure_process(entry, path, timeout, noise) for entry in entry_points]
            rows.append([name, f"{timeout} s", *cells])
    print_table(["File", "Timeout", *map(str.capitalize, entry_points)], *rows)


if __name__ == "__main__":
    main()
