"""Summary statistics of a sample."""

from collections import Counter
from typing import Any

import numpy as np

from larl.automata.formats.listing import format_reward
from larl.automata.labels import format_labels, quote_name
from larl.automata.sample import Sample
from larl.formatting import format_count


def summarize_sample(sample: Sample, max_items: int = 12) -> dict[str, Any]:
    """Return the step counts of each proposition and of the most common rewards, as JSON data."""
    names: Counter[str] = Counter()
    for label, steps in zip(sample.alphabet, np.bincount(sample.symbols).tolist(), strict=False):
        names.update(dict.fromkeys(sorted(label), steps))
    values, counts = np.unique(sample.rewards, return_counts=True)
    most_common = np.sort(np.argsort(-counts, kind="stable")[:max_items])
    return {
        "kind": "traces",
        "episodes": len(sample),
        "steps": len(sample.symbols),
        "terminated": int(np.count_nonzero(sample.ends == 1)),
        "propositions": dict(names.most_common()),
        "distinct_rewards": len(values),
        "rewards": [{"reward": float(values[i]), "steps": int(counts[i])} for i in most_common],
    }


def format_summary(sample: Sample, max_items: int = 12, example_count: int = 3) -> str:
    """Format the counts and the first `example_count` episodes."""
    summary = summarize_sample(sample, max_items)
    names = [f"{quote_name(name)} ({steps:,})" for name, steps in summary["propositions"].items()]
    rewards = [
        f"{format_reward(item['reward'])} ({item['steps']:,})" for item in summary["rewards"]
    ]
    lines = [
        f"{format_count(len(sample), 'episode')}, {format_count(summary['steps'], 'step')}, "
        f"{summary['terminated']:,} terminated",
        f"Propositions (steps): {_format_items(names[:max_items], len(names))}",
        f"Rewards (steps): {_format_items(rewards, summary['distinct_rewards'])}",
    ]
    for episode in range(min(len(sample), example_count)):
        trace = sample.get_trace(episode)
        lines.append(
            f"Episode {episode + 1}, return {format_reward(sum(trace.rewards))}: "
            f"{format_labels(trace.labels, max_items)}"
        )
    return "\n".join(lines)


def _format_items(items: list[str], total: int) -> str:
    more = f" and {total - len(items):,} more" if total > len(items) else ""
    return (", ".join(items) or "none") + more
