"""Write a CSV log of random episodes, and learn a policy from that file alone."""

import csv
import tempfile
from pathlib import Path

import larl

TASK = "errand-7-5-3-0"
COLUMNS = "episode", "observation", "action", "reward", "next_observation", "terminated", "labels"


def generate_rows(env, episode_count):
    env.action_space.seed(0)
    for episode in range(episode_count):
        observation, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            action = env.action_space.sample()
            after, reward, terminated, truncated, info = env.step(action)
            yield episode, observation, action, reward, after, terminated, "&".join(info["labels"])
            observation = after


with tempfile.TemporaryDirectory() as directory:
    path = Path(directory, "log.csv")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *generate_rows(larl.find_task(TASK).make_env(), 100)])
    run = larl.train_offline(path)

print(run.machine)
print(run.verdict)
print(f"Measured in the environment: {larl.evaluate(run.policy, TASK).mean_discounted:.4f}")
