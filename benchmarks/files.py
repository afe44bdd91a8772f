"""Time and memory of files and automata, at one size and at ten times that size.

    python benchmarks/files.py

Every figure comes from a fresh process, so that its peak memory is its own.
"""

import csv
import json
import resource
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random

from larl.automata import (
    EMPTY,
    Dfa,
    RewardMachine,
    Sample,
    Trace,
    difference,
    read_file,
    read_sample,
    write_traces,
)

EPISODE_STEPS = 400


def generate_traces(steps):
    """Episodes with 7 events, 70% empty labels and one late reward, made as a user would."""
    random = Random(0)
    names = [[]] * 16 + [[f"event{number}"] for number in range(7)]
    pool = [list(map(set, random.choices(names, k=EPISODE_STEPS))) for _ in range(100)]
    rewards = [0] * (EPISODE_STEPS - 1) + [1]
    return (Trace(pool[i % len(pool)], rewards, True) for i in range(steps // EPISODE_STEPS))


def build_chain(states):
    return Dfa.milestones(*(f"e{i % 30} & !e{(i + 7) % 30}" for i in range(states - 1)))


# Each case prepares its input and returns the work to time.


def prepare_conversion(steps, directory):
    episodes = generate_traces(steps)
    return lambda: Sample.from_traces(list(episodes))


def prepare_writing(suffix, steps, directory):
    episodes = list(generate_traces(steps))
    return lambda: write_traces(directory / f"{steps}.{suffix}", episodes)


def prepare_reading(suffix, steps, directory):
    return lambda: read_sample(directory / f"{steps}.{suffix}")


def prepare_parsing(suffix, steps, directory):
    def parse_file():
        with (directory / f"{steps}.{suffix}").open() as file:
            deque(csv.reader(file) if suffix == "csv" else map(json.loads, file), maxlen=0)

    return parse_file


def prepare_loading(states, directory):
    build_chain(states).save(directory / "chain.json")
    return lambda: read_file(directory / "chain.json")


def prepare_minimization(states, directory):
    return build_chain(states).minimized


def prepare_comparison(states, directory):
    return partial(difference, build_chain(states), build_chain(states + 1))


def prepare_guard_learning(labels, directory):
    random = Random(0)
    names = [f"e{number}" for number in range(30)]
    drawn = (frozenset(name for name in names if random.random() < 0.3) for _ in range(labels))
    alphabet = list(dict.fromkeys([EMPTY, *drawn]))
    table = RewardMachine.from_dfa(build_chain(7)).table(alphabet)
    return partial(RewardMachine.from_table, table, alphabet)


CASES = [
    ("`Trace`, then `Sample.from_traces`", prepare_conversion, 1_000_000, "steps"),
    ("Write JSON Lines", partial(prepare_writing, "jsonl"), 1_000_000, "steps"),
    ("Read JSON Lines", partial(prepare_reading, "jsonl"), 1_000_000, "steps"),
    ("`json.loads` alone on that file", partial(prepare_parsing, "jsonl"), 1_000_000, "steps"),
    ("Write CSV", partial(prepare_writing, "csv"), 1_000_000, "steps"),
    ("Read CSV", partial(prepare_reading, "csv"), 1_000_000, "steps"),
    ("`csv.reader` alone on that file", partial(prepare_parsing, "csv"), 1_000_000, "steps"),
    ("Read a DFA", prepare_loading, 3_000, "states"),
    ("`minimized`", prepare_minimization, 3_000, "states"),
    ("`difference`", prepare_comparison, 3_000, "states"),
    ("`from_table`, 30 propositions", prepare_guard_learning, 10_000, "labels"),
]


def measure_case(case, size, directory):
    work = case(size, directory)
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main():
    print("| Operation | Size | CPU seconds | At 10 times the size | Growth | Peak memory there |")
    print("|---|---|---|---|---|---|")
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as directory, pool:
        for name, case, size, unit in CASES:
            small, _ = pool.submit(measure_case, case, size, Path(directory)).result()
            large, peak = pool.submit(measure_case, case, 10 * size, Path(directory)).result()
            print(
                f"| {name} | {size:,} {unit} | {small:.2f} | {large:.2f} | {large / small:.1f}x "
                f"| {peak:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
