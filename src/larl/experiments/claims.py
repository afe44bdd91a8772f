"""The paper's claims, each tested against the runs of one case study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from larl.experiments.comparison import Group
from larl.experiments.estimates import Estimate, estimate_median_ratio

COMPATIBLE = "compatible"
CLOSED_LOOP = "incompatible, closed loop"
OPEN_LOOP = "incompatible, open loop"
NO_ADVICE = "none"

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
# With fewer runs, a bootstrap interval is too narrow to decide anything.
MIN_RUNS = 5


@dataclass(frozen=True)
class Claim:
    task: str
    method: str
    claim: str
    evidence: str
    verdict: str
    ratio: Estimate = field(default_factory=Estimate)  # median steps, with / without advice

    def to_record(self) -> dict[str, Any]:
        return {**vars(self), **self.ratio.to_record("ratio")}


def evaluate_claims(groups: Mapping[str, Group]) -> list[Claim]:
    """`groups` are by advice. A verdict needs the whole 95% interval on one side of the claim."""
    group = groups[CLOSED_LOOP]
    runs = group.runs.values()

    def evaluate_ratio(claim: str, advice: str, holds_at: Callable[[float], bool]) -> Claim:
        ratio = estimate_median_ratio(groups[advice].steps, groups[NO_ADVICE].steps)
        verdict = HOLDS if holds_at(ratio.low) else FAILS
        if len(runs) < MIN_RUNS or holds_at(ratio.low) != holds_at(ratio.high):
            verdict = UNDECIDED
        evidence = f"{ratio.format_interval('.2f', 'inf')} times the steps of no advice"
        return Claim(group.task, group.method, claim, evidence, verdict, ratio)

    recovered = sum(bool(run.refuted and run.standing and run.solved_at) for run in runs)
    recovery = (
        "The closed loop recovers from bad advice",
        f"refuted, replaced and solved in {recovered} of {len(runs)} runs",
        HOLDS if recovered == len(runs) else FAILS,
    )
    return [
        evaluate_ratio("Compatible advice is 30% faster", COMPATIBLE, lambda x: x <= 0.7),
        Claim(group.task, group.method, *recovery),
        evaluate_ratio("The closed loop still beats no advice", CLOSED_LOOP, lambda x: x < 1),
        evaluate_ratio("The open loop with bad advice may be slower", OPEN_LOOP, lambda x: x > 1),
    ]
