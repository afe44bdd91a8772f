"""The same sweep in one process and on two, in wall-clock time, including worker start-up."""

import time

import larl
from larl.experiments.tables import format_markdown_table


def time_sweep(workers, seeds=16):
    start_time = time.perf_counter()
    comparison = larl.compare(
        ["office-egc", "office-coffee"],
        methods=["paper", "q-events"],
        advice="right",
        seeds=seeds,
        steps=100_000,
        stop_when_solved=False,
        workers=workers,
    )
    return time.perf_counter() - start_time, comparison.runs


if __name__ == "__main__":
    time_sweep(workers=1, seeds=1)  # Compiles the kernels, if this is the first use.
    (one, runs), (two, same_runs) = time_sweep(workers=1), time_sweep(workers=2)
    columns = ("Runs", "One process", "Two processes", "Speed-up", "Identical results")
    row = (len(runs), f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}", runs == same_runs)
    print(format_markdown_table(columns, [row]))
