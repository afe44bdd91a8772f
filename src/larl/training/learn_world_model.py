"""`larl.learn_world_model`: exploration with no reward and no task."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from larl.advice import Propositions
from larl.agents.plan import PlanConfig
from larl.arguments import require_integer
from larl.automata import ZERO_MACHINE
from larl.data.labeling import LabelingFunction
from larl.exploration import ExplorationConfig
from larl.training.method_selection import has_deep_extra, is_continuous
from larl.training.tasks import Env, EnvLike, as_task, open_env
from larl.training.train import train
from larl.training.transfer.model import LearnedWorldModel
lazy from larl.agents.deep import DeepConfig

# These search for rewards or test a hypothesis. The others go where the model has fewest samples.
_TASK_STRATEGIES = frozenset(
    {"LabelTour", "RandomWord", "EpsilonGreedyRollout", "OptimisticRollout", "ConformanceTester"}
)


class _RewardFreeEnv:
    """Replaces each reward with 0. Closing it leaves the environment open."""

    def __init__(self, env: Env) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.reset, self._env = env.reset, env

    def step(self, action: Any) -> tuple[Any, ...]:
        observation, _, *rest = self._env.step(action)
        return observation, 0.0, *rest


def learn_world_model(
    env: EnvLike,
    labels: LabelingFunction | None = None,
    steps: int = 2_000,
    seed: int = 0,
    *,
    propositions: Propositions | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> LearnedWorldModel:
    """Learn dynamics and labels from exactly `steps` calls of `env.step`. Rewards are not read.

    Args:
        env: A Gymnasium environment or its id, a built-in task's name, a task file or a `Task`.
        labels: `(obs, action, next_obs, info) -> names now true`. By default, `info["labels"]`.
        propositions: A dict of the names' meanings, for `plan_policy` to give a language model.
        on_progress: Called with the step, about every 2% of the steps so far.
    """
    task = as_task(env, labels, None, propositions)
    with open_env(task, env) as environment:
        is_deep = task.method == "deep" or (has_deep_extra() and is_continuous(environment))
        reward_free: Any = _RewardFreeEnv(environment)
        train_method = partial(
            train,
            replace(task, make_env=lambda: reward_free, method="plan", truth=None, model=None),
            machine=ZERO_MACHINE,
            steps=require_integer("steps", steps, 1),
            seed=seed,
            on_progress=on_progress,
        )
        if is_deep:
            return train_method(method="deep", options=_build_deep_options()).world_model
        # Without a method, training still changes to "deep" if observations never repeat.
        config = PlanConfig(exploration=ExplorationConfig(disabled=_TASK_STRATEGIES))
        return train_method(options={"config": config}).world_model


def _build_deep_options() -> dict[str, Any]:
    """Visits to labels remain, since they refine the label classifiers."""
    planning = DeepConfig().planning
    exploration = replace(planning.exploration, disabled=frozenset({"ConformanceTester"}))
    config = DeepConfig(planning=replace(planning, exploration=exploration))
    return {"config": config, "learner": "model-based"}
