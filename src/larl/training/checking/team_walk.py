"""The steps behind `larl.check` for a team: independent random actions."""

import numpy as np

from larl.data.expressions import LabelExpressions
from larl.data.team_dataset import TeamDataset
from larl.errors import LarlError
from larl.events import EventLog
from larl.training.checking.assumptions import Assumption
from larl.training.rollout import get_episode_limit
from larl.worlds.task import Task
from larl.worlds.teams.adapter import TeamAdapter
from larl.worlds.teams.parallel import TeamEnv


def collect_team_steps(
    task: Task, env: TeamEnv, steps: int, seed: int
) -> tuple[TeamAdapter, Assumption]:
    """The adapter that holds the steps, and the assumption that is specific to teams."""
    if isinstance(task.labels, LabelExpressions):
        raise LarlError("A team does not support label expressions. Pass a labeling function.")
    dataset, rng = TeamDataset(env.agent_spaces), np.random.default_rng(seed)
    team, action_counts = dataset.team, [len(member.actions) for member in dataset.members]
    log = EventLog(lambda: team.env_steps, None)
    adapter = TeamAdapter(env, task.labels, dataset, seed, log)
    while team.env_steps < steps:
        adapter.reset()
        last_step, is_last = min(steps, team.env_steps + get_episode_limit(env)), False
        while not is_last and team.env_steps < last_step:
            is_last = any(adapter.step(rng.integers(action_counts).tolist())[3:])
        team.finish_episode()
    name = "Each agent's observations repeat, and the rewards do not conflict"
    if log.events:
        return adapter, Assumption(name, False, log.events[0].message)
    count = max(len(member.index) for member in dataset.members)
    detail = f"{len(dataset.agents):,} agents, each with at most {count:,} distinct observations."
    return adapter, Assumption(name, 2 * count <= team.env_steps or None, detail)
