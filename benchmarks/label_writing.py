"""How many label expressions a language model writes correctly in its first reply.

    python benchmarks/label_writing.py --llm NAME [--base-url URL] [--split development]

An expression is right if it agrees with the true one on 2,000 uniformly sampled transitions.
"""

import argparse
import tomllib
from pathlib import Path

import gymnasium as gym
from gymnasium import spaces

import larl
from larl.labeling.config import LabelConfig
from larl.llm import parse_model_spec


def build_space(description):
    match description:
        case int():
            return spaces.Discrete(description)
        case list():
            return spaces.MultiDiscrete(description)
        case {"low": low, "high": high, "size": size}:
            return spaces.Box(low, high, (size,))
    return spaces.Dict({key: build_space(part) for key, part in description.items()})


class SampledEnv(gym.Env):
    def __init__(self, task):
        self.observation_space, self.action_space = build_space(task["space"]), spaces.Discrete(4)
        self.info_sizes = task.get("info", {})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        info = {key: int(self.np_random.integers(size)) for key, size in self.info_sizes.items()}
        return self.observation_space.sample(), 0.0, False, False, info


def score_task(task, llm):
    """By event, the model's expression and whether it is right."""
    env = type("Env", (SampledEnv,), {"__doc__": task["docstring"]})(task)

    def stop_at_labels(event):
        if event.kind in ("labels", "stopped"):
            raise LabelsWrittenError(event.data.get("expressions", {}))

    try:
        larl.train(
            env, "auto", task=task["sentence"], llm=llm, llm_budget=0,
            propositions={name: meaning for name, (meaning, _) in task["events"].items()},
            steps=LabelConfig().probe_steps, on_event=stop_at_labels,
        )  # fmt: skip
    except LabelsWrittenError as error:
        (expressions,) = error.args
    written = larl.LabelExpressions(expressions, is_strict=False)
    truth = larl.LabelExpressions({name: text for name, (_, text) in task["events"].items()})
    wrong_names, observation = set(), env.reset(seed=1)[0]
    for action in range(2_000):
        next_observation, *_, info = env.step(action % 4)
        transition = observation, action % 4, next_observation, info
        wrong_names |= written(*transition) ^ truth(*transition)
        observation = next_observation
    return {name: (expressions.get(name), name not in wrong_names) for name in task["events"]}


class LabelsWrittenError(Exception):
    """Ends the run before it asks for advice."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--split", choices=["held-out", "development"], default="held-out")
    options = parser.parse_args()
    llm = parse_model_spec(options.llm, base_url=options.base_url, timeout=900, max_tokens=200)
    tasks = tomllib.loads(Path(__file__).with_name("label_corpus.toml").read_text())["tasks"]
    results = []
    for index, task in enumerate(tasks):
        if (index % 3 == 0) == (options.split == "development"):
            results.append(score_task(task, llm))
            print(results[-1], flush=True)
    rows = [[is_right for _, is_right in result.values()] for result in results]
    print(f"Right expressions: {sum(map(sum, rows))}/{sum(map(len, rows))}")
    print(f"Tasks with all right: {sum(map(all, rows))}/{len(rows)}")


if __name__ == "__main__":
    main()
