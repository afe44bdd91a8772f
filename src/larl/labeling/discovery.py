"""Selects the labels under which the rewards have the shortest description."""

import math
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from larl.labeling.candidates import (
    Candidates,
    PredicateGenerator,
    list_action_candidates,
    unpack_bitset,
)
from larl.labeling.cells import CellPredicates
from larl.labeling.config import LabelConfig
from larl.labeling.regions import FeatureMatrix, RegionPredicates
from larl.labeling.search import Edges, Explanation, ExplanationSearch
from larl.labeling.thresholds import list_threshold_variants
from larl.labeling.transitions import TransitionCache


class LabelSearch:
    """The candidates are the written expressions, their variants, and generated predicates."""

    def __init__(
        self,
        cache: TransitionCache,
        matrix: FeatureMatrix,
        config: LabelConfig,
        rng: np.random.Generator,
    ) -> None:
        self._cache, self._config, self._rng = cache, config, rng
        self._generator = PredicateGenerator(cache, config.search)
        self._regions = RegionPredicates(matrix, config.search.regions, rng)
        self._variants: dict[str, Candidates] = {}
        self._fitted: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def find_explanation(
        self,
        written: Mapping[str, str],
        previous: Explanation,
        hypothesis: Edges,
        cells: CellPredicates | None,
    ) -> Explanation:
        """`hypothesis` is the agent's machine. With `cells`, those are the generated predicates."""
        cache, config, rng = self._cache, self._config, self._rng
        search = ExplanationSearch(cache, config.search, excludes_info=True)
        given = Candidates.from_expressions(list(dict.fromkeys(written.values())), cache)
        unchanged = Explanation()
        if written:
            unchanged = search.find_explanation(given, [previous.edges, hypothesis, ()], rng)
            if unchanged.is_complete and not cache.dataset.tabular:
                return unchanged
        candidates = self._add_variants(given)
        if len(candidates.texts) > len(given.texts) and not unchanged.is_deterministic:
            coarse = search.find_explanation(candidates, [unchanged.edges], rng)
            self._fitted = {text: self._select_variant(text, coarse) for text in given.texts}
            candidates = self._add_variants(given)
        starts = [previous.edges, *[hypothesis] * (not previous.is_deterministic), ()]
        if cache.dataset.tabular:
            candidates = candidates.add_families((cells or self._generator).generate_families())
            best = search.find_explanation(candidates, starts, rng)
        else:
            best, candidates = self._search_regions(search, candidates, previous, starts)
        used = candidates.select_texts(best.texts)
        for text, bitset in zip(used.texts, used.bitsets, strict=True):
            if text not in given.texts:
                cache.store_mask(text, unpack_bitset(bitset, cache.dataset.steps))
        is_written = set(best.predicates) <= set(given.texts)
        is_repair = best.is_deterministic and not unchanged.is_deterministic
        margin = 0 if is_written or is_repair else config.margin_bits
        return unchanged if unchanged.total_bits < best.total_bits + margin else best

    def name_predicates(
        self, written: Mapping[str, str], best: Explanation, extra: Sequence[str]
    ) -> dict[str, str]:
        """Unused written labels are dropped if other predicates explain everything."""
        expressions, is_written = {}, set(best.predicates) <= set(written.values())
        for name, original in written.items():
            text = self._fitted[original] = self._select_variant(original, best)
            if text in best.texts or is_written or not best.is_deterministic:
                expressions[name] = text
        if not self._cache.dataset.tabular:
            self._names.clear()  # A region has a new text after each fit.
        for text in [*extra, *best.predicates]:
            if text not in expressions.values():
                expressions[self._get_name(text, written)] = text
        return expressions

    def _add_variants(self, given: Candidates) -> Candidates:
        """Those of the last fit too, so that each search refines it."""
        cost, config = math.log2(len(given.texts) + 1), self._config.search
        self._variants = {}
        for text in given.texts:
            texts = dict.fromkeys([text, self._fitted.get(text, text)])
            first, *others = (list_threshold_variants(x, self._cache, cost, config) for x in texts)
            self._variants[text] = first.add_families(others)
        return given.add_families([*self._variants.values()])

    def _select_variant(self, text: str, explanation: Explanation) -> str:
        if text in explanation.texts or text not in self._variants:
            return text
        return next((x for x in explanation.predicates if x in self._variants[text].texts), text)

    def _search_regions(
        self,
        search: ExplanationSearch,
        candidates: Candidates,
        previous: Explanation,
        starts: Sequence[Edges],
    ) -> tuple[Explanation, Candidates]:
        """Sampled regions are coarse, so those of each machine are fitted before comparison."""
        regions, actions = (
            self._regions,
            list_action_candidates(self._cache.dataset, self._config.search),
        )
        sampled = regions.generate_families(previous, search.code.is_event)
        candidates = candidates.add_families([sampled, actions])
        results = []
        if previous.total_bits < math.inf and set(previous.texts) <= set(candidates.texts):
            results.append(search.rescore_explanation(previous, candidates))
            if previous.is_complete and not results[0].is_complete:
                result, candidates = regions.fit_regions(search, previous, candidates)
                results = [result]
        is_settled = bool(results) and results[0].is_complete
        for start in dict.fromkeys(starts[: 1 if is_settled else None]):
            result = search.find_explanation(candidates, [start], self._rng)
            if not result.is_complete:
                result, candidates = regions.fit_regions(search, result, candidates)
                results.append(result)
                # Exact regions make the edges and leaves that corrected coarse ones redundant.
                result = search.find_explanation(candidates, [result.edges], self._rng)
            results.append(result)
        return min(results, key=lambda result: round(result.total_bits)), candidates

    def _get_name(self, text: str, written: Mapping[str, str]) -> str:
        if text not in self._names or self._names[text] in written:
            taken = {*written, *self._names.values()}
            self._names[text] = next(x for n in count(1) if (x := f"event_{n}") not in taken)
        return self._names[text]
