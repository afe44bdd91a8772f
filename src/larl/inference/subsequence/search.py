"""The chain learners of all partitions as one `MachineSearch`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from larl.automata import RewardMachine
from larl.inference.annealing.search import AnnealingSearch
from larl.inference.bounds import SearchBounds
from larl.inference.subsequence.chains import ChainLearner


@dataclass
class SubsequenceSearch:
    """Calls `find_machine` on each partition, and passes its attempt to `annealing` as a start."""

    find_machine: Callable[[ChainLearner, int], bool]
    bounds: SearchBounds
    hints: Sequence[RewardMachine]
    annealing: AnnealingSearch

    def is_applicable(self) -> bool:
        return self.bounds.symbolic is None

    def run_slice(self, work_budget: int) -> None:
        for episodes in self.bounds.problem.partitions:
            learner = ChainLearner(self.bounds, episodes, self.hints)
            is_found = learner.is_applicable and self.find_machine(learner, work_budget)
            if learner.last_machine:
                self.annealing.add_start(learner.last_machine)
            if is_found:
                return
