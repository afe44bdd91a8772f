"""Compiles rule trees into the arrays that the search reads."""

import numpy as np

from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.features import Feature
from larl.world_models.grid.search_types import RuleProgram
from larl.world_models.grid.table import Column
from larl.world_models.rules import Effect, Leaf, RuleTree


class RuleCompiler:
    """The search follows each leaf's most frequent effect."""

    def __init__(self, dynamics: GridDynamics, certain_probability: float) -> None:
        self._dynamics, self._certain_probability = dynamics, certain_probability
        self._tests: list[list[int]] = []
        self._leaves: dict[int, Leaf] = {}
        geometry, features = dynamics.geometry, dynamics.features
        roots = [self._add_tree(tree, features.before_step) for tree in dynamics.action_rules]
        first_label_node = len(self._tests)
        self.label_roots = {
            name: self._add_tree(tree, features.after_step)
            for name, tree in dynamics.label_rules.items()
        }
        outcome_root = self._add_tree(dynamics.outcome_rules, features.after_step)
        effects = np.zeros((len(self._tests), 8), np.int64)
        outcomes = np.zeros((len(self._tests), 2))
        for node, leaf in self._leaves.items():
            effects[node, 0] = leaf.effects[0].values[0]
            if node < first_label_node:
                effects[node, 1:] = self._is_uncertain(leaf), *self._list_masks(leaf.effects[0])
            elif node >= outcome_root:
                reward, termination = dynamics.summarize_outcomes(leaf)
                outcomes[node] = reward - dynamics.reward_levels[0], termination
        actions = zip(roots, geometry.motions, geometry.targets, strict=True)
        self.program = RuleProgram(
            tests=np.array(self._tests),
            effects=effects,
            outcomes=outcomes,
            actions=np.array([(root, m.turns, m.is_shift, *at) for root, m, at in actions]),
            outcome_root=outcome_root,
            front=geometry.front,
            floor=geometry.floor,
            slip=np.array(dynamics.slip),
            field_masks=np.array([field.mask for field in geometry.fields]),
            cell_mask=geometry.cell_mask,
            relevant_mask=dynamics.relevant_mask,
        )

    def _add_tree(self, tree: RuleTree, features: list[Feature]) -> int:
        node = len(self._tests)
        self._tests.append([-1] * 6)
        if isinstance(tree, Leaf):
            self._leaves[node] = tree
            return node
        member, mask, _, other = features[tree.feature]
        children = [self._add_tree(child, features) for child in (tree.if_equal, tree.otherwise)]
        if other is None:  # The search keeps 0 in the member NEXT_TARGET.
            self._tests[node] = [member, Column.NEXT_TARGET, mask, tree.value, *children]
        else:
            self._tests[node] = [member, other, mask, 0, *children[:: 1 if tree.value else -1]]
        return node

    def _list_masks(self, effect: Effect) -> list[int]:
        """For the next target and then the agent's cell: bits from target, from own, constant."""
        features, masks = self._dynamics.features, [0] * 6
        for output, source, value in zip(
            features.outputs[1:], effect.sources[1:], effect.values[1:], strict=True
        ):
            first = 0 if output.member == Column.NEXT_TARGET else 3
            if source is None:
                masks[first + 2] |= value
            else:
                masks[first + (features.before_step[source].member == Column.OWN)] |= output.mask
        return masks

    def _is_uncertain(self, leaf: Leaf) -> bool:
        """Whether the target cell changes in several ways, as when a container is opened."""
        unchanged = [self._dynamics.geometry.cell_mask, 0, 0]
        counts = [
            count
            for effect, count in zip(leaf.effects, leaf.counts, strict=True)
            if not effect.values[0] and self._list_masks(effect)[:3] != unchanged
        ]
        return bool(counts) and counts[0] < self._certain_probability * sum(counts)
