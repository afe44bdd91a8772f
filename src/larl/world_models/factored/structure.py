"""Selects each target's parents by description length, with hill climbing."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from larl.world_models.factored.config import StructureConfig
from larl.world_models.factored.scoring import TargetSamples
from larl.world_models.factored.variables import ACTION, Kind, Parents, Variable

type Structure = dict[Variable, Parents]
"""Each target's parents, with the targets in a topological order."""


def is_controllable(samples: TargetSamples, config: StructureConfig) -> bool:
    """Whether a feature's effects depend on the action."""
    own = (Variable(Kind.CURRENT, samples.target.key),)
    without, with_action = (
        min(samples.score_parents((*action, *rest)).code_length for rest in ((), own))
        for action in ((), (ACTION,))
    )
    return without - with_action >= config.min_control_gain


class StructureSearch:
    """A feature may depend on others' next values, so that correlated changes stay correlated."""

    def __init__(
        self,
        samples: Mapping[Variable, TargetSamples],
        flags: Sequence[Variable],
        controllable: Collection[int],
        config: StructureConfig,
    ) -> None:
        self._samples, self._flags, self._config = samples, flags, config
        self._controllable = controllable
        features = [target for target in samples if target.kind == Kind.NEXT]
        self._feature_count = len(features)
        self._random: set[int] = set()
        self._shared_parents: set[frozenset[Variable]] = set()

    def select_feature_parents(self, previous: Structure) -> Structure:
        """Features with the most to gain from others' next values choose first."""
        indices = range(self._feature_count)
        targets = [Variable(Kind.NEXT, index) for index in indices]
        gains, structure = {}, dict[Variable, Parents]()
        self.mark_random_features(dict.fromkeys(targets, ()) | previous)
        for target in targets:
            others = [index for index in indices if index != target.key]
            options = [self.select_parents(target, previous, each) for each in ((), others)]
            costs = [self._compute_cost(target, parents) for parents in options]
            gains[target] = costs[0] - costs[1], options[1]
        for target in sorted(targets, key=lambda target: -gains[target][0]):
            dependents = _find_dependents(structure, target.key)
            earlier = [index for index in indices if index not in dependents]
            structure[target] = self.select_parents(target, {target: gains[target][1]}, earlier)
        ranks = {target: len(_find_dependents(structure, target.key)) for target in targets}
        return {target: structure[target] for target in sorted(targets, key=lambda x: -ranks[x])}

    def mark_random_features(self, structure: Structure) -> None:
        """Those that neither the action nor their parents in `structure` determine."""
        self._random = {
            target.key
            for target, parents in structure.items()
            if target.kind == Kind.NEXT
            and target.key not in self._controllable
            and not self._samples[target].score_parents(parents).is_deterministic
        }

    def select_parents(
        self, target: Variable, previous: Structure, earlier: Iterable[int]
    ) -> Parents:
        """`earlier` lists the features whose next values may be parents."""
        candidates = self._list_candidates(target, earlier)
        if target.kind != Kind.NEXT:
            self._shared_parents = {
                frozenset(parents)
                for other, parents in previous.items()
                if other.kind == Kind.PROPOSITION and other != target
            }
        best = tuple(parent for parent in previous.get(target, ()) if parent in candidates)
        # One parent alone often explains nothing: a wall needs both coordinates and the action.
        starts = [best, *self._list_start_sets(candidates)]
        best = min(starts, key=lambda parents: self._compute_cost(target, parents))
        while True:
            neighbors = [best, *self._list_neighbors(best, candidates)]
            choice = min(neighbors, key=lambda parents: self._compute_cost(target, parents))
            if choice is best:
                parents = tuple(sorted(best, key=candidates.index))
                return self._add_local_parent(target, parents, candidates)
            best = choice

    def _list_candidates(self, target: Variable, earlier: Iterable[int]) -> list[Variable]:
        if target.kind == Kind.NEXT and target.key in self._controllable:
            # The action's effects come first, and the other features react to them.
            earlier = (index for index in earlier if index in self._controllable)
        candidates = [ACTION]
        candidates += [Variable(Kind.CURRENT, index) for index in range(self._feature_count)]
        candidates += [Variable(kind, i) for i in earlier for kind in (Kind.NEXT, Kind.CHANGE)]
        if target.kind == Kind.NEXT and target.key not in self._controllable:
            # Dependencies among random features would take most of the search, and seldom matter.
            random = self._random - {target.key}
            candidates = [x for x in candidates if x.key not in random]
        if target.kind in (Kind.NEXT, Kind.PROPOSITION):
            return candidates
        return candidates + [other for other in self._samples if other.kind == Kind.PROPOSITION]

    def _list_start_sets(self, candidates: list[Variable]) -> Iterator[Parents]:
        yield ()
        for kind in (Kind.CURRENT, Kind.NEXT):
            group = [x for x in candidates if x.kind == kind and x.key not in self._random]
            for subset in (
                *itertools.combinations(group, 2),
                group[: self._config.max_parents - 1],
            ):
                yield from (tuple(subset), (ACTION, *subset))

    def _list_neighbors(self, parents: Parents, candidates: list[Variable]) -> Iterator[Parents]:
        """The sets with one parent removed, added or replaced."""
        subsets = [parents[:index] + parents[index + 1 :] for index in range(len(parents))]
        yield from subsets
        for subset in subsets + [parents] * (len(parents) < self._config.max_parents):
            yield from ((*subset, x) for x in candidates if x not in parents)

    def _add_local_parent(
        self, target: Variable, parents: Parents, candidates: list[Variable]
    ) -> Parents:
        """Add a parent that matters in few contexts, as a key does at a door, if there is one.

        It is scored on the ambiguous contexts alone, since the rules pool the others.
        """
        if not parents or self._samples[target].score_parents(parents).is_deterministic:
            return parents
        samples = self._samples[target].select_ambiguous_rows(parents)
        if target.kind in (Kind.NEXT, Kind.PROPOSITION):
            # Rewards and terminations that depend on earlier labels are the machine's.
            candidates = [*candidates, *self._flags]
        options = [parents, *((*parents, x) for x in candidates if x not in parents)]
        return min(options, key=lambda option: self._compute_cost(target, option, samples))

    def _compute_cost(
        self, target: Variable, parents: Parents, samples: TargetSamples | None = None
    ) -> float:
        score, config = (samples or self._samples[target]).score_parents(parents), self._config
        penalties = [self._get_penalty(target, parent) for parent in parents]
        # Propositions usually depend on the same features, such as the position.
        is_shared = target.kind != Kind.NEXT and frozenset(parents) in self._shared_parents
        discount = config.parent_penalty * max(0, len(parents) - 1) * is_shared
        bonus = config.determinism_bonus * score.is_deterministic * score.repeat_share
        return score.code_length + sum(penalties) - discount - bonus

    def _get_penalty(self, target: Variable, parent: Variable) -> float:
        config = self._config
        if not parent.is_feature:
            return config.parent_penalty + config.flag_penalty * (parent.kind == Kind.FLAG)
        usual_kind = Kind.CURRENT if target.kind == Kind.NEXT else Kind.NEXT
        return (
            config.parent_penalty
            + config.indirect_penalty * (parent.kind != usual_kind)
            + config.uncontrolled_penalty * (parent.key not in self._controllable)
            + config.random_penalty * (parent.key in self._random and parent.key != target.key)
        )


def _find_dependents(structure: Structure, feature: int) -> set[int]:
    """`feature`, and the features whose next values depend on its next value."""
    dependents = {feature}
    for _ in structure:
        for target, parents in structure.items():
            if any(x.kind in (Kind.NEXT, Kind.CHANGE) and x.key in dependents for x in parents):
                dependents.add(target.key)
    return dependents
