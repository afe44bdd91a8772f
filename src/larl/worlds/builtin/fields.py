"""Open fields: AdvisoRL's craft world, and errands generated from a seed."""

import numpy as np

from larl.arguments import require_integer
from larl.worlds.builtin.ordered import build_sequence_task, sample_word
from larl.worlds.grid import Grid, place_objects
from larl.worlds.grid_tasks import SLIP
from larl.worlds.task import Task

# AdvisoRL calls these a, b, c, e and f; each name begins with its letter.
_CRAFT = {
    "anvil": [(5, 8), (17, 6), (4, 4), (1, 3), (13, 3), (9, 0)],
    "boat": [(9, 12), (16, 11), (8, 9)],
    "clay": [(16, 20), (10, 17), (8, 6), (3, 1)],
    "embers": [(3, 18), (16, 17), (3, 12), (16, 4)],
    "forest": [(10, 19), (6, 13), (16, 9)],
}
_LOCATIONS = (
    *("bakery", "library", "market", "pharmacy", "school", "garage", "harbour", "station"),
    *("cinema", "florist", "museum", "dentist", "hotel", "bank", "park", "theatre"),
    *("laundry", "stadium", "tailor", "zoo", "airport", "butcher", "church", "factory"),
    *("gallery", "hospital", "kiosk", "mill", "nursery", "orchard", "pool", "quarry"),
)
MAX_ERRAND_SIZE, MAX_ERRAND_STAGES = 300, 100


def build_craft_cace() -> Task:
    return build_sequence_task(
        "craft-cace",
        Grid(21, 21, ((12, 10),), place_objects(_CRAFT)),
        ["clay", "anvil", "clay", "embers"],
        "Dig clay, shape it on an anvil, dig more clay, then fire it in the embers.",
        "Clay is needed twice, before and after the anvil. The embers finish the task.",
        episode_steps=400,
    )


def build_errand(
    size: int = 12, kinds: int = 8, stages: int = 8, seed: int = 0, slip: bool = True
) -> Task:
    """A `size` x `size` field with one place of each kind, to be visited in a random order."""
    require_integer("This errand's size", size, 2, MAX_ERRAND_SIZE)
    require_integer(
        "This errand's number of kinds", kinds, 2, min(len(_LOCATIONS), size * size - 1)
    )
    require_integer("This errand's number of stages", stages, 1, MAX_ERRAND_STAGES)
    require_integer("This errand's seed", seed, 0, 2**63 - 1)
    rng = np.random.default_rng([size, kinds, stages, seed])
    drawn = rng.choice(size * size, kinds + 1, replace=False).tolist()
    start, *cells = [(index % size, index // size) for index in drawn]
    locations = {location: [cell] for location, cell in zip(_LOCATIONS, cells, strict=False)}
    word = sample_word(list(locations), stages, rng)
    return build_sequence_task(
        f"errand-{size}-{kinds}-{stages}-{seed}{'' if slip else '-noslip'}",
        Grid(size, size, (start,), place_objects(locations)),
        word,
        f"Go to the {', then to the '.join(word)}.",
        "This reply is scripted from the generated errand: one milestone for each place, in order.",
        slip=SLIP if slip else 0.0,
        seed=int(rng.integers(2**32)),
    )
