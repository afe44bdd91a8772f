"""Takes the place of `HypothesisManager` when the user gives the machine."""

from collections.abc import Sequence

import numpy as np

from larl.automata import ZERO_MACHINE, Dfa, RewardMachine, Sample, compute_machine_states
from larl.data.dataset import TransitionDataset
from larl.inference.hypothesis.arrays import find_conflict, round_differences
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.counterexamples import CounterexampleDetector
from larl.inference.hypothesis.findings import Finding, make_finding
from larl.inference.hypothesis.steps import StepTable


class KnownMachine:
    """Infers nothing: the residual of `machine` is Markovian. A baseline method passes None."""

    minimal = False

    def __init__(self, dataset: TransitionDataset, machine: RewardMachine | None) -> None:
        self.machine = ZERO_MACHINE if machine is None else machine
        self._dataset, self._is_given = dataset, machine is not None
        self._detector = CounterexampleDetector(dataset, self.machine, is_strict=False)

    def decompose_rewards(self) -> tuple[Sample, int]:
        self._detector.check_episodes()
        return self._detector.get_targets()

    def revise_hypothesis(self, advice: Sequence[Dfa], refuted: Sequence[Dfa]) -> bool:
        return False

    @property
    def findings(self) -> list[Finding]:
        """One finding for each output whose residual is not a function of the transition."""
        if not self._is_given:
            return []
        steps = StepTable.from_dataset(self._dataset, HypothesisConfig())
        table = self.machine.table(steps.alphabet)
        cells = compute_machine_states(table.next, steps.sample), steps.symbols
        findings = []
        for key, name, residuals in (
            ("reward", "reward", round_differences(steps.rewards - table.reward[cells])),
            ("ending", "termination", np.where(table.ends[cells], np.nan, steps.terminations)),
        ):
            residuals[steps.at_time_limit] = np.nan
            if conflict := find_conflict(steps.transitions, residuals):
                message = (
                    f"The given machine does not account for every {name}: one transition had two "
                    "outcomes. Unless that is random, the machine does not match the environment."
                )
                symbols = sorted(set(steps.symbols[list(conflict)].tolist()))
                findings.append(make_finding("noise", key, message, steps, symbols, conflict))
        return findings
