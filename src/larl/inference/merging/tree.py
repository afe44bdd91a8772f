"""A prefix tree in the layout that the merging kernels work on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from larl.automata import Sample, compute_machine_states
from larl.automata.tables import make_self_loops
from larl.inference.candidate import Candidate
from larl.inference.merging import kernels
from larl.inference.merging.kernels import NONE, WIDTH, EvidenceModel, Positions
from larl.inference.outputs import encode_terminations, find_level_ranges
from larl.inference.problem import Problem
from larl.tiered_jit import call_search_kernel


class PrefixTree:
    """`sample` must hold no contradiction and no empty episode. At first only the root is red."""

    def __init__(self, sample: Sample, problem: Problem) -> None:
        self.sample = sample
        self._build_tree(problem, *_build_paths(sample, problem, WIDTH), None)

    def _build_tree(
        self, problem: Problem, records: Positions, paths: Positions, model: EvidenceModel | None
    ) -> None:
        # A kernel pauses only between branchings, whose cost grows with the size of the tree.
        proof = problem.config.proof
        max_steps = (
            proof.dense_initial_steps if problem.is_dense else 2 * proof.sparse_initial_steps
        )
        self._may_interpret = len(self.sample.symbols) <= max_steps
        self.records, self.counters = records, np.zeros(4, np.int64)
        self.arrays = kernels.Tree(
            records=records.ravel(),
            trail=np.empty(2 * records.size + 2 * WIDTH, np.uint32),
            queue=np.empty(2 * len(records) + 4, np.uint32),
            reds=np.zeros(len(records), np.uint32),
            counters=self.counters,
        )
        self.call_kernel(kernels.build_tree, paths, model)
        self.counters[kernels.REDS] = 1
        records[0, kernels.STATE] = kernels.RED

    @property
    def work(self) -> int:
        return int(self.counters[kernels.WORK])

    def call_kernel[T](self, kernel: Callable[..., T], *arguments: object) -> T:
        """Call a merging kernel on this tree. May raise `CompilationPendingError`."""
        return call_search_kernel(kernel, self.arrays, *arguments, interpret=self._may_interpret)

    def grow_trail(self) -> None:
        self.arrays = self.arrays._replace(trail=np.tile(self.arrays.trail, 2))

    def get_transitions(self) -> NDArray[np.int32]:
        """The table of the red nodes. A missing edge, or one to a leaf, is a self-loop."""
        records, count = self.arrays.records, int(self.counters[kernels.REDS])
        table = make_self_loops(count, len(self.sample.alphabet))
        states, edges = np.arange(count), records[self.arrays.reds[:count] + kernels.FIRST]
        while (has_edge := edges != NONE).any():
            states, edges = states[has_edge], edges[has_edge]
            marks = records[records[edges + kernels.TARGET] + kernels.STATE].astype(np.int64)
            targets = np.where(marks >= kernels.RED, marks - kernels.RED, states)
            table[states, records[edges + kernels.SYMBOL]] = targets
            edges = records[edges + kernels.SIBLING]
        return table


class EvidenceTree(PrefixTree):
    """A tree with counts, and with a second red state: a sink that has only default outputs.

    `concentration` is that of the Dirichlet prior on each state's symbols; None ignores them.
    """

    def __init__(self, sample: Sample, problem: Problem, concentration: float | None) -> None:
        self.sample, symbol_count = sample, len(sample.alphabet)
        records, paths = _build_paths(sample, problem, kernels.EVIDENCE_WIDTH, symbol_count)
        steps = records[1 : 1 + len(sample.symbols)]
        steps[:, kernels.OUTPUT_CLASS], information = _classify_outputs(sample, problem, steps)
        cumulative = np.append(0, np.cumsum(problem.find_nondefault_steps(sample)))
        episode_totals = np.repeat(cumulative[sample.bounds[1:]], np.diff(sample.bounds))
        steps[:, kernels.EDGE_COUNT] = episode_totals > cumulative[:-1]
        steps[:, kernels.NODE_COUNT] = episode_totals > cumulative[1:]
        terms = np.zeros((2, len(steps) + 1))
        if concentration is not None:
            pseudocounts = [[concentration / len(problem.symbols)], [concentration]]
            terms[:, 1:] = np.log(np.arange(len(steps)) + pseudocounts).cumsum(axis=1)
        self.model = EvidenceModel(information, terms[0], terms[1], np.zeros(1))
        self._build_tree(problem, records, paths, self.model)
        self._add_sink(records[-symbol_count:], problem.default_level)

    def set_guide(self, guide: Candidate) -> None:
        """Mark each node with its state in `guide`, up to the first cell that was not visited."""
        unknown, symbols = len(guide), self.sample.symbols
        next_state = np.full((unknown + 1, len(self.sample.alphabet)), unknown, np.int32)
        next_state[:-1][guide.visited] = guide.table.next[guide.visited]
        targets = next_state[compute_machine_states(next_state, self.sample), symbols]
        marks = self.records[:, kernels.GUIDE]
        marks[0] = 1
        marks[1 : 1 + len(symbols)] = np.where(targets == unknown, NONE, 1 + targets)
        is_sink = ~(guide.changes_state | guide.table.ends | (guide.table.reward > 0)).any(axis=1)
        marks[-len(self.sample.alphabet)] = is_sink.any() * (1 + is_sink.argmax())

    def _add_sink(self, edges: Positions, default_level: int) -> None:
        """The record of the first edge is also the sink's node."""
        sink = edges[0, kernels.TARGET]
        edges[:-1, kernels.SIBLING] = edges[1:, kernels.TARGET]
        edges[:, kernels.TARGET], edges[:, kernels.SYMBOL] = sink, np.arange(len(edges))
        edges[:, [kernels.LOW, kernels.HIGH, kernels.ENDS]] = default_level, default_level, 0b01
        edges[0, [kernels.FIRST, kernels.STATE]] = sink, kernels.RED + kernels.SINK
        self.arrays.reds[kernels.SINK], self.counters[kernels.REDS] = sink, kernels.SINK + 1


