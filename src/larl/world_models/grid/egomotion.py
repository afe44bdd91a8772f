"""Estimates a `Geometry` from pairs of consecutive views."""

import itertools
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from larl.world_models.grid.cells import OUTSIDE, UNKNOWN, CellCodec
from larl.world_models.grid.config import GridModelConfig
from larl.world_models.grid.geometry import IDENTITY, Geometry, Motion, align_views
from larl.world_models.grid.marker import DIRECTIONS, find_marker
from larl.world_models.rules import IntArray

type Position = tuple[int, int]


def estimate_geometry(
    codec: CellCodec,
    views: IntArray,
    actions: IntArray,
    next_views: IntArray,
    action_count: int,
    config: GridModelConfig,
) -> Geometry | None:
    """None if no action shifts the view, or if rigid motions leave many steps unexplained."""
    fields = codec.find_fields(np.stack([views, next_views]))
    marker = find_marker(codec, views, actions, next_views, config.min_explained_share)
    if marker is not None:
        views = np.array([marker.center_view(view) for view in views])
        next_views = np.array([marker.center_view(view) for view in next_views])
    shape = views.shape[1], views.shape[2]
    pairs = _ViewPairs(views, actions, next_views, config)
    center = shape[0] // 2, shape[1] // 2
    origin = center if marker else pairs.find_rotation_center()
    # The occlusion code depends on the agent's cell, and sharpens the estimate of the motions.
    pairs.occluded = pairs.find_occlusion_code(origin) if origin else UNKNOWN
    motions = tuple(pairs.find_motion(action, origin) for action in range(action_count))
    # With fewer than two kinds of motion, some action's motion has not shown yet.
    if not any(motion.is_shift for motion in motions) or len({*motions} - {IDENTITY}) < 2:
        return None
    if origin is None:
        origin = pairs.find_fixed_cell(motions) or center
        pairs.occluded = pairs.find_occlusion_code(origin)
    wraps = marker.wraps if marker else pairs.is_toroidal(motions)
    geometry = Geometry(
        codec, marker, shape, origin, motions, wraps, pairs.occluded, UNKNOWN, fields,
        shape if wraps else (config.map_size, config.map_size),
    )  # fmt: skip
    return pairs.validate_geometry(geometry)


