"""Evaluates a run on the task that it was trained on."""

from collections.abc import Iterator
from contextlib import contextmanager

from larl.agents.policy import TabularPolicy
from larl.arguments import require_integer
from larl.data.labeling import LabelReader
from larl.errors import LarlError
from larl.training.evaluation import Evaluation, measure_returns
from larl.training.rollout import RolloutRunner, get_episode_limit
from larl.training.run import Run
from larl.training.settings import describe_spaces
from larl.training.tasks import EnvLike, open_env, select_labels
from larl.worlds import minigrid
from larl.worlds.catalog import find_builtin_task
from larl.worlds.solved import ExactValue
from larl.worlds.task import Task
lazy from larl.worlds.exact import ExactEvaluator
lazy from larl.worlds.taskfiles.reading import build_map_task


def load_stored_task(run: Run) -> Task | None:
    """The run's task, if it is built in, a text map or a MiniGrid level. A run never names code."""
    settings = run.settings
    # `as_task` keeps MiniGrid's propositions only with their labeling function.
    if settings.propositions == minigrid.PROPOSITIONS and settings.source is None:
        return minigrid.find_minigrid_task(settings.env)
    if settings.custom_labels and settings.label_expressions is None:
        return None
    if settings.source is None:
        return find_builtin_task(settings.env)
    grid = settings.source.get("grid")
    return None if grid is None else build_map_task(settings.env, grid)


def compute_exact_value(run: Run, task: Task) -> ExactValue | None:
    if not task.is_exact or not isinstance(run.policy, TabularPolicy):
        return None
    evaluator = ExactEvaluator(task, run.settings.gamma)
    return ExactValue(evaluator.compute_value(run.policy), evaluator.optimum)


def evaluate_run(run: Run, task: Task, episodes: int, seed: int | None = None) -> Evaluation:
    episodes = require_integer("episodes", episodes, 1)
    seed = make_evaluation_seed(run) if seed is None else require_integer("seed", seed, 0)
    with make_rollout_runner(run, task) as runner:
        return measure_returns(runner, episodes, seed, run.settings.gamma)


def make_evaluation_seed(run: Run) -> int:
    return run.settings.seed + 1


@contextmanager
def make_rollout_runner(
    run: Run, task: Task, given: EnvLike | None = None
) -> Iterator[RolloutRunner]:
    """For episodes as long as the longest in training. `given` is as for `open_env`."""
    with open_env(task, given or task, allow_team=True) as env:
        if run.settings.spaces not in ("", describe_spaces(env)):  # A table has no spaces.
            raise LarlError(
                f"The run was trained on the spaces {run.settings.spaces}, but {task.name} has "
                f"{describe_spaces(env)}. Name the task that it was trained on."
            )
        limit = max(get_episode_limit(env), run.history.longest_episode)
        yield RolloutRunner(run.policy, env, LabelReader(select_labels(run.policy, task)), limit)
