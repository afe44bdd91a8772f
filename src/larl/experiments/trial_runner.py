"""Runs one trial on a worker, evaluating the policy during training."""

from collections.abc import Mapping
from typing import Any

from larl.agents.policy import Policy, TabularPolicy
from larl.data.labeling import LabelReader
from larl.errors import LarlError
from larl.experiments.offline_trials import iter_log_subsets
from larl.experiments.trial import Trial, TrialResult, get_training_method
from larl.llm import redact_error
from larl.training.evaluation import measure_returns
from larl.training.methods import find_method
from larl.training.offline.logs import Log
from larl.training.offline.train import train_offline
from larl.training.rollout import RolloutRunner, get_episode_limit
from larl.training.run import Run
from larl.training.tasks import open_env, select_labels
from larl.training.train import train
from larl.worlds.exact import ExactEvaluator
from larl.worlds.solved import SOLVED_SHARE, find_solved_step, find_threshold_step
from larl.worlds.task import Task


class _StopTraining(Exception):
    """Raised once more steps cannot change the result. `train` attaches the run."""

    run: Run


def run_trial(trial: Trial) -> TrialResult:
    """Returns an error in the run as a result, so that one failure does not end a sweep."""
    try:
        return _train_and_evaluate(trial)
    except (Exception, SystemExit) as error:
        prefix = "" if isinstance(error, LarlError) else f"{type(error).__name__}: "
        return TrialResult(error=redact_error(f"{prefix}{error}"))


def _train_online(
    trial: Trial, task: Task, evaluator: _CurveEvaluator, arguments: Mapping[str, Any]
) -> Run:
    try:
        run = train(
            task,
            method=get_training_method(trial.arm.method),
            options=trial.arm.options,
            world_model=trial.arm.world_model,
            steps=2 * trial.config.steps,
            on_check=evaluator.on_check,
            **arguments,
        )
    except _StopTraining as stop:
        return stop.run
    evaluator.evaluate_policy(run.steps, run.policy)
    return run


def _train_on_subsets(
    trial: Trial, log: Log, evaluator: _CurveEvaluator, arguments: Mapping[str, Any]
) -> Run:
    config = trial.config
    for subset in iter_log_subsets(log, trial.seed, config.first_rollout_step, config.log_growth):
        # `train_offline` refuses a log whose labels are all empty.
        if subset.dataset.symbol.array.any() or subset.dataset.steps == log.dataset.steps:
            run = train_offline(subset, **arguments)
            evaluator.evaluate_policy(run.steps, run.policy)
            if evaluator.should_stop(run.steps):
                break
    return run


def _train_and_evaluate(trial: Trial) -> TrialResult:
    task, arm, evaluator = trial.task.load_task(), trial.arm, _CurveEvaluator(trial)
    arguments: dict[str, Any] = {
        "advice": arm.dfas,
        "llm": arm.llm,
        "llm_budget": arm.llm_budget,
        "prompting": arm.prompting,
        "machine": task.truth if arm.uses_true_machine else None,
        "gamma": trial.config.gamma,
        "seed": trial.seed,
    }
    if arm.log is None:
        run = _train_online(trial, task, evaluator, arguments)
    else:
        arguments |= {"task": task.sentence or None, "propositions": task.propositions or None}
        run = _train_on_subsets(trial, arm.log, evaluator, arguments)
    curve, threshold, bounds = evaluator.curve, evaluator.threshold, run.history.bounds
    solved_at = None if threshold is None else find_solved_step(curve, threshold)
    refuted_count = sum(record.refuted_by is not None for record in run.advice)
    returns = zip(bounds[1:].tolist(), run.returns, strict=True)
    return TrialResult(
        measure="mean return" if evaluator.exact is None else "share of optimum",
        curve=tuple(curve),
        solved_at=solved_at,
        resets_to_solve=solved_at and int(bounds.searchsorted(solved_at)),
        steps=run.steps,
        resets=run.episodes,
        returns=tuple(returns) if trial.config.keep_returns else (),
        states=len(run.machine),
        model_calls=len(run.transcript),
        refuted=refuted_count,
        standing=len(run.advice) - refuted_count,
    )


class _CurveEvaluator:
    """Evaluates policies exactly where the task has a model, and otherwise by rollouts."""

    def __init__(self, trial: Trial) -> None:
        self._task = task = trial.task.load_task()
        self._config = trial.config
        self._seed = 2**31 + trial.seed  # disjoint from the seeds of training
        is_exact = task.is_exact and find_method(get_training_method(trial.arm.method)).tabular
        self.exact = ExactEvaluator(task, trial.config.gamma) if is_exact else None
        self.threshold = SOLVED_SHARE if is_exact else trial.config.target
        self.curve: list[tuple[int, float]] = []

    def on_check(self, step: int, policy: Policy) -> None:
        config, last_step = self._config, self.curve[-1][0] if self.curve else 0
        next_step = config.rollout_interval_ratio * last_step or config.first_rollout_step
        if self.exact is not None or step >= next_step or step >= config.steps > last_step:
            self.evaluate_policy(step, policy)
            if self.should_stop(step):
                raise _StopTraining

    def evaluate_policy(self, step: int, policy: Policy) -> None:
        if self.curve and self.curve[-1][0] == step:
            return
        if self.exact is not None:
            assert isinstance(policy, TabularPolicy), "every tabular method exports a table"
            score = self.exact.share(policy)
        else:
            task, config = self._task, self._config
            with open_env(task, task, allow_team=True) as env:
                runner = RolloutRunner(
                    policy, env, LabelReader(select_labels(policy, task)), get_episode_limit(env)
                )
                evaluation = measure_returns(runner, config.episodes, self._seed, config.gamma)
            score = evaluation.mean_return
        self.curve.append((step, round(score, 6)))

    def should_stop(self, step: int) -> bool:
        config = self._config
        since = None if self.threshold is None else find_threshold_step(self.curve, self.threshold)
        if since is None or since > config.steps:
            return step >= config.steps
        may_stop_early = config.stop_when_solved and step >= config.min_steps
        return step >= 2 * since and (may_stop_early or step >= config.steps)
