"""The quality of a model's first advice, on the corpus of task sentences."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

import numpy as np

from larl.advice import Prompting, run_standalone_query
from larl.advice.corpus import CorpusTask
from larl.automata import Dfa, Nfa, RewardMachine, difference, incompatibility
from larl.errors import LarlError
from larl.experiments.serialization import serialize_task
from larl.experiments.trial import Arm, Trial, TrialConfig
from larl.experiments.trial_runner import run_trial
from larl.llm import ChatFunction
from larl.worlds.grid import Grid, place_objects
from larl.worlds.grid_tasks import grid_task
from larl.worlds.task import Task


@dataclass(frozen=True)
class Score:
    task: CorpusTask
    advice: Dfa | None
    compatible: bool
    equivalent: bool
    calls: int
    tokens: int
    cached_calls: int
    steps_saved: float | None  # as a fraction of the steps without advice

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.task.kind,
            "sentence": self.task.sentence,
            "usable": self.advice is not None,
            **{name: value for name, value in vars(self).items() if name != "task"},
            "advice": None if self.advice is None else self.advice.to_json(),
        }


def score_task(
    task: CorpusTask, llm: ChatFunction, prompting: Prompting | None = None, seeds: int = 0
) -> Score:
    """Run one query. With `seeds`, also train that many times with and without its advice."""
    query = run_standalone_query(task.sentence, task.propositions, llm, prompting)
    calls = query.session.transcript
    usage = len(calls), calls.tokens, sum(call.cached for call in calls)
    if not query.candidates:
        return Score(task, None, False, False, *usage, 0.0 if seeds else None)
    advice, saved = query.select_candidate(), None
    if seeds:
        advised, unadvised = (
            median(_count_steps_to_solve(task, dfas, seed) for seed in range(seeds))
            for dfas in ((advice,), ())
        )
        saved = 1 - advised / unadvised
    return Score(task, advice, *classify_advice(task, advice), *usage, saved)


def classify_advice(task: CorpusTask, advice: Dfa) -> tuple[bool, bool]:
    """Whether `advice` is compatible, and equivalent: it first accepts on the rewarded step."""
    single_events = Nfa.from_alphabet([(), *([name] for name in task.propositions)])
    truth, machine = RewardMachine.from_dfa(task.dfa), RewardMachine.from_dfa(advice)
    is_compatible = incompatibility(truth, advice, single_events) is None
    return is_compatible, is_compatible and difference(truth, machine, single_events) is None


def summarize_scores(scores: Sequence[Score]) -> list[dict[str, Any]]:
    """One row for each kind of task, and one for all."""
    kinds = dict.fromkeys(score.task.kind for score in scores)
    groups = {kind: [score for score in scores if score.task.kind == kind] for kind in kinds}
    return [_summarize_group(kind, group) for kind, group in {**groups, "all": scores}.items()]


def _summarize_group(kind: str, scores: Sequence[Score]) -> dict[str, Any]:
    saved = [score.steps_saved for score in scores if score.steps_saved is not None]
    return {
        "kind": kind,
        "tasks": len(scores),
        "usable": sum(score.advice is not None for score in scores),
        "compatible": sum(score.compatible for score in scores),
        "equivalent": sum(score.equivalent for score in scores),
        "mean_calls": fmean(score.calls for score in scores),
        "median_steps_saved": median(saved) if saved else None,
    }


def _make_grid_task(task: CorpusTask, seed: int, size: int = 9) -> Task:
    """One object per proposition. No two are adjacent, so a forbidden one never blocks a path."""
    rng = np.random.default_rng([zlib.crc32(task.sentence.encode()), seed])
    odd_cells = [(x, y) for x in range(1, size, 2) for y in range(1, size, 2)]
    start, *cells = (odd_cells[index] for index in rng.permutation(len(odd_cells)))
    objects = {name: [cell] for name, cell in zip(task.propositions, cells, strict=False)}
    grid = Grid(size, size, (start,), place_objects(objects))
    truth = RewardMachine.from_dfa(task.dfa)
    return grid_task("corpus", grid, truth, sentence=task.sentence, episode_steps=300)


def _count_steps_to_solve(task: CorpusTask, advice: tuple[Dfa, ...], seed: int) -> int:
    """An unsolved run counts as the step limit, so that the ratio is finite."""
    config, serialized = TrialConfig(steps=30_000), serialize_task(_make_grid_task(task, seed))
    result = run_trial(Trial(serialized, Arm("plan", "model", advice), seed, config))
    if result.error is not None:
        raise LarlError(f"Training on {task.sentence!r} failed: {result.error} Try --seeds 0.")
    return result.solved_at or config.steps
