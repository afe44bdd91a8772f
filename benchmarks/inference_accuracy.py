"""Accuracy on unseen episodes: STAMINA-style problems, and random machines beside AALpy.

python benchmarks/inference_accuracy.py {stamina,aalpy} [--seeds 2] [--peer-timeout 30]
    [--peer-cache FILE]
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path
from statistics import mean

import inference_peers as peers
import numpy as np
from inference_samples import print_table, use_cpu_clock
from support.random_machines import (
    generate_dfa_samples,
    generate_mealy_samples,
    generate_stamina_samples,
)

import larl
from larl.automata import first_mismatches
from larl.inference import compile_kernels

FIRST_SEED = 6000  # No search was tuned on these seeds.
DENSITIES = (1, 0.5, 0.25, 0.125)
GENERATORS = {
    "DFA": generate_dfa_samples,
    "Sparse DFA": partial(generate_dfa_samples, period=10),
    "Mealy": generate_mealy_samples,
    "Protocol": partial(generate_mealy_samples, error_probability=0.3),
}
# A generator, and its counts of states, symbols and training episodes.
MACHINES = [
    ("DFA", 5, 50, 2000),
    ("DFA", 10, 10, 2000),
    ("DFA", 20, 5, 3000),
    ("DFA", 50, 2, 1500),
    ("DFA", 50, 5, 10_000),
    ("DFA", 100, 2, 4000),
    ("Sparse DFA", 20, 5, 3000),
    ("Sparse DFA", 50, 2, 3000),
    ("Mealy", 5, 50, 300),
    ("Mealy", 20, 5, 100),
    ("Mealy", 50, 10, 1000),
    ("Mealy", 100, 2, 200),
    ("Protocol", 18, 9, 1000),
]


def run_larl(training, test):
    """Which test episodes the inferred machine predicts, and the CPU seconds that it took."""
    start = time.process_time()
    machine = larl.infer(training).machine
    seconds = time.process_time() - start
    return first_mismatches(machine.table(test.alphabet), test) < 0, seconds


def measure_stamina_cell(symbol_count, density, seeds):
    """The score is the harmonic mean of the accuracies on accepted and on rejected words."""
    scores, times = [], []
    for seed in seeds:
        training, test = generate_stamina_samples(
            np.random.default_rng(seed), symbol_count, density
        )
        is_correct, seconds = run_larl(training, test)
        is_accepted = test.rewards[test.bounds[1:] - 1] == 1
        recall, specificity = is_correct[is_accepted].mean(), is_correct[~is_accepted].mean()
        scores.append(2 * recall * specificity / (recall + specificity))
        times.append(seconds)
    return f"{mean(scores):.1%} ({min(scores):.1%}), {mean(times):.1f} s"


def print_stamina_table(seeds):
    rows = [
        [count, *(measure_stamina_cell(count, density, seeds) for density in DENSITIES)]
        for count in (2, 5, 10, 20, 50)
    ]
    print_table(["Symbols", *(f"{density:.1%} of the words" for density in DENSITIES)], *rows)


def measure_peer(name, machine, seeds, timeout, cache_path):
    """The error rate and CPU seconds on each seed, up to the first timeout, whose rate is None."""
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    results = []
    for seed in seeds:
        key = f"{name} {machine} {seed} {timeout:g}"
        if key not in cache:
            samples = generate_samples(machine, seed)
            is_correct, seconds = peers.run_with_timeout(peers.run_aalpy, timeout, name, *samples)
            cache[key] = is_correct and 1 - np.mean(is_correct), seconds
            if cache_path:
                cache_path.write_text(json.dumps(cache))
        results.append(cache[key])
        if cache[key][0] is None:
            break
    return results


def generate_samples(machine, seed):
    kind, *counts = machine
    return GENERATORS[kind](np.random.default_rng(seed), *counts)


def format_results(results):
    return "; ".join(
        f"over {seconds:g} s" if error is None else f"{error:.2%}, {seconds:.2f} s"
        for error, seconds in results
    )


def print_aalpy_table(seeds, peer_timeout, cache_path):
    """The totals are over the samples on which EDSM finished."""
    rows, comparisons = [], []
    for machine in MACHINES:
        outcomes = [run_larl(*generate_samples(machine, seed)) for seed in seeds]
        results = [(1 - is_correct.mean(), seconds) for is_correct, seconds in outcomes]
        edsm, rpni = (
            measure_peer(name, machine, seeds, peer_timeout, cache_path)
            for name in ("EDSM", "RPNI")
        )
        rows.append([*machine, *map(format_results, (results, edsm, rpni))])
        for own, *others in zip(results, edsm, rpni, strict=False):
            if others[0][0] is not None:
                peer_error = min(error for error, _ in others if error is not None)
                comparisons.append((own[0], peer_error, own[1], others[0][1]))
    print_table(["Machine", "States", "Symbols", "Episodes", "larl", "EDSM", "RPNI"], *rows)
    errors, peer_errors, times, peer_times = np.array(comparisons).T
    print_table(
        ["Samples", "Less accurate", "Mean error", "Better peer's", "Within a tenth of the time",
         "Total time", "EDSM's"],
        [len(errors), (errors > peer_errors + 1e-9).sum(), f"{errors.mean():.2%}",
         f"{peer_errors.mean():.2%}", (10 * times <= peer_times).sum(), f"{times.sum():.1f} s",
         f"{peer_times.sum():.1f} s"],
    )  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=["stamina", "aalpy"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--peer-timeout", type=float, default=30, help="in CPU seconds")
    parser.add_argument("--peer-cache", type=Path, help="a JSON file of the peers' results")
    options = parser.parse_args()
    compile_kernels()
    use_cpu_clock()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    if options.table == "stamina":
        print_stamina_table(seeds)
    else:
        print_aalpy_table(seeds, options.peer_timeout, options.peer_cache)


if __name__ == "__main__":
    main()
