"""`train_offline` on 10 million rows. Each source has its own process."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, csv, parquet
lazy import pandas as pd
lazy import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.transition_logs import record_random_episodes

import larl
from larl.experiments.tables import format_markdown_table
from larl.worlds.exact import ExactEvaluator

TASK_NAME = "errand-7-5-4-100"
SOURCES = {
    "parquet": lambda directory: directory / "log.parquet",
    "csv": lambda directory: directory / "log.csv",
    "pandas": lambda directory: pd.read_parquet(directory / "log.parquet"),
    "pandas-csv": lambda directory: pd.read_csv(directory / "log.csv"),
    "polars": lambda directory: pl.read_parquet(directory / "log.parquet"),
}


def write_logs(directory, row_count=10**7, episode_count=3_000):
    """Random episodes, repeated with new numbers. Each row has a list of labels."""
    part = pa.table(record_random_episodes(larl.find_task(TASK_NAME).make_env(), episode_count, 0))
    parts = (
        part.set_column(0, "episode", pa.array(part["episode"].to_numpy() + episode_count * copy))
        for copy in range(1 + row_count // len(part))
    )
    table = pa.concat_tables(parts)[:row_count]
    parquet.write_table(table, directory / "log.parquet")
    joined = compute.binary_join(table["labels"], "&")
    csv.write_csv(table.set_column(6, "labels", joined), directory / "log.csv")


def read_memory(key):
    """In MB. Unlike ru_maxrss, VmHWM does not include the parent's memory before exec."""
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition(f"{key}:")[2].split()[0]) * 1024 / 1e6


def time_training(log):
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # Resets VmHWM.
    initial_memory, start, cpu_start = (
        read_memory("VmRSS"),
        time.perf_counter(),
        time.process_time(),
    )
    run = larl.train_offline(log)
    seconds = f"{time.perf_counter() - start:.1f} {time.process_time() - cpu_start:.1f}"
    memory = f"{initial_memory:.0f} {read_memory('VmHWM'):.0f}"
    share = ExactEvaluator(larl.find_task(TASK_NAME), 0.99).share(run.policy)
    print(seconds, memory, f"{share:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", choices=SOURCES)
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    arguments, rows = parser.parse_args(), []
    if arguments.worker:
        sys.exit(time_training(SOURCES[arguments.sources[0]](arguments.worker)))
    with tempfile.TemporaryDirectory() as directory:
        write_logs(Path(directory))
        for name in arguments.sources or SOURCES:
            command = [sys.executable, __file__, name, "--worker", directory]
            rows.append((name, *subprocess.check_output(command, text=True).split()))
    headers = "Source", "Seconds", "CPU seconds", "MB before", "Peak MB", "Share of the optimum"
    print(format_markdown_table(headers, rows))
