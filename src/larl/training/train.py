"""`larl.train`: from an environment and a sentence to a policy and a reward machine."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from typing import Any

from gymnasium.vector import VectorEnv

from larl.advice import Prompting, Propositions
from larl.agents.policy import Policy
from larl.arguments import require_discount, require_function, require_integer, require_type
from larl.automata import RewardMachine
from larl.automata.advice import AdviceLike
from larl.errors import LarlError
from larl.events import Event
from larl.llm import ChatFunction
from larl.training.assembly import build_loop
from larl.training.method_selection import convert_tabular_run, has_deep_extra, is_continuous
from larl.training.methods import find_method
from larl.training.monitor import TrainingMonitor
from larl.training.prior_knowledge import resolve_prior_knowledge
from larl.training.result import RunResult
from larl.training.run import Run
from larl.training.settings import Settings, describe_spaces
from larl.training.storage.directory import open_run_directory
from larl.training.tasks import EnvLike, LabelsLike, as_task, open_env
from larl.training.transfer.model import LearnedWorldModel
from larl.training.value_curve import ValueCurve
from larl.training.vector.collector import VectorCollector
from larl.worlds.teams.parallel import TeamEnv
lazy from larl.training.team import TeamMonitor, build_team_loop
lazy from larl.training.tensorboard import TensorBoardLogger


def train(
    env: EnvLike,
    labels: LabelsLike | None = None,
    *,
    task: str | None = None,
    propositions: Propositions | None = None,
    llm: ChatFunction | str | None = None,
    advice: AdviceLike | None = None,
    llm_budget: int = 3,
    method: str | None = None,
    steps: int | None = None,
    gamma: float = 0.99,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    max_steps: int = 1_000_000,
    prompting: Prompting | None = None,
    options: Mapping[str, Any] | None = None,
    machine: RewardMachine | None = None,
    world_model: LearnedWorldModel | None = None,
    tensorboard: str | os.PathLike[str] | None = None,
    on_event: Callable[[Event], None] | None = None,
    on_check: Callable[[int, Policy], None] | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Run:
    """Learn a policy, and a reward machine that is checked against every reward seen.

    Args:
        env: A Gymnasium environment or its id, a built-in task's name, a task file or a `Task`.
            With PettingZoo's Parallel API it trains a team, whose policies are `run.policies`.
            A Gymnasium vector environment collects from all its sub-environments in parallel.
        labels: `(obs, action, next_obs, info) -> names now true`. By default, `info["labels"]`.
            Also a dict from names to expressions, or "auto" to have them written and discovered.
        task: The task in a sentence, for the language model.
        propositions: The names that labels hold: a list, or a dict that gives their meanings.
        llm: A model, or any function from chat messages to text. With neither `llm` nor
            `advice`, a built-in task uses its recorded replies.
        advice: One `Dfa` or several; `()` is none. Text is an LTLf formula, a file, or the name
            of a built-in task's advice.
        llm_budget: Re-prompts after the first query. 0 is the paper's open loop.
        method: "plan", "paper", "deep", or a baseline: "q-learning", "q-events". By default
            the task's own, or else "deep" for continuous states or actions, and otherwise "plan".
        steps: Exactly this many calls of `env.step`, counting those before a resume. Without
            it, training continues until it converges or reaches `max_steps`.
        out: A directory for the run. One that holds a run needs `resume` or `overwrite`.
        resume: Continue the run in `out`, or start it if it is not there yet.
        prompting: How the model is asked.
        options: Keywords for the method's agent.
        machine: A known reward machine to use in place of inference.
        world_model: Dynamics and labels learned before, which are not modified.
        tensorboard: A directory for TensorBoard's log of the events, episodes and values.
        on_event: Called with each `Event` as it happens.
        on_check: Called with the step and the policy, about every 2% of the steps so far.
        on_progress: Called as often with the step alone, which needs no policy snapshot.

    After Ctrl-C or an exception, the run so far is saved to `out` and is the exception's `run`.
    """
    require_function("on_event", on_event, "event")
    require_function("on_check", on_check, "step", "policy")
    require_function("on_progress", on_progress, "step")
    require_type("options", options, Mapping, "a dict of keywords for the agent")
    if resume and out is None:
        raise LarlError("resume=True needs the run's directory. Pass it as out.")
    resolved_task = as_task(env, labels, task, propositions)
    may_select = method is None and resolved_task.method == "plan" and world_model is None
    method = getattr(world_model, "method", resolved_task.method) if method is None else method
    knowledge = resolve_prior_knowledge(
        resolved_task, method, llm, prompting, advice, machine, world_model
    )
    with (
        nullcontext() if tensorboard is None else closing(TensorBoardLogger(tensorboard)) as board,
        nullcontext() if out is None else open_run_directory(out, resume, overwrite) as directory,
        open_env(resolved_task, env, allow_team=True, allow_vector=True) as opened,
    ):
        environment: Any = VectorCollector(opened) if isinstance(opened, VectorEnv) else opened
        saved, is_team = directory.saved if directory else None, isinstance(opened, TeamEnv)
        may_select = may_select and not is_team and has_deep_extra()
        if may_select and (saved.settings.method == "deep" if saved else is_continuous(opened)):
            method = "deep"
        settings = Settings(
            env=resolved_task.name,
            source=None if resolved_task.source is None else dict(resolved_task.source),
            spaces=describe_spaces(environment),
            custom_labels=resolved_task.labels is not None,
            task=resolved_task.sentence,
            propositions=resolved_task.propositions,
            method=method,
            options=dict(options or {}),
            uses_llm=knowledge.llm is not None,
            advice=[dfa.to_json() for dfa in knowledge.advice],
            machine=None if machine is None else machine.to_json(),
            gamma=require_discount(gamma),
            seed=require_integer("seed", seed, 0),
            steps=None if steps is None else require_integer("steps", steps, 1),
            max_steps=require_integer("max_steps", max_steps, 1),
            llm_budget=require_integer("llm_budget", llm_budget, 0),
            world_model=world_model.compute_digest() if world_model else None,
            label_expressions=getattr(
                resolved_task.auto_labels or resolved_task.labels, "expressions", None
            ),
            auto_labels=resolved_task.auto_labels is not None,
        )

        def build_monitor(settings: Settings, saved: RunResult | None) -> TrainingMonitor:
            arguments = resolved_task, environment, settings, knowledge, saved, on_event
            loop, log = build_team_loop(*arguments) if is_team else build_loop(*arguments)
            if task and advice is None and knowledge.is_empty:
                log("warning", "No model reads the task's sentence. Give an llm, or advice.")
            curve = ValueCurve(resolved_task if directory or board else None, settings.gamma, saved)
            return (TeamMonitor if is_team else TrainingMonitor)(
                loop, log, settings, directory, curve, on_check, on_progress, world_model, board
            )

        monitor = build_monitor(settings, saved)
        try:
            return monitor.run_training()
        except LarlError as error:
            run = convert_tabular_run(error, monitor) if may_select else None
            if run is None:
                raise
        result = build_monitor(run.settings, run).run_training()
        if result.folder is not None:
            (result.folder / find_method("plan").policy_file).unlink(missing_ok=True)
        return result
