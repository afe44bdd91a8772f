"""Finds the predicates under which the outputs have the shortest description.

A description is a machine whose edges are guarded by predicates, a decision tree over predicates,
and the outputs given the machine's state and the tree's leaf.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

import numpy as np
from numpy.typing import NDArray

from larl.automata import RewardMachine
from larl.labeling.candidates import Candidates
from larl.labeling.config import LabelConfig, LabelSearchConfig
from larl.labeling.kernels import (
    Ints,
    SearchProblem,
    anneal_machine,
    compute_states,
    count_episodes,
    refine_predicates,
)
from larl.labeling.outputs import OutputCode, OutputTree, fit_output_tree
from larl.labeling.transitions import TransitionCache

type Edges = tuple[tuple[int, str, int], ...]
"""Source, expression and target."""


@dataclass(frozen=True)
class Explanation:
    edges: Edges = ()
    paths: tuple[tuple[tuple[str, bool], ...], ...] = ((),)
    predicates: tuple[str, ...] = ()
    """Those that a reward machine needs: on edges, or where outputs are goals or non-Markovian."""
    total_bits: float = math.inf
    output_bits: float = 0.0
    is_deterministic: bool = False
    is_complete: bool = False
    """Whether it is deterministic, and has a goal or depends on history."""

    @property
    def texts(self) -> list[str]:
        """All its predicates."""
        tests = [*path for path in self.paths]
        return list(dict.fromkeys([edge[1] for edge in self.edges] + [text for text, _ in tests]))

    def rename_texts(self, renaming: Mapping[str, str]) -> Explanation:
        """The machine and the tree with other predicates, which are not scored yet."""
        return Explanation(
            tuple((source, renaming.get(x, x), target) for source, x, target in self.edges),
            tuple(tuple((renaming.get(x, x), holds) for x, holds in path) for path in self.paths),
        )


def convert_machine(machine: RewardMachine, expressions: dict[str, str]) -> Edges:
    """The edges that `machine` takes when one proposition holds alone."""
    texts = list(expressions.values())
    table = machine.table([frozenset(), *(frozenset([name]) for name in expressions)])
    return tuple(
        (source, texts[column - 1], target)
        for source, row in enumerate(table.next.tolist())
        for column, target in enumerate(row)
        if column and target != source and not table.ends[source, column]
    )


class ExplanationSearch:
    """Works on the steps that the dataset has at construction, all in finished episodes.

    With `excludes_info`, the tree tests only predicates that are functions of the transition.
    """

    def __init__(
        self, cache: TransitionCache, config: LabelSearchConfig, excludes_info: bool = False
    ) -> None:
        self._cache, self._config, self._excludes_info = cache, config, excludes_info
        self.code = OutputCode.from_dataset(cache.dataset, config)
        self._bounds, self._step_count = cache.dataset.bounds.array, cache.dataset.steps

    def rescore_explanation(self, explanation: Explanation, candidates: Candidates) -> Explanation:
        """The same machine and tree, on the current steps."""
        used = self._add_penalties(candidates.select_texts(explanation.texts))
        return self._build_explanation(used, *self._index_explanation(explanation, used))

    def bind_explanation(self, explanation: Explanation, used: Candidates) -> Callable[[], float]:
        """A function for the cost of `used`, which may be modified, and of the outputs."""
        edges, tree = self._index_explanation(explanation, used)
        return lambda: float(
            self.code.compute_bits(self._count_outputs(used, edges, tree)).sum() + used.costs.sum()
        )

    def find_explanation(
        self, candidates: Candidates, starts: Sequence[Edges], rng: np.random.Generator
    ) -> Explanation:
        """Anneal from each start, alternating between the tree and the machine."""
        candidates = self._add_penalties(candidates)
        is_markovian = self._find_markovian_predicates(candidates)

        def fit_tree(edges: Ints) -> OutputTree:
            states = compute_states(candidates.bitsets, edges, self._bounds)
            return fit_output_tree(candidates, is_markovian, states, self.code, self._config)

        explanations = []
        for start in dict.fromkeys(starts):
            edges = self._index_edges(start, candidates)
            edges = self._fit_machine(candidates, fit_tree(edges), edges, rng)
            explanations.append(self._build_explanation(candidates, edges, fit_tree(edges)))
        return min(explanations, key=lambda explanation: round(explanation.total_bits, 6))

    def _add_penalties(self, candidates: Candidates) -> Candidates:
        episode_counts = count_episodes(candidates.bitsets, self._bounds)
        penalties = self._config.optimism_bits * (1 - episode_counts / (len(self._bounds) - 1))
        return replace(candidates, costs=candidates.costs + penalties)

    def _find_markovian_predicates(self, candidates: Candidates) -> NDArray[np.bool_]:
        """A predicate that reads `info` may report the reward itself, which explains nothing."""
        is_markovian, groups = np.ones(len(candidates.texts), np.bool_), None
        for index, text in enumerate(candidates.texts):
            if self._excludes_info and "info" in text:
                groups = self._cache.group_transitions() if groups is None else groups
                mask, sizes = self._cache.compute_mask(text), np.bincount(groups)
                # Where it holds on no repeated transition, it must also hold without an event.
                is_tested = (mask & ((sizes[groups] > 1) | ~self.code.is_event)).any()
                means = np.bincount(groups, mask) / sizes
                is_markovian[index] = is_tested and np.isin(means, (0, 1)).all()
        return is_markovian

    def _index_explanation(
        self, explanation: Explanation, candidates: Candidates
    ) -> tuple[Ints, OutputTree]:
        find_index = candidates.texts.index
        paths = (tuple((find_index(x), holds) for x, holds in path) for path in explanation.paths)
        return self._index_edges(explanation.edges, candidates), OutputTree(tuple(paths))

    def _count_outputs(self, candidates: Candidates, edges: Ints, tree: OutputTree) -> Ints:
        """By leaf, machine state and class."""
        shape = len(tree.paths), int(edges[:, 2].max(initial=0)) + 1, self.code.class_count
        states = compute_states(candidates.bitsets, edges, self._bounds)
        leaves = tree.assign_leaves(candidates, self._step_count)
        keys = (leaves * shape[1] + states) * shape[2] + self.code.classes
        return np.bincount(keys, minlength=math.prod(shape)).reshape(shape)

    def _index_edges(self, edges: Edges, candidates: Candidates) -> Ints:
        """Omits the edges that exceed a limit, or whose predicate is no candidate."""
        config = self._config
        rows = [
            (source, candidates.texts.index(text), target)
            for source, text, target in edges
            if max(source, target) < config.max_states and text in candidates.texts
        ]
        return np.array(rows[: config.max_edges], np.int64).reshape(-1, 3)

    def _fit_machine(
        self, candidates: Candidates, tree: OutputTree, edges: Ints, rng: np.random.Generator
    ) -> Ints:
        config, code = self._config, self.code
        leaves = tree.assign_leaves(candidates, self._step_count)
        is_mixed = np.count_nonzero(code.count_classes(leaves), axis=1) > 1
        steps = np.flatnonzero(is_mixed[leaves] & (leaves > 0))
        if not len(steps):
            return edges[:0]
        offsets = steps.searchsorted(self._bounds)
        episodes = np.column_stack([self._bounds[:-1], offsets[:-1], offsets[1:]])
        problem = SearchProblem(
            candidates.bitsets, candidates.costs, episodes[np.diff(offsets) > 0],
            np.column_stack([steps, leaves[steps], code.classes[steps]]), len(tree.paths),
            code.class_count, code.class_bits, code.total_bits, config.max_states,
        )  # fmt: skip
        weights = np.exp2(-candidates.costs)
        count = min(config.iterations, config.iterations_per_candidate * len(weights))
        work = len(steps) + candidates.bitsets.shape[1]
        count = min(count, 1 + config.max_annealing_work // work)
        predicates = rng.choice(len(weights), count, p=weights / weights.sum())
        thresholds = np.geomspace(*config.temperatures, count) * rng.exponential(size=count)
        draws = rng.random((count, 4))
        _, edges = anneal_machine(problem, edges, predicates, draws, thresholds, config.max_edges)
        cheapest = np.argsort(candidates.costs, kind="stable")[: config.refined_candidate_count]
        return refine_predicates(problem, edges, cheapest)

    def _build_explanation(
        self, candidates: Candidates, edges: Ints, tree: OutputTree
    ) -> Explanation:
        code, texts = self.code, candidates.texts
        counts = self._count_outputs(candidates, edges, tree)
        output_bits = float(code.compute_bits(counts).sum())
        model_bits = candidates.costs[[*edges[:, 1], *tree.predicates]].sum()
        model_bits += len(edges) * (1 + math.log2(len({0, *edges[:, 2]})))
        needed = edges[:, 1].tolist()
        for path, row in zip(tree.paths, counts.sum(axis=1), strict=True):
            if np.count_nonzero(row) > 1 or row[code.is_goal].any():
                needed += [index for index, _ in dropwhile(lambda test: not test[1], path)]
        is_deterministic = bool((np.count_nonzero(counts, axis=2) <= 1).all())
        return Explanation(
            edges=tuple((source, texts[i], target) for source, i, target in edges.tolist()),
            paths=tuple(tuple((texts[i], holds) for i, holds in path) for path in tree.paths),
            predicates=tuple(dict.fromkeys(texts[index] for index in needed)),
            total_bits=output_bits + float(model_bits),
            output_bits=output_bits,
            is_deterministic=is_deterministic,
            is_complete=is_deterministic and bool(code.is_goal.any() or len(edges)),
        )


class SearchTrigger:
    """A search is due when new episodes contradict the last explanation, or the data has grown."""

    def __init__(self, config: LabelConfig) -> None:
        self.explanation = Explanation()
        self._config = config
        self._searched_steps = self._reviewed_steps = 0

    def request_search(self) -> None:
        self._searched_steps = self._reviewed_steps = 0

    def record_search(self, explanation: Explanation, cache: TransitionCache) -> None:
        self.explanation, self._searched_steps = explanation, cache.dataset.steps

    def is_due(self, cache: TransitionCache) -> bool:
        dataset, config = cache.dataset, self._config
        if dataset.steps < config.review_growth * self._reviewed_steps:
            return False
        self._reviewed_steps = dataset.steps
        if not (np.ptp(dataset.reward.array) or dataset.terminated.array.any()):
            return False
        if dataset.steps >= config.search_growth * self._searched_steps:
            return True
        used = Candidates.from_expressions(self.explanation.texts, cache)
        search = ExplanationSearch(cache, config.search)
        bits = search.rescore_explanation(self.explanation, used).output_bits
        previous = self.explanation.output_bits
        return bits - previous > max(config.surprise_bits, config.surprise_ratio * previous)
