"""What a tiny model's advice is worth: python benchmarks/advice.py [--llm L] [--base-url URL].

Every figure is a count, so load does not matter. Replies are cached after the first run.
"""

import argparse
import json
import math
from itertools import chain

from larl.advice import Prompting, load_corpus, split_clauses
from larl.experiments import estimate_median, estimate_median_ratio, serialize_task
from larl.experiments.scoring import score_task, summarize_scores
from larl.experiments.tables import format_markdown_table
from larl.experiments.trial import Arm, Trial, TrialConfig
from larl.experiments.trial_runner import run_trial
from larl.llm import Recorded, parse_model_spec

ERRANDS = [f"errand-12-8-{stages}-{seed}" for stages in range(4, 9) for seed in range(100, 104)]
CONFIG = TrialConfig(steps=100_000)


def make_mentions_reply(task):
    """A scripted reply with what the clauses mention, to show how much the model adds."""
    mentioned = chain.from_iterable(split_clauses(task.sentence, task.propositions).values())
    return Recorded([json.dumps({"clauses": {"all": list(mentioned)}})])


def compare_advice_sources(llm):
    sources = {
        "Model, auto": lambda task: score_task(task, llm),
        "Model, milestones": lambda task: score_task(task, llm, Prompting("milestones")),
        "No model: the clauses' mentions": lambda task: score_task(task, make_mentions_reply(task)),
    }
    rows = []
    for name, score in sources.items():
        order, *_, total = summarize_scores([score(task) for task in load_corpus("held-out")])
        shares = [
            f"{total[key]}/{total['tasks']}" for key in ("usable", "compatible", "equivalent")
        ]
        rows.append([name, *shares, f"{order['equivalent']}/{order['tasks']}"])
    return format_markdown_table(
        ["Advice", "Usable", "Compatible", "Equivalent", "Equivalent, order"], rows
    )


def measure_errands(llm):
    rows, steps = [], []
    for arm in (Arm("plan", "none"), Arm("plan", "model", llm=llm)):
        results = [
            run_trial(Trial(serialize_task(n), arm, seed, CONFIG)) for seed, n in enumerate(ERRANDS)
        ]
        if errors := [result.error for result in results if result.error]:
            raise SystemExit(errors[0])
        steps.append([result.solved_at or math.inf for result in results])
        rows.append(
            [
                arm.advice,
                f"{sum(map(math.isfinite, steps[-1]))}/{len(ERRANDS)}",
                estimate_median(steps[-1]).format_interval(",.0f"),
                estimate_median_ratio(steps[-1], steps[0]).format_interval(".2f"),
                sum(result.model_calls for result in results),
            ]
        )
    return format_markdown_table(
        ["Advice", "Solved", "Median steps", "Share of no advice", "Calls"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--base-url")
    arguments = parser.parse_args()
    model = parse_model_spec(arguments.llm, base_url=arguments.base_url)
    print(compare_advice_sources(model), measure_errands(model), sep="\n\n")
