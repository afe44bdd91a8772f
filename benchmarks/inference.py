"""Inference beside dfa-identify, AALpy and the paper's formulas encoded directly.

    python benchmarks/inference.py [DIRECTORY] [--only dense sparse peers scale]

DIRECTORY holds DFAMiner's Abbadingo files `resN-I.txt` and a `minima.csv` with the columns `file`
and `minimum_states`. Without it the dense table is omitted. The peers need the `peers` extra.
"""

import argparse
import csv
import multiprocessing
import resource
import time
from pathlib import Path
from statistics import median

import inference_peers as peers
import inference_samples as samples
import numpy as np
from inference_samples import print_table

import larl
from larl.inference import compile_kernels

SEEDS = range(3000, 3003)
PEER_SIZES = (8, 12)
PEER_TASKS = ("6 stages", "12 stages", "3 in any order, then 1")


def measure_time(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def format_comparison(peer_result, peer_seconds, seconds):
    """The peer's time and its ratio to ours; both are lower bounds if the peer timed out."""
    over = "over " if peer_result is None else ""
    return [f"{over}{peer_seconds:.1f} s", f"{over}{peer_seconds / seconds:,.0f}x"]


def infer_from_words(words):
    """Each word as a trace: its symbols have reward 0, then `end` has the word's flag."""
    traces = [
        larl.Trace([*([symbol] for symbol in word), ["end"]], [0] * len(word) + [flag])
        for flag, word in words
    ]
    return larl.infer(traces, timeout=5)


def measure_dense_row(size, files, peer_sizes):
    matched, logged, proved, times, peer = 0, 0, 0, [], ["", ""]
    for index, (path, minimum) in enumerate(files):
        lines = [line.split() for line in path.read_text().splitlines()[1:]]
        words = [(int(line[0]), line[2:]) for line in lines]
        result, seconds = measure_time(infer_from_words, words)
        logged += bool(minimum)
        matched += result.minimal and str(len(result.machine)) == minimum
        proved += result.minimal and seconds <= 5
        times.append(seconds)
        if index == 0 and size in peer_sizes:
            classes = ([word for flag, word in words if flag == label] for label in (1, 0))
            outcome = peers.run_with_timeout(peers.run_dfa_identify, 20, *classes)
            peer = format_comparison(*outcome, seconds)
    speed = f"{1000 * median(times):.1f} ms"
    return [size, f"{matched} of {logged}", f"{proved} of {len(files)}", speed, *peer]


def print_dense_table(directory, peer_sizes):
    by_size = {}
    for row in csv.DictReader((directory / "minima.csv").read_text().splitlines()):
        size = int(row["file"].removeprefix("res").partition("-")[0])
        by_size.setdefault(size, []).append((directory / row["file"], row["minimum_states"]))
    print_table(
        ["States", "Logged minima matched and proved", "Proved within 5 s", "Median",
         "dfa-identify, first file", "Ratio on that file"],
        *(measure_dense_row(*item, peer_sizes) for item in sorted(by_size.items())),
    )  # fmt: skip


def measure_sparse_row(task):
    small_count, accuracies, times, rewarded_counts = 0, [], [], []
    for seed in SEEDS:
        truth, training, test = samples.generate_trial(task, seed)
        result, seconds = measure_time(larl.infer, list(training.iter_traces()))
        small_count += len(result.machine) <= len(truth)
        accuracies.append(samples.compute_accuracy(result.machine, test))
        times.append(seconds)
        rewarded_counts.append(int((training.rewards > 0).sum()))
    counts = [median(rewarded_counts), f"{small_count} of {len(SEEDS)}"]
    return [
        task,
        *counts,
        f"{min(accuracies):.1%}",
        f"{median(times):.2f} s",
        f"{max(times):.2f} s",
    ]


def print_sparse_table():
    print_table(
        ["Task", "Rewarded episodes", "No larger than the truth", "Test accuracy, worst", "Median",
         "Slowest"],
        *map(measure_sparse_row, samples.TASKS),
    )  # fmt: skip


def print_peer_table():
    rows = []
    for task in PEER_TASKS:
        traces, test = (list(s.iter_traces()) for s in samples.generate_trial(task, SEEDS[0])[1:])
        seconds = measure_time(larl.infer, traces)[1]
        direct = peers.run_with_timeout(peers.run_direct_sat, min(101 * seconds, 45), traces)
        rpni, rpni_seconds = peers.run_with_timeout(peers.run_rpni, 15, traces, test)
        outcome = f"{rpni[0]} states, {rpni[1]:.1%} accurate, " if rpni else "no result in "
        rows.append([task, *format_comparison(*direct, seconds), f"{outcome}{rpni_seconds:.1f} s"])
    print_table(["Task", "Direct SAT encoding", "Ratio", "AALpy's RPNI"], *rows)


def measure_scale_row(step_count):
    """Runs in a fresh process, whose peak memory includes the traces and the interpreter."""
    rng = np.random.default_rng(SEEDS[0])
    truth, traces = samples.TASKS["12 stages"](rng), []
    while (total := sum(map(len, traces))) < step_count:
        traces += samples.run_episodes(truth, samples.draw_events(rng, 40_000), 100).iter_traces()
    compile_kernels()
    result, seconds = measure_time(larl.infer, traces)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [f"{total:,}", len(result.machine), f"{seconds:.2f} s", f"{megabytes:,.0f} MB"]


def print_scale_table():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.map(measure_scale_row, [100_000, 1_000_000, 10_000_000], chunksize=1)
    print_table(["Steps", "States", "Time", "Peak memory"], *rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, nargs="?")
    tables = {
        "dense": lambda: options.directory and print_dense_table(options.directory, peer_sizes),
        "sparse": print_sparse_table,
        "peers": print_peer_table,
        "scale": print_scale_table,
    }
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    options = parser.parse_args()
    peer_sizes = PEER_SIZES if "peers" in options.only else ()
    samples.use_cpu_clock()
    compile_kernels()
    for name in options.only:
        tables[name]()


if __name__ == "__main__":
    main()
