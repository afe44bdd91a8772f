"""CPU time of each public function, at one size and at ten times that size."""

import argparse
import gc
import re
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import larl
from larl.automata import incompatibility, intersection, shortest_accepted, write_traces
from larl.experiments.tables import format_markdown_table

TASK = larl.find_task("errand-30-8-5-900")


@cache
def train_run(steps):
    return larl.train(TASK, steps=steps)


def make_chain(stages, first=0):
    return larl.Dfa.milestones(*(f"e{(first + 7 * stage) % 30}" for stage in range(stages)))


def run_steps(env, steps):
    env.reset(seed=0)
    for step in range(steps):
        if any(env.step(step * step // 7 % 4)[2:4]):
            env.reset()


def run_policy(policy, steps):
    policy.reset()
    for step in range(steps):
        policy.act(step % 900)
        policy.observe(())


def save_run(steps, directory):
    train_run(steps).save(directory, overwrite=True)
    return directory


def prepare_ask(stages):
    task = larl.find_task(f"errand-12-8-{stages}-900")
    return lambda: larl.ask(task.sentence, task.propositions, larl.Recorded(task.replies))


def make_nested_formula(stages):
    return "".join(f"F(e{stage} & X " for stage in range(stages)) + "F end" + ")" * stages


def prepare_compare(seeds):
    return partial(larl.compare, "office-mail", methods="plan", seeds=seeds, workers=1)


def run_vector_policy(count, steps=100):
    batch = larl.VectorPolicy(train_run(30_000).policy, count)
    for step in range(steps):
        batch.act((np.arange(count) + step) % 900)
        batch.observe([()] * count)


@cache
def learn_model(size):
    return larl.learn_world_model(f"errand-{size}-8-5-900", steps=3 * size**2)


def prepare_planning(cells):
    model = learn_model(round(cells**0.5))
    return partial(larl.plan_policy, model, larl.Dfa.milestones(*sorted(model.propositions)[:4]))


def prepare_animation(stages, directory):
    run = larl.train(f"errand-8-8-{stages}-900", steps=300 * stages, advice="right")
    return partial(larl.save_animation, run, directory.with_suffix(".gif"), overwrite=True)


def prepare_training(name, **arguments):
    return lambda steps, _: partial(larl.train, name, steps=steps, **arguments)


def make_machine(stages):
    return larl.RewardMachine.from_dfa(make_chain(stages))


# Each case takes a size and a directory, prepares its input, and returns the work to time.
CASES = {
    ("train", 10_000, "steps"): prepare_training(TASK),
    ("train, paper", 30_000, "steps"): prepare_training(TASK, method="paper"),
    ("train, auto labels", 1_000, "steps"): prepare_training("errand-6-4-3-900", labels="auto"),
    ("train, MiniGrid", 500, "steps"): prepare_training("MiniGrid-Unlock-v0"),
    ("train, a team", 1_000, "steps"): prepare_training("rendezvous-3-900"),
    ("train, tensorboard", 10_000, "steps"): lambda n, directory: partial(
        larl.train, TASK, steps=n, tensorboard=directory.with_suffix(".log")
    ),
    ("learn_world_model", 3_000, "steps"): lambda n, _: partial(
        larl.learn_world_model, TASK, steps=n
    ),
    ("plan_policy", 400, "states"): lambda n, _: prepare_planning(n),
    ("train_offline", 30_000, "steps"): lambda n, _: partial(larl.train_offline, train_run(n)),
    ("check", 30_000, "steps"): lambda n, _: partial(larl.check, TASK, steps=n),
    ("evaluate", 300, "episodes"): lambda n, _: partial(
        larl.evaluate, train_run(30_000).policy, TASK, episodes=n
    ),
    ("policy.act and observe", 100_000, "steps"): lambda n, _: partial(
        run_policy, train_run(30_000).policy, n
    ),
    ("VectorPolicy, 100 steps", 100, "environments"): lambda n, _: partial(run_vector_policy, n),
    ("save_animation", 2, "stages"): prepare_animation,
    ("export_transitions, Parquet", 30_000, "steps"): lambda n, directory: partial(
        train_run(n).export_transitions, directory.with_suffix(f".{n}.parquet")
    ),
    ("write_traces, CSV", 30_000, "steps"): lambda n, directory: partial(
        write_traces, directory.with_suffix(f".{n}.csv"), train_run(n).traces
    ),
    ("Run.save", 30_000, "steps"): lambda n, directory: partial(
        train_run(n).save, directory, overwrite=True
    ),
    ("load, a run", 30_000, "steps"): lambda n, directory: partial(
        larl.load, save_run(n, directory)
    ),
    ("infer, a run's traces", 30_000, "steps"): lambda n, _: partial(
        larl.infer, train_run(n).traces
    ),
    ("compare", 2, "seeds"): lambda n, _: prepare_compare(n),
    ("ask, a recorded reply", 10, "stages"): lambda n, _: prepare_ask(n),
    ("The environment alone", 30_000, "steps"): lambda n, _: partial(run_steps, TASK.make_env(), n),
    ("RecordTraces", 30_000, "steps"): lambda n, _: partial(
        run_steps, larl.RecordTraces(TASK.make_env()), n
    ),
    ("MachineObservation", 30_000, "steps"): lambda n, _: partial(
        run_steps, larl.MachineObservation(TASK.make_env(), TASK.truth), n
    ),
    ("RewardMachine.rewards", 100_000, "steps"): lambda n, _: partial(
        make_machine(8).rewards, [{f"e{step % 5}"} for step in range(n)]
    ),
    ("Dfa.from_ltlf", 3, "stages"): lambda n, _: partial(
        larl.Dfa.from_ltlf, make_nested_formula(n)
    ),
    ("intersection", 10, "stages"): lambda n, _: partial(
        intersection, make_chain(n), make_chain(5, 1)
    ),
    ("incompatibility", 300, "stages"): lambda n, _: partial(
        incompatibility, make_machine(n), make_chain(n)
    ),
    ("shortest_accepted", 300, "stages"): lambda n, _: partial(shortest_accepted, make_chain(n)),
    ("to_text", 300, "stages"): lambda n, _: make_machine(n).to_text,
    ("to_svg", 15, "stages"): lambda n, _: make_machine(n).to_svg,
}


def measure_seconds(work):
    gc.collect()
    start_time = time.process_time()
    work()
    return time.process_time() - start_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", default="^$", help="Omit cases that match this pattern.")
    pattern, rows = parser.parse_args().skip, []
    with tempfile.TemporaryDirectory() as directory:
        for (name, size, unit), case in CASES.items():
            if re.search(pattern, name):
                continue
            sizes = size + 1, size, 10 * size  # The first includes imports and compilation.
            _, small, large = (measure_seconds(case(n, Path(directory, "run"))) for n in sizes)
            times = f"{1000 * small:,.1f}", f"{1000 * large:,.1f}", f"{large / small:.1f}"
            rows.append([name, f"{size:,} {unit}", *times])
            print(*rows[-1], file=sys.stderr)
    print(format_markdown_table(("Function", "Size", "ms", "At 10 times the size", "Ratio"), rows))


if __name__ == "__main__":
    main()
