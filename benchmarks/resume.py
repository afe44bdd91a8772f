"""How soon a resumed run detects moved objects, and how often it rejects an unchanged world."""

import statistics
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import larl
from larl.training.drift import EnvironmentDriftError
from larl.worlds import grid_task

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.environments import CASES

SAVED_STEPS, RESUMED_STEPS, SEEDS = (600, 3_000), 2_000, range(200, 205)


def measure_detection_delay(saved_env, resumed_env, labels, steps, seed):
    """The steps from the resume to the error, or None if there is no error."""
    with tempfile.TemporaryDirectory() as out:
        larl.train(saved_env, labels, steps=steps, seed=seed, out=out)
        try:
            total = steps + RESUMED_STEPS
            larl.train(resumed_env, labels, steps=total, seed=seed, out=out, resume=True)
        except EnvironmentDriftError as error:
            return error.run.steps - steps
    return None


def move_objects(grid, names, rng):
    free = [cell for cell in np.ndindex(7, 7) if cell not in (*grid.objects, *grid.starts)]
    targets = map(tuple, rng.permutation(free).tolist())
    items = grid.objects.items()
    return replace(
        grid, objects={next(targets) if label & names else c: label for c, label in items}
    )


def main():
    delays = []
    for seed, slip, steps, moved_count in product(SEEDS, (0, 0.1), SAVED_STEPS, (1, 3)):
        task = larl.find_task(f"errand-7-4-3-{seed}")
        names = {str(edge.when) for edge in task.advice["right"].edges[-moved_count:]}
        grids = task.grid, move_objects(task.grid, names, np.random.default_rng(seed))
        envs = (grid_task("errand", grid, task.truth, slip=slip).make_env() for grid in grids)
        delays.append(measure_detection_delay(*envs, None, steps, seed))
    found = [delay for delay in delays if delay is not None]
    print(f"Moved objects: {len(found)} of {len(delays)} detected")
    print(f"Steps until detection: median {statistics.median(found):g}, at most {max(found)}")

    delays = [
        measure_detection_delay(case.make_env(), case.make_env(), case.labels, steps, SEEDS[0])
        for case, steps in product(CASES.values(), SAVED_STEPS)
    ]
    print(f"Unchanged worlds: {len(delays) - delays.count(None)} of {len(delays)} rejected")


if __name__ == "__main__":
    main()
