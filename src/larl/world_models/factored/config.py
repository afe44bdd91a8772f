"""Tuning constants of the factored world model."""

from dataclasses import dataclass, field

from larl.world_models.rules import RuleConfig
from larl.world_models.tabular import TabularModelConfig


@dataclass(frozen=True)
class StructureConfig:
    """Penalties and bonuses are description lengths, in nats."""

    max_parents: int = 6
    concentrations: tuple[float, ...] = 0.02, 0.5, 8.0
    """Of a context's Dirichlet prior. The one with the shortest description is used."""
    determinism_bonus: float = 10.0
    """For parents that determine the target, times the share of steps that repeat a context."""
    parent_penalty: float = 2.0
    uncontrolled_penalty: float = 0.5
    random_penalty: float = 8.0
    """For a parent that changes at random, whatever the action."""
    indirect_penalty: float = 1.0
    """For a parent that is not at the usual time: the next step for outputs, else the current."""
    flag_penalty: float = 4.0
    min_control_gain: float = 5.0
    """A feature is controllable if the action shortens its description by this much."""


@dataclass(frozen=True)
class FactoredModelConfig:
    structure: StructureConfig = field(default_factory=StructureConfig)
    rules: RuleConfig = field(
        default_factory=lambda: RuleConfig(max_depth=200, max_simplified_leaves=0)
    )
    tabular: TabularModelConfig = field(default_factory=TabularModelConfig)
    """For the context flags and the reward estimates, which both models share."""

    max_features: int = 32
    max_table_entries: int = 2_000_000
    """The most outcomes, over all states and actions, that are tabulated for planning."""

    structure_growth: float = 1.5
    """The factor by which the step count grows between two searches for all parents."""
    rule_growth: float = 1.15
    """The factor by which a target's distinct contexts grow between two fits of its rules."""
    prior_weights: tuple[float, ...] = 1, 4, 16, 64
    """Pseudo-counts of the rules' prediction in a context, chosen by leave-one-out likelihood."""
    min_probability: float = 0.01
    """Less likely effects are dropped, unless they were observed in the context."""
    max_reward_classes: int = 16
