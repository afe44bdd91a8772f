"""A training episode on the map that the grid world model builds from its observations."""

from collections import Counter

import numpy as np

from larl.agents.grid import GridPolicy
from larl.report.route import Route, split_into_segments
from larl.training.run import Run
from larl.training.transfer.snapshots import create_dataset
from larl.world_models.grid.cells import OUTSIDE, UNKNOWN
from larl.world_models.grid.formatting import format_cell
from larl.world_models.grid.tracking import MapTracker


def draw_mapped_route(run: Run, policy: GridPolicy) -> Route:
    """The latest rewarded episode, or else the longest. It needs no environment."""
    geometry = policy.world_model.require_dynamics().geometry
    dataset = create_dataset(run.history, policy.world_model.actions)
    bounds, rewarded = run.history.bounds, np.flatnonzero(np.array(run.returns) > 0)
    episode = rewarded[-1] if len(rewarded) else np.diff(bounds).argmax()
    steps = np.setdiff1d(np.arange(*bounds[episode : episode + 2]), dataset.reset_steps.array)
    tracker = MapTracker(geometry, dataset.get_observation(dataset.state.array[bounds[episode]]))
    # Each cell is drawn as it was first seen, so that a key shows where it lay.
    cells, positions = tracker.state.cells.copy(), [(0, 0)]
    for step in steps.tolist():
        observation = dataset.get_observation(dataset.next_state.array[step])
        tracker.track_step(int(dataset.action.array[step]), observation)
        cells = np.where(cells == UNKNOWN, tracker.state.cells, cells)
        positions.append(tracker.state.pose[:2])

    center = np.array(cells.shape) // 2
    cells = np.roll(np.where(cells == OUTSIDE, UNKNOWN, cells), tuple(center), (0, 1))
    known = np.argwhere(cells != UNKNOWN)
    (top, left), (bottom, right) = known.min(axis=0), known.max(axis=0) + 1
    points = (np.array(positions) + center) % cells.shape - (top, left) + 0.5
    codes = {(x, y): int(code) for (y, x), code in np.ndenumerate(cells[top:bottom, left:right])}
    counts = Counter(code for code in codes.values() if code not in (UNKNOWN, geometry.floor))
    # The most frequent cell besides the floor is shaded like unseen cells, as a wall usually is.
    shaded = {UNKNOWN, *(code for code, count in counts.most_common(1) if count > right - left)}
    labels = [dataset.alphabet[symbol] for symbol in dataset.symbol.array[steps]]
    return Route(
        width=int(right - left),
        height=int(bottom - top),
        blocks="".join(f"M{x} {y}h1v1h-1z" for (x, y), code in codes.items() if code in shaded),
        walls="",
        objects=[
            ((x + 0.5, y + 0.5), format_cell(geometry, code))
            for (x, y), code in codes.items()
            if code not in {*shaded, geometry.floor}
        ],
        segments=split_into_segments(run, [(x, y) for y, x in points.tolist()], labels),
        reward=run.returns[episode],
        terminated=bool(dataset.terminated.array[steps[-1]]),
    )
