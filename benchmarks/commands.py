"""CPU time and peak memory of every command, each in a process of its own."""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TRACE_STEPS = 10_000
# Each command, with its usual size. {n} is that size, and {k} is 1, or 10 at ten times the size.
COMMANDS = {
    "--help": None,
    "tasks": None,
    "prompts prompts": None,
    "check taxi.toml --steps {n}": 10_000,
    "train traffic-1 --out traffic": None,
    "ask 'Drive to J, then to b.' -p J,b,g,c,p --llm replay:traffic": None,
    "train errand-25-8-6-1 --steps {n} --out run-{k}": 20_000,
    "train MiniGrid-DoorKey-8x8-v0 --steps 1000 --eval-episodes 5": None,
    "train rendezvous-3 --steps 2000 --eval-episodes 5": None,
    "eval run-{k} --episodes {n}": 100,
    "eval traffic --video episode.gif --overwrite": None,
    "report run-{k}": 1,
    "export run-{k} log-{k}.parquet": 1,
    "train-offline log-{k}.parquet": 1,
    "learn-world-model errand-25-8-6-1 --steps {n} --out model-{k}": 2_000,
    "plan model-{k} {goal}": 1,
    "show traces-{k}.jsonl": 1,
    "infer traces-{k}.jsonl": 1,
    "compare office-egc --method plan --advice right --seeds {n} --workers 1 --out sweep-{k}": 2,
}
COMPILING_COMMANDS = "check", "train", "eval run", "learn", "plan", "infer"
GOAL = "'F(bakery & F school)'"


def write_errand_traces(path, steps):
    """Random episodes of a four-stage errand, with mostly empty labels."""
    rng, choices = random.Random(0), [[]] * 14 + [[name] for name in "abcdef"]
    with path.open("w") as file:
        for _ in range(steps // 100):
            labels, rewards, remaining = rng.choices(choices, k=100), [], "cadb"
            for label in labels:
                rewards.append(int(label == [remaining]))
                remaining = remaining[1:] if label == [remaining[:1]] else remaining
            print(json.dumps({"labels": labels, "rewards": rewards}), file=file)


def measure_command(line, directory, cache=None):
    """Seconds, and megabytes of the largest process. `cache` replaces Numba's directory."""
    arguments = shlex.split(line)
    if "--out" in arguments:
        shutil.rmtree(directory / arguments[arguments.index("--out") + 1], ignore_errors=True)
    variables = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    with (directory / "output").open("w+") as output:
        command = [sys.executable, "-m", "larl", *arguments]
        process = subprocess.Popen(
            command, cwd=directory, env=variables, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"larl {line} failed:\n{(directory / 'output').read_text()}")
    seconds = usage.ru_utime + usage.ru_stime
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure_warm_command(line, directory):
    """Repeated if the command had kernels to compile."""
    result = measure_command(line, directory)
    has_compiled = "Compiling" in (directory / "output").read_text()
    return measure_command(line, directory) if has_compiled else result


def measure_row(template, size, directory, is_cold):
    line, large_line = (template.format(n=k * (size or 0), k=k, goal=GOAL) for k in (1, 10))
    if is_cold and template.startswith(COMPILING_COMMANDS):
        with tempfile.TemporaryDirectory() as cache:
            return f"larl {line}", f"{measure_command(line, directory, cache)[0]:.1f}"
    seconds, megabytes = measure_warm_command(line, directory)
    if is_cold:
        return None
    large = f"{measure_warm_command(large_line, directory)[0]:.2f}" if size else ""
    return f"larl {line}", f"{seconds:.2f}", large, f"{megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true", help="Each with nothing compiled.")
    parser.add_argument("--skip", default="^$", help="Omit commands that match this pattern.")
    arguments = parser.parse_args()
    is_cold = arguments.cold
    with tempfile.TemporaryDirectory() as name:
        directory = shutil.copytree(EXAMPLES, Path(name), dirs_exist_ok=True)
        for factor in (1, 10):
            write_errand_traces(directory / f"traces-{factor}.jsonl", factor * TRACE_STEPS)
        rows = []
        for case in COMMANDS.items():
            if re.search(arguments.skip, case[0]):
                continue
            if row := measure_row(*case, directory, is_cold):
                print(*row, file=sys.stderr)
                rows.append(row)
    # Imported last, since a child's peak memory starts from its parent's.
    from larl.experiments.tables import format_markdown_table

    columns = ["First run (s)"] if is_cold else ["Seconds", "At 10 times the size", "Peak (MB)"]
    print(format_markdown_table(["Command", *columns], rows))


if __name__ == "__main__":
    main()