def _classify_outputs(
    sample: Sample, problem: Problem, steps: Positions
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each step's class of symbol and output, and each class's information given its symbol."""
    level = np.clip(problem.default_level, steps[:, kernels.LOW], steps[:, kernels.HIGH])
    outputs = np.where(np.isnan(sample.rewards), 0, 1 + 2 * level + (sample.ends == 1))
    codes = outputs.astype(np.int64) * len(sample.alphabet) + sample.symbols
    codes, classes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    outputs, symbols = np.divmod(codes, len(sample.alphabet))
    totals = np.bincount(symbols, counts * (outputs > 0))[symbols]
    return classes, np.log(np.where(outputs > 0, totals / counts, 1.0))


def _build_paths(
    sample: Sample, problem: Problem, width: int, spare_count: int = 0
) -> tuple[Positions, Positions]:
    """A record for the root, one for each step, one to start each episode, and the spare ones."""
    count, episodes = len(sample.symbols), len(sample)
    records = np.zeros((1 + count + episodes + spare_count, width), np.uint32)
    positions = np.arange(0, records.size, width, dtype=np.uint32)
    steps, starts = records[1 : 1 + count], slice(1 + count, 1 + count + episodes)
    records[:, kernels.TARGET] = positions
    steps[:, kernels.FIRST] = steps[:, kernels.TARGET] + width
    steps[sample.bounds[1:] - 1, kernels.FIRST] = NONE
    records[starts, kernels.FIRST] = steps[sample.bounds[:-1], kernels.TARGET]
    steps[:, kernels.SYMBOL] = sample.symbols
    ranges = find_level_ranges(sample.rewards, problem.tolerance, problem.levels)
    steps[:, kernels.LOW], steps[:, kernels.HIGH] = ranges
    steps[:, kernels.ENDS] = encode_terminations(sample.ends)
    return records, positions[starts]
