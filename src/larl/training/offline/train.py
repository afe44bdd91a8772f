"""`larl.train_offline`: from a log of transitions to a policy and a reward machine."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Never

import numpy as np

from larl.advice import Advisor, Prompting, Propositions, describe_propositions
from larl.arguments import require_discount, require_function, require_integer, require_type
from larl.automata import RewardMachine
from larl.automata.advice import AdviceLike
from larl.automata.logs.fields import ColumnMapping
from larl.data.labeling import LabelingFunction
from larl.errors import LarlError
from larl.events import Event, EventLog
from larl.llm import ChatFunction
from larl.training.estimate import OfflineEstimate
from larl.training.offline.config import OfflineConfig
from larl.training.offline.inference import OfflineHypothesis, infer_machine
from larl.training.offline.logs import LogSource, read_log
from larl.training.offline.planner import OfflinePlanner
from larl.training.offline.reward_trend import RewardTrend
from larl.training.offline.selection import select_planner
from larl.training.prior_knowledge import resolve_prior_knowledge
from larl.training.run import Run
from larl.training.settings import Settings
from larl.training.storage.directory import open_run_directory
from larl.worlds.task import Task

STAGES = "reading", "inference", "planning", "estimation"


def train_offline(
    log: LogSource,
    labels: LabelingFunction | None = None,
    *,
    columns: ColumnMapping | None = None,
    task: str | None = None,
    propositions: Propositions | None = None,
    llm: ChatFunction | str | None = None,
    advice: AdviceLike | None = None,
    llm_budget: int = 3,
    prompting: Prompting | None = None,
    machine: RewardMachine | None = None,
    gamma: float = 0.99,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    on_event: Callable[[Event], None] | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Run:
    """Infer the machine from logged transitions, and plan a policy that the log supports.

    Args:
        log: A DataFrame, a CSV or Parquet file, a Minari dataset, or a run or its directory.
        labels: `(obs, action, next_obs, info) -> names now true`, in place of the logged labels.
        columns: The log's own column names, such as `{"episode": "run_id"}`.
        on_progress: Called with the number of finished stages: reading, inference, planning and
            estimation.

    The other arguments are those of `train`. The result's `estimate` has the coverage and value.
    """
    require_function("labels", labels, "obs", "action", "next_obs", "info")
    require_function("on_event", on_event, "event")
    require_function("on_progress", on_progress, "stage_count")
    require_type("task", task, str, "a sentence that describes the task")
    gamma, seed = require_discount(gamma), require_integer("seed", seed, 0)
    llm_budget = require_integer("llm_budget", llm_budget, 0)
    config, report_progress = OfflineConfig(), on_progress or (lambda stage_count: None)
    with nullcontext() if out is None else open_run_directory(out, False, overwrite) as directory:
        source = read_log(log, labels, columns)
        dataset = source.dataset
        planner = select_planner(source, gamma, seed, config)
        dataset = getattr(planner, "vector_dataset", dataset)
        method = "plan" if dataset.tabular else "deep"
        meanings = (
            source.propositions if propositions is None else describe_propositions(propositions)
        )
        meanings = meanings or dict.fromkeys(sorted({*label for label in dataset.alphabet}), "")
        description = Task(source.env, task or source.task, meanings, _refuse_environment)
        knowledge = resolve_prior_knowledge(description, "plan", llm, prompting, advice, machine)
        settings = Settings(
            env=source.env, source=source.source, spaces=source.spaces,
            custom_labels=source.custom_labels, task=description.sentence, propositions=meanings,
            method=method, options={"offline": True}, uses_llm=knowledge.llm is not None,
            advice=[dfa.to_json() for dfa in knowledge.advice],
            machine=None if machine is None else machine.to_json(), gamma=gamma, seed=seed,
            steps=dataset.env_steps, max_steps=dataset.env_steps, llm_budget=llm_budget,
        )  # fmt: skip
        report_progress(1)

        events = EventLog(lambda: dataset.env_steps, on_event)
        if task and advice is None and knowledge.is_empty:
            events("warning", "No model reads the task's sentence. Give an llm, or advice.")
        advisor = Advisor(
            settings.task or None, meanings, knowledge.llm, knowledge.advice, llm_budget,
            knowledge.prompting, events, seed,
        )  # fmt: skip
        hypothesis = infer_machine(planner.dataset, advisor, machine, events, seed, config)
        report_progress(2)
        policy = planner.plan_policy(hypothesis)
        report_progress(3)
        estimate = _build_estimate(planner, hypothesis, gamma, seed)
        report_progress(len(STAGES))

        hypotheses = hypothesis.hypotheses
        run = Run(
            machine=hypotheses.machine, minimal=hypotheses.minimal, policy=policy,
            advice=advisor.records, transcript=advisor.transcript, findings=hypotheses.findings,
            events=events.events, stopped="log", settings=settings,
            history=dataset.create_snapshot(), curve=[], optimum=None,
            advisor_state=advisor.to_json(), estimate=estimate,
        )  # fmt: skip
        if directory is None:
            return run
        directory.write_run(run)
        return replace(run, folder=directory.path)


def _build_estimate(
    planner: OfflinePlanner, hypothesis: OfflineHypothesis, gamma: float, seed: int
) -> OfflineEstimate:
    value, interval = planner.estimate_value(np.random.default_rng(seed))
    trend = RewardTrend.from_hypothesis(hypothesis)
    low, value, high = sorted(trend.rescale_value(each, gamma) for each in (value, *interval))
    coverage = planner.measure_coverage()
    return OfflineEstimate(value, (low, high), coverage, hypothesis.checked_episode_count)


def _refuse_environment() -> Never:
    raise LarlError("A log has no environment.")