class _ViewPairs:
    """The steps on which the view changed."""

    def __init__(
        self, views: IntArray, actions: IntArray, next_views: IntArray, config: GridModelConfig
    ) -> None:
        self._shape, self._config = views.shape[1:], config
        self._all_views = np.concatenate([views, next_views])
        changes = (views != next_views).any(axis=(1, 2))
        self._views = views[changes].reshape(-1, math.prod(self._shape))
        self._next_views = next_views[changes].reshape(self._views.shape)
        self._actions = actions[changes]
        self._codes, self._code_counts = np.unique(self._all_views, return_counts=True)
        surprisals = -np.log(self._code_counts / self._all_views.size)
        self._surprisals = surprisals[np.searchsorted(self._codes, self._next_views)]
        self.occluded = UNKNOWN

    def find_rotation_center(self) -> Position | None:
        """The fixed point of the rotations, if some action rotates the view."""
        gains: dict[Position, float] = {}
        for action in np.unique(self._actions).tolist():
            shift_gain = self._find_best_shift(action)[0]
            for origin in np.ndindex(self._shape[0], self._shape[1]):
                # A view is symmetric about the agent's heading, so the agent is on a center line.
                if origin[0] == self._shape[0] // 2 or origin[1] == self._shape[1] // 2:
                    gain = self._find_best_turn(action, (origin[0], origin[1]))[0] - shift_gain
                    if gain > self._config.min_motion_evidence:
                        key = origin[0], origin[1]
                        gains[key] = gains.get(key, 0.0) + gain
        return max(gains, key=gains.__getitem__, default=None)

    def find_motion(self, action: int, origin: Position | None) -> Motion:
        gain, motion = self._find_best_shift(action)
        if origin is not None:
            gain, motion = max((gain, motion), self._find_best_turn(action, origin))
        # In a uniform view, a pickup looks like a step onto the object. Other views refute that.
        scores = self._score_motion(action, motion, origin or (0, 0)).clip(0)
        losses = (self._score_motion(action, IDENTITY) - scores).clip(0)
        gain -= self._config.refutation_weight * losses.sum()
        return motion if gain > self._config.min_motion_evidence else IDENTITY

    def find_occlusion_code(self, origin: Position) -> int:
        """The most frequent code that never occurs at or beside the agent's cell."""
        rows, columns = np.indices(self._shape)
        is_near = abs(rows - origin[0]) + abs(columns - origin[1]) <= 1
        is_candidate = ~np.isin(self._codes, [OUTSIDE, *np.unique(self._all_views[:, is_near])])
        counts = self._code_counts * is_candidate
        is_frequent = counts.max() >= self._config.min_occluded_share * self._all_views.size
        return int(self._codes[counts.argmax()]) if is_frequent else UNKNOWN

    def find_fixed_cell(self, motions: tuple[Motion, ...]) -> Position | None:
        """The cell that does not shift with the rest of the view, because it shows the agent."""
        mismatch_counts = np.zeros(self._views.shape[1], np.int64)
        step_count = 0
        for action, motion in enumerate(motions):
            if motion.is_shift:
                before, after, differs = self._compare_views(action, motion, (0, 0), wraps=False)
                mismatch_counts[before] += differs.sum(axis=0)
                mismatch_counts[after] += differs.sum(axis=0)
                step_count += len(differs)
        row, column = divmod(int(mismatch_counts.argmax()), self._shape[1])
        # The agent's cell mismatches twice in a step: in the previous view and in the next.
        is_fixed = mismatch_counts.max() >= 2 * self._config.min_explained_share * step_count
        return (row, column) if is_fixed else None

    def is_toroidal(self, motions: tuple[Motion, ...]) -> bool:
        """Whether the cells that leave the view on one side enter it on the other."""
        is_consistent = []
        for action, motion in enumerate(motions):
            if motion.is_shift:
                plain = self._score_motion(action, motion)
                differs, wrapped_differs = (
                    self._compare_views(action, motion, (0, 0), wraps)[2].sum(axis=1)
                    for wraps in (False, True)
                )
                is_consistent.append((wrapped_differs == differs)[plain > 0])
        matches = np.concatenate(is_consistent)
        return self.occluded == UNKNOWN and bool(matches.mean() >= self._config.min_wrapped_share)

    def validate_geometry(self, geometry: Geometry) -> Geometry | None:
        """`geometry` with its floor code, if it explains enough of the steps."""
        entered, explained_count = [], 0
        for view, action, next_view in zip(
            self._views, self._actions, self._next_views, strict=True
        ):
            motion = geometry.infer_motion(view, action, next_view, UNKNOWN)
            explained_count += geometry.count_mismatches(view, next_view, motion) <= (
                self._config.max_local_changes
            )
            index = align_views(self._shape, geometry.origin, motion, False)[geometry.origin_index]
            if motion.is_shift and index >= 0:
                entered.append(int(view[index]))
        if not entered or explained_count < self._config.min_explained_share * len(self._views):
            return None
        return replace(geometry, floor=int(max(set(entered), key=entered.count)))

    def _find_best_shift(self, action: int) -> tuple[float, Motion]:
        diagonals = itertools.product((-1, 1), repeat=2)
        shifts = [Motion(0, *shift) for shift in (*DIRECTIONS, *diagonals)]
        return self._find_best_motion(action, shifts, (0, 0))

    def _find_best_turn(self, action: int, origin: Position) -> tuple[float, Motion]:
        return self._find_best_motion(action, [Motion(turns) for turns in (1, 2, 3)], origin)

    def _find_best_motion(
        self, action: int, motions: list[Motion], origin: Position
    ) -> tuple[float, Motion]:
        """The motion that gains most over the identity and over chance, with the gain in nats."""
        baseline = np.maximum(self._score_motion(action, IDENTITY), 0)
        scores = (self._score_motion(action, motion, origin) - baseline for motion in motions)
        gains = [float(np.maximum(score, 0).sum()) for score in scores]
        return max(gains), motions[int(np.argmax(gains))]

    def _score_motion(
        self, action: int, motion: Motion, origin: Position = (0, 0), wraps: bool = False
    ) -> NDArray[np.float64]:
        """For each step of `action`, the log-likelihood ratio of `motion` against chance."""
        before, after, differs = self._compare_views(action, motion, origin, wraps)
        steps = self._actions == action
        old, new = self._views[steps][:, before], self._next_views[steps][:, after]
        matches = (old == new) & (new != self.occluded)
        evidence = (self._surprisals[steps][:, after] * matches).sum(axis=1)
        # The agent's marker, or the cell that it acts on, accounts for two mismatches.
        mismatch_counts = differs.sum(axis=1)
        excused = np.minimum(mismatch_counts, 2)
        penalty = -math.log(self._config.mismatch_probability)
        return np.asarray(evidence - excused - penalty * (mismatch_counts - excused))

    def _compare_views(
        self, action: int, motion: Motion, origin: Position, wraps: bool
    ) -> tuple[IntArray, IntArray, NDArray[np.bool_]]:
        before = align_views(self._shape, origin, motion, wraps)
        after = np.flatnonzero(before >= 0)
        steps = self._actions == action
        old, new = self._views[steps][:, before[after]], self._next_views[steps][:, after]
        return before[after], after, (old != new) & (old != self.occluded) & (new != self.occluded)
