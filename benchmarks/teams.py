"""Steps until a team solves ThreeButtons and Rendezvous, on generated layouts.

A policy solves a task if its median episode length is within 1.25 times the scripted optimum. A run
is solved from the check after which every check passes.
"""

import argparse
import statistics
import time
import tracemalloc

import larl

# The task's name without a layout seed, the advice, and the target number of steps.
CASES = {
    "buttons": ("three-buttons", "right", 1_100),
    "buttons-none": ("three-buttons", "none", 10_000),
    "buttons-wrong": ("three-buttons", "wrong", 10_000),
    "rendezvous-2": ("rendezvous-2", "right", 800),
    "rendezvous-2-none": ("rendezvous-2", "none", 10_000),
    "rendezvous-2-wrong": ("rendezvous-2", "wrong", 10_000),
    "rendezvous-5": ("rendezvous-5", "factors", 3_000),
    "rendezvous-10": ("rendezvous-10", "factors", 5_000),
}


def select_advice(task, advice):
    if advice == "factors":
        return [name for name in task.advice if name.startswith("agent-")]
    return advice


def measure_solved_step(name, advice, steps, seed):
    """The step from which the run is solved, or None; and the run."""
    task = larl.find_task(f"{name}-{seed}")
    limit = int(1.25 * task.make_env().compute_optimal_length())
    results = []

    def evaluate_policy(step, policy, is_final=False):
        if is_final or not results or step >= 1.1 * results[-1][0]:
            evaluation = larl.evaluate(policy, task, episodes=9, seed=step, max_episode_steps=limit)
            results.append((step, statistics.median(evaluation.returns) > 0))

    advice = select_advice(task, advice)
    run = larl.train(task, advice=advice, steps=steps, seed=seed, on_check=evaluate_policy)
    evaluate_policy(run.steps, run.policy, is_final=True)
    last_failure = max((step for step, is_solved in results if not is_solved), default=0)
    return next((step for step, _ in results if step > last_failure), None), run


def print_step_counts(cases, seeds):
    for case in cases:
        name, advice, target = CASES[case]
        start_time, steps, refuted_count = time.process_time(), [], 0
        for seed in seeds:
            step, run = measure_solved_step(name, advice, target, seed)
            steps.append(step)
            refuted_count += any(record.refuted_by for record in run.advice)
        seconds = (time.process_time() - start_time) / len(seeds)
        print(
            f"{case}: target {target:,}, solved from {steps}, {refuted_count} refuted, "
            f"{seconds:.1f} CPU s per run",
            flush=True,
        )


def print_scaling(seed, steps=2_000):
    larl.train("rendezvous-2", advice="right", steps=steps)  # It loads the compiled kernels.
    for agent_count in 2, 5, 10:
        task = larl.find_task(f"rendezvous-{agent_count}-{seed}")
        arguments = {"advice": select_advice(task, "factors"), "steps": steps, "seed": seed}
        start_time = time.process_time()
        larl.train(task, **arguments)
        step_time = (time.process_time() - start_time) / steps
        tracemalloc.start()
        larl.train(task, **arguments)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{agent_count} agents: {1e6 * step_time:,.0f} CPU us per step, {peak / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, help="by default all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--scaling", action="store_true", help="measure time and memory instead")
    options = parser.parse_args()
    if options.scaling:
        print_scaling(options.first_seed)
    else:
        first = options.first_seed
        print_step_counts(options.cases or CASES, range(first, first + options.seeds))
