"""`larl.compare`: tasks x methods x advice x seeds."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from larl.advice import Prompting
from larl.arguments import require_discount, require_integer, require_number, require_type
from larl.automata.advice import AdviceLike, OneAdvice
from larl.errors import LarlError
from larl.experiments.arms import ExperimentDesign, as_list, name_advice
from larl.experiments.comparison import Comparison
from larl.experiments.serialization import SerializedTask, serialize_task
from larl.experiments.sweep import ProgressCallback, prepare_output_directory, run_sweep
from larl.experiments.trial import Trial, TrialConfig
from larl.limits import MAX_SEEDS
from larl.llm import ChatFunction, Model, parse_model_spec
from larl.training.offline.logs import LogSource, read_log
from larl.training.tasks import EnvLike, LabelsLike
from larl.training.transfer.model import LearnedWorldModel
lazy from larl.experiments.figures.comparison import draw_comparison_figure
lazy from larl.experiments.figures.drawing import save_figure

FIGURE_FORMATS = ("png", "svg", "pdf")


def compare(
    tasks: EnvLike | Sequence[EnvLike],
    *,
    methods: str | Sequence[str] | None = None,
    advice: OneAdvice | Sequence[AdviceLike] | Mapping[str, AdviceLike] | None = None,
    seeds: int | Sequence[int] = 5,
    steps: int = 200_000,
    out: str | os.PathLike[str] | None = None,
    labels: LabelsLike | None = None,
    world_model: LearnedWorldModel | None = None,
    log: LogSource | None = None,
    llm: ChatFunction | str | None = None,
    llm_budget: int = 3,
    prompting: Prompting | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    gamma: float = 0.99,
    episodes: int = 20,
    target: float | None = None,
    stop_when_solved: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: ProgressCallback | None = None,
) -> Comparison:
    """Train every combination, and summarize the steps that each needed to solve its task.

    Args:
        tasks: One or several of what `train` takes.
        methods: By default every method that suits the task, baselines included.
        advice: Alternatives to compare, as a list or a dict by name. Each is what `train` takes,
            or "true-machine", "recorded" or "llm". By default the task's own, none, and the
            true machine if it is known.
        seeds: How many, counting from 0, or which.
        steps: A run that is not solved by this step is unsolved.
        out: A directory for tables and figures. Runs that it already contains are not repeated.
        world_model: Adds the method "transfer", which is "plan" starting from this model.
        log: Adds the method "offline", which trains on growing subsets of this log.
        options: Keywords for the agents, by method.
        episodes: With no exact model, a policy's score is its mean return over this many episodes.
        target: The mean return that then counts as solved.
        stop_when_solved: False continues every run until `steps`.
        workers: Local processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.
        on_progress: Called with the completed and the total number of runs.
    """
    llm = parse_model_spec(llm) if isinstance(llm, str) else llm
    if scheduler is not None and isinstance(llm, Model) and llm.has_api_key:
        raise LarlError(
            "The model's key would be sent to the cluster. Compare on local cores, or ask once "
            "with `larl ask --out FILE` and give that file as advice."
        )
    methods, options = list(dict.fromkeys(as_list(methods))), options or {}
    require_type("world_model", world_model, LearnedWorldModel, "a world model")
    if log is not None and len(as_list(tasks)) > 1:
        raise LarlError("A log holds the rewards of one task. Compare on that task alone.")
    source = None if log is None else read_log(log, labels if callable(labels) else None, None)
    budget = require_integer("llm_budget", llm_budget, 0)
    design = ExperimentDesign(
        methods, name_advice(advice), llm, budget, prompting, options, world_model, source
    )
    config = TrialConfig(
        steps=require_integer("steps", steps, 1),
        gamma=require_discount(gamma),
        stop_when_solved=bool(stop_when_solved),
        episodes=require_integer("episodes", episodes, 1),
        target=None if target is None else require_number("target", target),
    )
    serialized, seed_list = _serialize_tasks(as_list(tasks), labels), list_seeds(seeds)
    trials = [
        Trial(task, arm, seed, config)
        for task in serialized
        for arm in design.expand_arms(task.load_task())
        for seed in seed_list
    ]
    stems = _make_figure_stems([task.name for task in serialized])
    figure_files = [f"{stem}.{kind}" for stem in stems.values() for kind in FIGURE_FORMATS]
    directory = None if out is None else prepare_output_directory(out, figure_files)
    comparison = run_sweep(trials, directory, workers, scheduler, on_progress)
    if directory is not None:
        for name, stem in stems.items():
            if groups := [g for g in comparison.groups if g.task == name and g.finished]:
                save_figure(draw_comparison_figure(groups), directory / stem, FIGURE_FORMATS)
    return comparison


def list_seeds(seeds: int | Sequence[int]) -> list[int]:
    seed_list = seeds if isinstance(seeds, Sequence) else range(require_integer("seeds", seeds, 1))
    if not 0 < len(seed_list) <= MAX_SEEDS:
        raise LarlError(f"There are {len(seed_list):,} seeds. Give from 1 to {MAX_SEEDS:,}.")
    return list(dict.fromkeys(require_integer("A seed", seed, 0) for seed in seed_list))


def _serialize_tasks(tasks: Sequence[EnvLike], labels: LabelsLike | None) -> list[SerializedTask]:
    if not tasks:
        raise LarlError("There is nothing to compare. Name at least one task.")
    serialized = [serialize_task(task, labels) for task in tasks]
    name, count = Counter(task.name for task in serialized).most_common(1)[0]
    if count > 1:
        raise LarlError(
            f"{count} of the tasks are called {name}. Name each with larl.Task(name, ...)."
        )
    return serialized


def _make_figure_stems(names: Sequence[str]) -> dict[str, str]:
    """A file name for each task's figure, distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        stem = "curves-" + re.sub(r"[^\w-]+", "-", name).strip("-")[:80]
        while stem.lower() in map(str.lower, stems.values()):
            stem += "_"
        stems[name] = stem
    return stems
