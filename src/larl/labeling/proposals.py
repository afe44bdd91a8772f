"""Proposes the propositions that a user's own labels lack."""

import math

import numpy as np

from larl.automata import RewardMachine
from larl.data.dataset import TransitionDataset
from larl.labeling.candidates import Candidates, PredicateGenerator
from larl.labeling.config import LabelConfig
from larl.labeling.search import ExplanationSearch, convert_machine
from larl.labeling.transitions import TransitionCache


def propose_predicates(
    dataset: TransitionDataset, machine: RewardMachine, config: LabelConfig
) -> list[str]:
    """Expressions that, added to the dataset's labels, make all its outputs deterministic."""
    cache, rng = TransitionCache(dataset), np.random.default_rng(0)
    keys = {name: f"<{name}>" for name in sorted({*label for label in dataset.alphabet})}
    masks = (
        np.array([x in label for label in dataset.alphabet])[dataset.symbol.array] for x in keys
    )
    given = Candidates.from_masks([*keys.values()], masks, dataset.steps, math.log2(len(keys) + 1))
    search = ExplanationSearch(cache, config.search)
    unchanged = search.find_explanation(given, [convert_machine(machine, keys), ()], rng)
    candidates = given.add_families(PredicateGenerator(cache, config.search).generate_families())
    best = search.find_explanation(candidates, [unchanged.edges, ()], rng)
    if best.is_deterministic and best.total_bits + config.margin_bits < unchanged.total_bits:
        return [text for text in best.predicates if text not in given.texts]
    return []
