"""A policy's route on a grid world's map, as shapes whose unit is one cell."""

import math
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from larl.automata import Label
from larl.training.run import Run
from larl.training.stored_task import make_evaluation_seed, make_rollout_runner
from larl.worlds.grid import Cell, Grid
from larl.worlds.task import Task

COLORS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2", "#a16207")
_OFFSETS = (0.0, 0.16, -0.16, 0.3, -0.3)

type Point = tuple[float, float]


@dataclass
class Segment:
    """The part of the route during which the machine is in one state."""

    state: str
    color: str
    offset: float  # so that overlapping segments stay visible
    points: list[Point] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return len(self.points) - 1

    @property
    def arrows(self) -> list[tuple[float, float, float]]:
        """The middle of every third move, and its heading in degrees."""
        moves = [(start, end) for start, end in pairwise(self.points) if start != end]
        return [
            ((x + to_x) / 2, (y + to_y) / 2, math.degrees(math.atan2(to_y - y, to_x - x)))
            for (x, y), (to_x, to_y) in moves[len(moves) > 1 :: 3]
        ]


@dataclass
class Route:
    width: int
    height: int
    blocks: str
    walls: str
    objects: list[tuple[Point, str]]
    segments: list[Segment]
    reward: float
    terminated: bool

    @property
    def steps(self) -> int:
        return sum(segment.steps for segment in self.segments)

    @property
    def longest_name(self) -> int:
        return max([1, *(len(names) for _, names in self.objects)])


def draw_route(run: Run, task: Task, grid: Grid) -> Route:
    with make_rollout_runner(run, task) as runner:
        steps = list(runner.run_episode(make_evaluation_seed(run)))
    observations = [steps[0].observation, *(step.next_observation for step in steps)]
    reward, terminated = sum(step.reward for step in steps), steps[-1].terminated
    points = [_get_center(grid, grid.find_cell(observation)) for observation in observations]
    objects = [
        (_get_center(grid, cell), " ".join(sorted(names))) for cell, names in grid.objects.items()
    ]
    segments = split_into_segments(run, points, [step.label for step in steps])
    return Route(
        grid.width,
        grid.height,
        _make_blocks_path(grid),
        _make_walls_path(grid),
        objects,
        segments,
        reward,
        terminated,
    )


def split_into_segments(run: Run, points: list[Point], labels: list[Label]) -> list[Segment]:
    machine = run.machine
    state, segments = machine.initial, list[Segment]()
    for label, start, end in zip(labels, points, points[1:], strict=False):
        if not segments or segments[-1].state != state:
            color = COLORS[machine.states.index(state) % len(COLORS)]
            segments.append(Segment(state, color, _OFFSETS[len(segments) % len(_OFFSETS)], [start]))
        segments[-1].points.append(end)
        state = machine.step(state, label)[0]
    return segments


def _get_center(grid: Grid, cell: Cell) -> Point:
    """The grid's y points up, and SVG's down."""
    return cell[0] + 0.5, grid.height - cell[1] - 0.5


def _make_blocks_path(grid: Grid) -> str:
    """A path with one rectangle for each run of blocked cells in a row."""
    cells = sorted((grid.height - 1 - y, x) for x, y in grid.blocked)
    runs = groupby(enumerate(cells), key=lambda item: (item[1][0], item[1][1] - item[0]))
    rectangles = []
    for _, run in runs:
        (_, (top, left)), *others = run
        rectangles.append(f"M{left} {top}h{len(others) + 1}v1H{left}z")
    return "".join(rectangles)


def _make_walls_path(grid: Grid) -> str:
    """A path along the thin walls."""
    lines = []
    for (x, y), (other_x, other_y) in sorted(grid.walls):
        along = "v1" if y == other_y else "h1"
        top = grid.height - 1 - min(y, other_y)
        lines.append(f"M{max(x, other_x)} {top}{along}")
    return "".join(lines)
