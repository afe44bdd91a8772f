"""Stable-Baselines3 given the true machine, on the tasks of benchmarks/deep.py.

    python benchmarks/deep_baselines.py reacher-sequence --seeds 101 --steps 50000 --curve
    python benchmarks/deep_baselines.py zones-pixels-101 --steps 15000 --device cuda

Each run prints one JSON line, as in deep.py.
"""

import argparse
import json
import time

import gymnasium as gym
import numpy as np
import torch
from deep import LearningCurve, measure_success
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.preprocessing import is_image_space

import larl

NORMALIZATION_STEPS = 5_000
_COMMON_SETTINGS = {
    "learning_rate": 2e-3,
    "gamma": 0.97,
    "n_steps": 3,
    "batch_size": 256,
    "learning_starts": 1_000,
    "policy_kwargs": {"net_arch": [64, 64], "optimizer_kwargs": {"fused": True}},
}
SETTINGS = {
    DQN: {
        **_COMMON_SETTINGS,
        "train_freq": 4,
        "target_update_interval": 100,
        "exploration_fraction": 0.3,
        "exploration_final_eps": 0.1,
    },
    SAC: {**_COMMON_SETTINGS, "train_freq": 2, "tau": 0.05, "ent_coef": "auto_0.01"},
}
# SB3 has no n-step returns for Dict observations.
IMAGE_SETTINGS = {"learning_rate": 3e-4, "n_steps": 1, "buffer_size": 50_000}


class Sb3Policy:
    """The machine state is in the observation, so `reset` and `observe` do nothing."""

    def __init__(self, model):
        self.model = model

    def reset(self):
        pass

    def act(self, observation):
        return self.model.predict(observation, deterministic=True)[0]

    def observe(self, labels):
        pass


def standardize_observations(env):
    """Standardize observations by those of random actions, whose steps are not counted."""
    observations = []
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(NORMALIZATION_STEPS):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        observations.append(observation)
        if terminated or truncated:
            env.reset()
    mean, deviation = np.mean(observations, axis=0), np.std(observations, axis=0)
    space = gym.spaces.Box(-np.inf, np.inf, mean.shape)
    return gym.wrappers.TransformObservation(env, lambda x: (x - mean) / deviation, space)


def make_machine_env(task):
    """The task's environment, in which the true machine's state is observed."""
    env = task.make_env()
    space = env.observation_space
    if not is_image_space(space):
        return larl.MachineObservation(standardize_observations(env), task.truth)
    size = gym.spaces.flatdim(space)
    return gym.wrappers.TransformObservation(
        larl.MachineObservation(env, task.truth),
        lambda x: {"image": x[:size].reshape(space.shape).astype(np.uint8), "machine": x[size:]},
        gym.spaces.Dict(image=space, machine=gym.spaces.Box(0, 1, (len(task.truth),))),
    )


def train_baseline(task, seed, args):
    env, test_env = make_machine_env(task), make_machine_env(task)
    algorithm = DQN if isinstance(env.action_space, gym.spaces.Discrete) else SAC
    has_image = isinstance(env.observation_space, gym.spaces.Dict)
    settings = SETTINGS[algorithm] | (IMAGE_SETTINGS if has_image else {}) | args.settings
    network = "MultiInputPolicy" if has_image else "MlpPolicy"
    model = algorithm(network, env, seed=seed, device=args.device, **settings)
    curve, policy = LearningCurve(test_env), Sb3Policy(model)

    def update_curve(*_):
        curve(model.num_timesteps, policy)
        return True

    start_time = time.process_time()
    model.learn(args.steps, update_curve if args.curve else None)
    cpu_seconds = round(time.process_time() - start_time - curve.cpu_seconds, 1)
    result = {"steps": model.num_timesteps, "cpu_seconds": cpu_seconds}
    result |= curve.to_json() if args.curve else {}
    return {"algorithm": algorithm.__name__, **measure_success(policy, test_env), **result}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--curve", action="store_true", help="also evaluate during training")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--settings", type=json.loads, default={}, help="overrides, as JSON")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.tasks:
        for seed in args.seeds:
            result = train_baseline(larl.find_task(name), seed, args)
            print(json.dumps({"task": name, "seed": seed, **result}), flush=True)


if __name__ == "__main__":
    main()
