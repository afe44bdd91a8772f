"""Tasks that require locations in order, with advice of each quality and a recorded reply."""

from collections.abc import Sequence

import numpy as np

from larl.automata import Dfa, Edge, RewardMachine
from larl.worlds.builtin.replies import format_recorded_reply
from larl.worlds.grid import Grid
from larl.worlds.grid_tasks import SLIP, grid_task
from larl.worlds.task import Task


def build_sequence_task(
    name: str,
    grid: Grid,
    stages: Sequence[str],
    sentence: str,
    reasoning: str,
    *,
    slip: float = SLIP,
    episode_steps: int = 1_000,
    seed: int = 0,
) -> Task:
    """Visit `stages` in order; the last terminates with reward 1. `seed` draws advice errors."""
    right = Dfa.milestones(*stages)
    locations = sorted({*label for label in grid.objects.values()})
    return grid_task(
        name,
        grid,
        RewardMachine.from_dfa(right),
        sentence=sentence,
        slip=slip,
        episode_steps=episode_steps,
        advice={"right": right, **_build_flawed_advice(list(stages), locations, seed)},
        replies=[format_recorded_reply(reasoning, right)],
    )


def _build_flawed_advice(stages: list[str], locations: list[str], seed: int) -> dict[str, Dfa]:
    rng = np.random.default_rng(seed)
    index = int(rng.integers(len(stages)))
    before, after = stages[:index], stages[index + 1 :]
    others = [location for location in locations if location != stages[index]]
    distractor = str(rng.choice([p for p in others if p not in before[-1:] + after[:1]] or others))
    accept_all = Dfa("start", ["start"], ())
    return {
        "wrong": Dfa.milestones(*before, distractor, *after),
        "missing": Dfa.milestones(*before, *after) if len(stages) > 1 else accept_all,
        "extra": Dfa.milestones(*before, distractor, stages[index], *after),
        "useless": accept_all,
        "hostile": _build_adversarial_advice(stages, locations, rng),
    }


def _build_adversarial_advice(
    stages: list[str], locations: list[str], rng: np.random.Generator
) -> Dfa:
    """An unrelated sequence of the same length that forbids the first stage."""
    word = sample_word(
        [location for location in locations if location != stages[0]], len(stages), rng
    )
    states = [f"stage{number}" for number in range(len(word) + 1)]
    edges = [Edge(state, stages[0], "failed") for state in states]
    edges += [
        Edge(states[index], location, states[index + 1]) for index, location in enumerate(word)
    ]
    return Dfa(states[0], states[-1:], edges)


def sample_word(locations: Sequence[str], length: int, rng: np.random.Generator) -> list[str]:
    """Locations drawn at random, none twice in a row if there is a choice."""
    word: list[str] = []
    for _ in range(length):
        word.append(
            str(rng.choice([p for p in locations if p not in word[-1:]] or list(locations)))
        )
    return word
