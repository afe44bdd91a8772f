"""Turn a map and a reward machine into a task."""

from collections.abc import Mapping, Sequence
from functools import partial

from larl.arguments import require_integer, require_number
from larl.automata import Dfa, RewardMachine
from larl.errors import LarlError
from larl.worlds.environment import make_tabular_env
from larl.worlds.grid import Grid, build_grid_mdp
from larl.worlds.task import Task

SLIP = 0.1
"""The built-in slippery floors: 0.9 as intended, 0.05 to each side."""


def grid_task(
    name: str,
    grid: Grid,
    truth: RewardMachine,
    *,
    sentence: str = "",
    propositions: Mapping[str, str] | None = None,
    slip: float = 0.0,
    slip_when_blocked: bool = True,
    episode_steps: int = 1_000,
    advice: Mapping[str, Dfa] | None = None,
    replies: Sequence[str] = (),
) -> Task:
    """Navigation on `grid`, rewarded by `truth`. The label is the object on the new cell."""
    slip = require_number("slip", slip, 0, 1)
    episode_steps = require_integer("episode_steps", episode_steps, 1)
    objects = sorted({*label for label in grid.objects.values()})
    if absent := sorted(set(truth.names) - set(objects)):
        raise LarlError(
            f"The reward depends on {', '.join(absent)}, which the map does not have. Its objects"
            f" are: {', '.join(objects) or 'none'}. Correct the name, or put it on the map."
        )
    model = partial(build_grid_mdp, grid, slip, slip_when_blocked)
    return Task(
        name=name,
        sentence=sentence,
        propositions={**{item: f"at the {item}" for item in objects}, **(propositions or {})},
        make_env=partial(make_tabular_env, model, truth, episode_steps),
        truth=truth,
        model=model,
        advice=advice or {},
        replies=tuple(replies),
        grid=grid,
    )
