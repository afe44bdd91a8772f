"""From the `env` argument to a task, and to its open environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import gymnasium as gym

from larl.advice import Propositions, describe_propositions
from larl.arguments import require_type
from larl.data.expressions import AutoLabels, LabelExpressions
from larl.data.labeling import LabelingFunction
from larl.errors import LarlError
from larl.worlds.catalog import find_task
from larl.worlds.minigrid import compute_labels, find_minigrid_task
from larl.worlds.task import Task
from larl.worlds.teams.parallel import TeamEnv, is_parallel_env

type Env = gym.Env[Any, Any]
type EnvLike = Env | gym.vector.VectorEnv[Any, Any, Any] | Task | str | os.PathLike[str]
type LabelsLike = LabelingFunction | Mapping[str, str] | AutoLabels | Literal["auto"]


def as_task(
    env: EnvLike,
    labels: LabelsLike | None = None,
    sentence: str | None = None,
    propositions: Propositions | None = None,
) -> Task:
    """The task that `env` specifies, with the other arguments overriding its fields."""
    task = _resolve_task(env)
    own_labels = task.labels
    if labels is not None:
        task = _replace_labels(task, labels)
        if own_labels is compute_labels and not isinstance(task.labels, LabelExpressions):
            task = replace(task, propositions={})
    if sentence is not None and sentence != task.sentence:
        require_type("task", sentence, str, "a sentence that describes the task")
        task = replace(task, sentence=sentence, replies=())
    if propositions is not None:
        task = replace(task, propositions=describe_propositions(propositions))
    return task


def _replace_labels(task: Task, labels: LabelsLike) -> Task:
    """The recorded replies refer to the task's own labels, and so does the true machine.

    A policy keeps its expressions, so that it can still be evaluated on the true model.
    """
    task = replace(task, labels=None, auto_labels=None, replies=())
    if isinstance(labels, AutoLabels):
        return replace(task, auto_labels=labels)
    if isinstance(labels, str) and labels == "auto":
        return replace(task, auto_labels=AutoLabels())
    if isinstance(labels, str):
        raise LarlError(
            f"labels is {labels!r:.80}. Give a function of (obs, action, next_obs, info), a dict "
            'from names to expressions, or "auto".'
        )
    labels = LabelExpressions(labels) if isinstance(labels, Mapping) else labels
    if isinstance(labels, LabelExpressions):
        meanings = {name: task.propositions.get(name, "") for name in labels.expressions}
        return replace(task, labels=labels, propositions=meanings)
    return replace(task, labels=labels, truth=None, model=None)


def select_labels(policy: object, task: Task) -> LabelingFunction | None:
    """The policy's expressions, unless they were given and the task gives others."""
    own: LabelExpressions | None = getattr(policy, "label_function", None)
    is_replaced = own is None or (own.is_strict and isinstance(task.labels, LabelExpressions))
    return task.labels if is_replaced else own


@contextmanager
def open_env(
    task: Task, given: EnvLike, allow_team: bool = False, allow_vector: bool = False
) -> Iterator[Env]:
    """The task's environment. It is closed afterwards, unless the caller made it."""
    env: Any = task.make_env()
    _check_interface(env)
    try:
        is_team = is_parallel_env(env)
        if is_team and not allow_team:
            raise LarlError(
                f"{task.name} has several agents, and this function does not support teams. "
                "Use train, evaluate, check or compare."
            )
        if hasattr(env, "num_envs"):
            _check_vector_env(env, allow_vector)
        yield TeamEnv(env) if is_team else env
    finally:
        if env is not given and hasattr(env, "close"):
            env.close()


def _check_vector_env(env: object, is_allowed: bool) -> None:
    if not is_allowed:
        raise LarlError("Only train takes a vector environment. Pass one from gymnasium.make.")
    if not isinstance(env, gym.vector.VectorEnv):
        raise LarlError(
            f"{type(env).__name__} has num_envs, but is no gymnasium.vector.VectorEnv. Pass one, "
            "such as gymnasium.vector.AsyncVectorEnv([make_env] * 8)."
        )


def _resolve_task(env: Any) -> Task:
    if isinstance(env, Task):
        return env
    if isinstance(env, str | os.PathLike):
        return find_task(env)
    _check_interface(env)
    spec: Any = getattr(env, "spec", None)
    name = spec.id if spec else f"<{type(getattr(env, 'unwrapped', env)).__name__}>"
    # A wrapper may change the observations, or supply labels of its own.
    is_wrapped = getattr(spec, "additional_wrappers", True) or "wrappers" in spec.kwargs
    if not is_wrapped and (level := find_minigrid_task(name)):
        return replace(level, make_env=lambda: env)
    return Task(name, "", {}, lambda: env)


def _check_interface(env: object) -> None:
    if isinstance(env, type):
        raise LarlError(f"{env.__name__} is a class. Pass an instance: {env.__name__}().")
    for attribute in ("reset", "step", "observation_space", "action_space"):
        if getattr(env, attribute, None) is None:
            raise LarlError(
                f"The environment, {env!r:.80}, has no {attribute}. Give a Gymnasium environment, "
                "its id, a task file or the name of a built-in task."
            )
