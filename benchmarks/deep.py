"""Train `method="deep"` on continuous tasks, and report success on 100 unseen starts.

    python benchmarks/deep.py water-strict-abc --seeds 101 102 103 --steps 20000
    python benchmarks/deep.py zones-six --advice none --steps 30000 --curve
    python benchmarks/deep.py flat-1 flat-2 flat-3 flat-4 flat-5 --steps 15000 --task-free

Each run prints one JSON line. CPU time excludes evaluation, and PyTorch uses one thread.
"""

import argparse
import json
import statistics
import sys
import time

import torch

import larl

EVALUATION_EPISODES, EVALUATION_SEED = 100, 1_000_000
CURVE_EPISODES, CURVE_SEED = 30, 2_000_000
FIRST_CURVE_STEP, CURVE_GROWTH = 1_000, 1.25
MIN_SUCCESS_RATE = 0.9


def measure_success(policy, env, episodes=EVALUATION_EPISODES, seed=EVALUATION_SEED):
    """The success rate, and the mean length of the successful episodes."""
    evaluation = larl.evaluate(policy, env, episodes=episodes, seed=seed)
    lengths = [episode.length for episode in evaluation.episodes if episode.total > 0]
    mean_length = round(statistics.fmean(lengths), 1) if lengths else None
    return {"success": len(lengths) / episodes, "length": mean_length}


class LearningCurve:
    """Measures the success rate each time the step count has grown by `CURVE_GROWTH`."""

    def __init__(self, env):
        self.env = env
        self.success_rates = {}
        self.cpu_seconds = 0.0
        self._next_step = FIRST_CURVE_STEP

    def __call__(self, step, policy):
        if step >= self._next_step:
            start_time = time.process_time()
            result = measure_success(policy, self.env, CURVE_EPISODES, CURVE_SEED)
            self.success_rates[step] = round(result["success"], 2)
            print(f"step {step:,}: success {result['success']:.0%}", file=sys.stderr, flush=True)
            self._next_step = step * CURVE_GROWTH
            self.cpu_seconds += time.process_time() - start_time

    def find_solved_step(self):
        """The first step from which every measurement reaches `MIN_SUCCESS_RATE`, if any."""
        solved_step = None
        for step, rate in self.success_rates.items():
            solved_step = (solved_step or step) if rate >= MIN_SUCCESS_RATE else None
        return solved_step

    def to_json(self):
        return {"solved_at": self.find_solved_step(), "curve": self.success_rates}


def train_tasks(tasks, seed, args):
    for task in tasks:
        curve = LearningCurve(task.make_env())
        start_time = time.process_time()
        run = larl.train(
            task,
            advice=task.advice.get(args.advice, ()),
            seed=seed,
            steps=args.steps,
            options=args.options,
            on_check=curve if args.curve else None,
        )
        cpu_seconds = time.process_time() - start_time - curve.cpu_seconds
        result = {"advice": args.advice, "steps": run.steps, "cpu_seconds": round(cpu_seconds, 1)}
        result["first_reward"] = next(
            (x.step for x in run.events if x.kind == "first_reward"), None
        )
        yield task, run.policy, result | (curve.to_json() if args.curve else {})


def plan_tasks(tasks, seed, args):
    """Learn one world model without a task, then plan each task's DFA on it."""
    start_time = time.process_time()
    model = larl.learn_world_model(tasks[0], steps=args.steps, seed=seed)
    result = {"steps": args.steps, "cpu_seconds": round(time.process_time() - start_time, 1)}
    for task in tasks:
        start_time = time.process_time()
        policy = larl.plan_policy(model, task.advice["right"])
        yield task, policy, result | {"plan_seconds": round(time.process_time() - start_time, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--advice", choices=["right", "wrong", "none"], default="right")
    parser.add_argument("--options", type=json.loads, help="`options` of larl.train, as JSON")
    parser.add_argument("--episodes", type=int, default=EVALUATION_EPISODES)
    parser.add_argument("--curve", action="store_true", help="also evaluate during training")
    parser.add_argument("--task-free", action="store_true", help="plan all tasks on one model")
    args = parser.parse_args()
    torch.set_num_threads(1)
    tasks = [larl.find_task(name) for name in args.tasks]
    learn_policies = plan_tasks if args.task_free else train_tasks
    for seed in args.seeds:
        for task, policy, result in learn_policies(tasks, seed, args):
            success = measure_success(policy, task, args.episodes)
            row = {"task": task.name, "seed": seed, **success, **result}
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
