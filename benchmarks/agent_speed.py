"""CPU time and memory of the default agent, once its kernels are compiled."""

import resource
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from agent_steps import ADVISORL, SEEDS, count_steps
from paper import TAXI, format_step_costs
from support.random_propositions import RandomPropositions

import larl
from larl.experiments.tables import format_markdown_table

LARGE_FIELD = "errand-100-8-10-{seed}-noslip"


def time_solution(name, advice, seeds):
    """Each run is timed apart from the exact evaluation that finds its number of steps."""
    seconds = []
    for seed in seeds:
        steps = count_steps(name, advice, seed)
        start_time = time.process_time()
        larl.train(name.format(seed=seed), advice=advice, steps=steps, seed=seed)
        seconds.append(time.process_time() - start_time)
    return f"{statistics.median(seconds):.3f} ({max(seconds):.3f})"


def measure_solution_times():
    rows = [
        [name, *(time_solution(name, advice, SEEDS[:9]) for advice in ("right", "none"))]
        for name in ADVISORL
    ]
    rows.append(["100x100, 10 stages", time_solution(LARGE_FIELD, "right", SEEDS[:3]), ""])
    return format_markdown_table(
        ("CPU seconds to solve: median (most)", "Right advice", "None"), rows
    )


def measure_random_propositions(steps=5_000):
    """CPU time relative to the same run without them, in the median over seeds."""
    task = larl.find_task("office-egc")

    def time_training(name_count, advice, seed):
        env, start_time = RandomPropositions(task.make_env(), name_count), time.process_time()
        larl.train(env, advice=advice, steps=steps, seed=seed)
        return time.process_time() - start_time

    def format_ratio(name_count, advice):
        ratios = (
            time_training(name_count, advice, x) / time_training(0, advice, x) for x in SEEDS[:5]
        )
        return f"{statistics.median(ratios):.1f}x"

    rows = [
        [str(count), format_ratio(count, task.advice["right"]), format_ratio(count, None)]
        for count in (50, 500)
    ]
    return format_markdown_table(("Random propositions", "Right advice", "None"), rows)


if __name__ == "__main__":
    print(measure_solution_times())
    print(f"\nPeak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB.\n")
    print(measure_random_propositions())
    print(format_step_costs("plan", [*ADVISORL, "traffic-1", TAXI]))
