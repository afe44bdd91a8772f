"""Environment steps that the default agent needs. No figure here depends on the machine's speed."""

import argparse
import dataclasses
import math
import random
import statistics
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from loky import get_reusable_executor
from support.random_tasks import sample_back_edge_task

import larl
from larl.agents.plan import PlanConfig
from larl.experiments.tables import format_markdown_table
from larl.exploration import ExplorationConfig
from larl.world_models.tabular import TabularModelConfig
from larl.worlds.catalog import list_tasks
from larl.worlds.environment import make_tabular_env
from larl.worlds.exact import ExactEvaluator
from larl.worlds.solved import find_solved_step

# Development used seeds below 3,000.
SEEDS = range(3_000, 3_020)
# Median steps with right advice and with none: AdvisoRL at commit 3bbd741, five seeds.
ADVISORL = {
    "office-egc": (45_000, 171_000),
    "office-bdbg": (105_000, 348_000),
    "office-cefgc": (93_000, 282_000),
    "craft-cace": (249_600, 273_600),
}
ERRAND = "errand-12-8-8-{seed}"
PLAN_CAP, ABLATION_CAP, PAPER_CAP = 100_000, 8_000, 500_000

# The settings that remove each mechanism.
MODEL_ABLATIONS = {
    "displacements": {"learn_displacements": False},
    "slip pooling": {"max_pooled_actions": 0},
    "both action effects": {"learn_displacements": False, "learn_inverse_actions": False},
}
STRATEGIES = (
    *("AdviceFollower", "AdviceRepeater", "FrontierExplorer", "TransitionSweep", "LabelTour"),
    *("RandomWord", "MembershipQueryRunner", "TransitionCover", "ConformanceTester"),
    *("GreedyRollout", "EpsilonGreedyRollout", "OptimisticRollout"),
)


def make_config(without):
    model = TabularModelConfig(**MODEL_ABLATIONS.get(without, {}))
    return PlanConfig(model, ExplorationConfig(disabled=frozenset([without])))


def shuffle_observations(task, seed):
    """The same task with its observations numbered at random, which hides displacements."""
    model = task.model()
    numbers = np.array(random.Random(seed).sample(range(model.states), model.states), np.int32)
    old = np.argsort(numbers)
    shuffled = dataclasses.replace(
        model,
        targets=numbers[model.targets[old]],
        probabilities=model.probabilities[old],
        symbols=model.symbols[old],
        starts=numbers[list(model.starts)].tolist(),
    )
    make_env = partial(make_tabular_env, lambda: shuffled, *task.make_env.args[1:])
    return dataclasses.replace(task, model=lambda: shuffled, make_env=make_env, grid=None)


class Solved(Exception):
    pass


def count_steps(name, advice, seed, cap=PLAN_CAP, shuffle=False, without="nothing", **arguments):
    """The steps until the task is solved, once the policy has held for as many steps again."""
    task = find_task(name, seed)
    task = shuffle_observations(task, seed) if shuffle else task
    evaluator, curve = ExactEvaluator(task, arguments.get("gamma", 0.99)), []

    def check_policy(step, policy):
        curve.append((step, evaluator.share(policy)))
        if step >= 1_000 and find_solved_step(curve):
            raise Solved

    if without != "nothing":
        arguments["options"] = {"config": make_config(without)}
    machine = task.truth if advice == "true-machine" else None
    advice = () if machine or advice == "none" else advice
    with suppress(Solved):
        larl.train(
            task, advice=advice, machine=machine, seed=seed, steps=2 * cap, on_check=check_policy,
            **arguments,
        )  # fmt: skip
    return find_solved_step(curve) or math.inf


def find_task(name, seed):
    if name == "back edges":
        return sample_back_edge_task(seed, state_count=5)
    return larl.find_task(name.format(seed=seed))


