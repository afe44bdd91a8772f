"""`larl.check`: tests the assumptions of training on a short random walk."""

from collections import Counter

import numpy as np

from larl.advice import Propositions
from larl.arguments import require_integer
from larl.data.actions import list_actions
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError
from larl.inference.hypothesis import collect_findings
from larl.training.checking.assumptions import (
    TABULAR_ASSUMPTION,
    Assumption,
    check_episodes_end,
    check_labels_explain_rewards,
    check_labels_occur,
    check_model_generalizes,
    check_observations_repeat,
    check_rewards_occur,
)
from larl.training.checking.random_walk import run_random_walk
from larl.training.checking.result import Check
from larl.training.checking.team_walk import collect_team_steps
from larl.training.rollout import get_episode_limit
from larl.training.tasks import Env, EnvLike, LabelsLike, as_task, open_env
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.diagnosis import find_tabular_obstacle
from larl.worlds.task import Task
from larl.worlds.teams.parallel import TeamEnv


def check(
    env: EnvLike,
    labels: LabelsLike | None = None,
    *,
    propositions: Propositions | None = None,
    steps: int = 10_000,
    seed: int = 0,
) -> Check:
    """Walk `env`, which is anything that `train` takes, and test the assumptions of training."""
    steps, seed = require_integer("steps", steps, 1), require_integer("seed", seed, 0)
    task = as_task(env, labels, propositions=propositions)
    if task.auto_labels is not None:
        raise LarlError('labels="auto" leaves no labels to check. Train, then check run.labels.')
    with open_env(task, env, allow_team=True) as environment:
        adapter: EnvironmentAdapter
        if is_team := isinstance(environment, TeamEnv):
            adapter, tabular_assumption = collect_team_steps(task, environment, steps, seed)
        else:
            adapter, tabular_assumption = _collect_steps(task, environment, steps, seed)
    dataset = adapter.dataset
    findings = collect_findings(dataset)
    symbols, rewards = (
        Counter(np.delete(column.array, dataset.reset_steps.array).tolist())
        for column in (dataset.symbol, dataset.reward)
    )
    seen = {*label for label in dataset.alphabet}
    return Check(
        task=task.name,
        steps=dataset.env_steps,
        episodes=dataset.episodes,
        method=task.method if tabular_assumption.holds or is_team else "deep",
        labels={dataset.alphabet[symbol]: count for symbol, count in symbols.most_common()},
        never_seen=[name for name in task.propositions if name not in seen],
        undeclared=sorted(seen - set(task.propositions)) if task.propositions else [],
        rewards=dict(rewards.most_common()),
        assumptions=[
            check_labels_occur(adapter),
            tabular_assumption,
            check_episodes_end(dataset, get_episode_limit(environment)),
            check_rewards_occur(dataset),
            check_labels_explain_rewards(dataset, findings),
        ],
        findings=findings,
    )


def _collect_steps(
    task: Task, env: Env, steps: int, seed: int
) -> tuple[EnvironmentAdapter, Assumption]:
    """Walk with a tabular dataset if the environment allows it, and otherwise with vectors."""

    def collect_dataset(tabular: bool) -> EnvironmentAdapter:
        dataset = TransitionDataset(env.observation_space, env.action_space, tabular)
        adapter = EnvironmentAdapter(env, task.labels, dataset, seed)
        run_random_walk(adapter, steps, seed)
        return adapter

    obstacle: str | None = 'The actions are continuous. Use method="deep".'
    if list_actions(env.action_space, integer_box=True) is not None:
        adapter = collect_dataset(tabular=True)
        if assumption := check_model_generalizes(adapter.dataset):
            return adapter, assumption
        obstacle = find_tabular_obstacle(adapter.dataset)
    if obstacle is None:
        return adapter, check_observations_repeat(adapter.dataset)
    return collect_dataset(False), Assumption(TABULAR_ASSUMPTION, False, obstacle)
