"""The steps that wrong advice costs: python benchmarks/wrong_advice.py [TASK ...]."""

import statistics
import sys

from agent_steps import count_steps

SEEDS = range(200, 210)

if __name__ == "__main__":
    for name in sys.argv[1:] or ["office-egc"]:
        for advice in ("none", "wrong", "hostile"):
            steps = [count_steps(name, advice, seed) for seed in SEEDS]
            print(name, advice, statistics.median(steps), steps, flush=True)