class Runs:
    def __init__(self, name, advice, seeds=SEEDS, **settings):
        function = partial(count_steps, name, advice, **settings)
        self.steps = list(get_reusable_executor().map(function, seeds))
        self.median = statistics.median(self.steps)

    def __str__(self):
        return format_steps(self.median)


def format_steps(value):
    return f"{value:,.0f}" if math.isfinite(value) else "unsolved"


def format_title(name):
    return name.replace("{seed}", "SEED")


def measure_headline(shuffle):
    rows, ratios = [], ([], [])
    for name in [*ADVISORL, ERRAND]:
        runs = [Runs(name, advice, shuffle=shuffle) for advice in ("right", "none", "wrong")]
        rows.append([format_title(name), *runs, Runs(name, "true-machine", shuffle=shuffle)])
        for theirs, ours, column in zip(ADVISORL.get(name, ()), runs, ratios, strict=False):
            column.append(theirs / ours.median)
    means = (f"{statistics.geometric_mean(column):.0f}x" for column in ratios)
    rows.append(["Fewer than AdvisoRL", *means, "", ""])
    columns = "Task", "Right advice", "None", "Wrong", "Given the true machine"
    return format_markdown_table(columns, [list(map(str, row)) for row in rows])


def measure_paper_method():
    advice = "right", "none", "wrong", "true-machine"
    rows = [
        [
            name,
            *(str(Runs(name, kind, SEEDS[:10], method="paper", cap=PAPER_CAP)) for kind in advice),
        ]
        for name in ADVISORL
    ]
    return format_markdown_table(
        ("Task", "Right advice", "None", "Wrong", "Given the true machine"), rows
    )


def measure_advice():
    kinds, rows = ("right", "wrong", "missing", "extra", "useless", "hostile"), []
    for stages in 8, 12:
        name = f"errand-12-8-{stages}-{{seed}}"
        none = Runs(name, "none").median
        shares = (f"{Runs(name, kind).median / none:.2f}" for kind in kinds)
        rows.append([str(stages), format_steps(none), *shares])
    return format_markdown_table(("Stages", "Steps with none", *map(str.capitalize, kinds)), rows)


def measure_tails():
    rows = []
    for task in list_tasks():
        if task.model is not None:
            runs = [Runs(task.name, advice) for advice in ("right", "none", "wrong")]
            cells = (f"{format_steps(r.median)} ({max(r.steps) / r.median:.1f}x)" for r in runs)
            rows.append([task.name, *cells])
    return format_markdown_table(("Task", "Right advice", "None", "Wrong"), rows)


def measure_ablations():
    cases = [("office-bdbg", "right"), ("office-bdbg", "none")]
    cases += [(ERRAND, advice) for advice in ("right", "wrong")]
    cases += [("back edges", "right"), ("qrmax-map1-exp1", "right")]
    rows = [
        [
            mechanism,
            *(
                format_steps(Runs(*case, SEEDS[:5], cap=ABLATION_CAP, without=mechanism).median)
                for case in cases
            ),
        ]
        for mechanism in ("nothing", *MODEL_ABLATIONS, *STRATEGIES)
    ]
    return format_markdown_table(
        ("Without", *(f"{format_title(name)}, {kind}" for name, kind in cases)), rows
    )


def measure_qrmax_tasks():
    kinds, names = ("true-machine", "right", "none"), ("map0-exp0", "map1-exp1", "map1-exp5")
    rows = [
        [name, *(str(Runs(f"qrmax-{name}", kind, cap=30_000)) for kind in kinds)] for name in names
    ]
    return format_markdown_table(("Task", "Given the true machine", "Right advice", "None"), rows)


TABLES = {
    "headline": partial(measure_headline, shuffle=False),
    "renumbered": partial(measure_headline, shuffle=True),
    "paper": measure_paper_method,
    "advice": measure_advice,
    "tails": measure_tails,
    "qrmax": measure_qrmax_tasks,
    "ablations": measure_ablations,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    print(TABLES[parser.parse_args().table]())
