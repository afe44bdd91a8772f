"""Red-blue merging on a prefix tree, with every change undone through a trail.

Each step of the sample is a record of `WIDTH` numbers, and is named by its position. A record is
both an edge and the node that the edge first led to. Red nodes are the states of the machine; an
edge from one of them to a node that is neither red nor a leaf is blue.

Numba's cache does not detect edits in other files, so the exact search and the beam search, which
share `_fold_subtree`, are both here.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.inference.config import BeamParameters

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int32]
# Unsigned, which spares every access the test for a negative index.
type Positions = NDArray[np.uint32]
type Index = int | np.int64

FIRST, SIBLING, SYMBOL, TARGET, LOW, HIGH, ENDS, STATE, WIDTH = range(9)
# The further columns of a tree with an `EvidenceModel`. The counts are of the steps at or after
# which the episode has a nondefault output. GUIDE is 1 plus the node's state in an earlier machine,
# or `NONE`.
OUTPUT_CLASS, EDGE_COUNT, NODE_COUNT, GUIDE, EVIDENCE_WIDTH = range(WIDTH, WIDTH + 5)
# The root is at position 0 and is no edge, so 0 can end a list of edges.
NONE = 0
# The states that are red when a beam search begins.
ROOT, SINK = range(2)
_CONFLICT = -1

# The counters of a search, the columns of its frames, and why it stopped.
TRAIL, REDS, DEPTH, WORK = range(4)
_EDGE, _MARK, _REDS, SCORES = range(4)
# The columns of `Beam.nodes`. `Beam.path` has the columns of a frame, with a slot for the edge.
PARENT, BLUE, CHOICE = range(3)
_SLOT = _EDGE
FOUND, EXHAUSTED, PAUSED, TRAIL_FULL = range(4)

# STATE is RED plus a red node's number, or else the set of states that the node is known not to
# merge with. Such knowledge stays true as more is merged.
_CACHED_STATES = 31
RED = 1 << _CACHED_STATES


class Tree(NamedTuple):
    records: Positions
    trail: Positions
    queue: Positions
    reds: Positions
    counters: NDArray[np.int64]


class EvidenceModel(NamedTuple):
    """The terms of a merge's log Bayes factor, which a fold stores in `evidence[0]`.

    A matched output adds its self-information. The symbols that leave a node have a
    Dirichlet-multinomial likelihood, whose log rising factorials are tabulated by count.
    """

    information: Floats
    edge_terms: Floats
    node_terms: Floats
    evidence: Floats


class Beam(NamedTuple):
    """`nodes[level, slot]` is one decision; `path` holds those that are applied to the tree."""

    nodes: NDArray[np.int64]
    path: NDArray[np.int64]


@njit(cache=True, inline="always")
def _is_trail_full(tree: Tree) -> bool:
    return bool(tree.counters[TRAIL] + len(tree.records) + WIDTH > len(tree.trail))


@njit(cache=True, inline="always")
def _compute_gain(terms: Floats, first: Index, second: Index) -> float:
    return float(terms[first + second] - terms[first] - terms[second])


@njit(cache=True, inline="always")
def _write_record(
    records: Positions, trail: Positions, top: int, position: Index, value: Index
) -> int:
    trail[top], trail[top + 1] = position, records[position]
    records[position] = value
    return top + 2


@njit(cache=True)
def _set_record(tree: Tree, position: Index, value: Index) -> None:
    tree.counters[TRAIL] = _write_record(
        tree.records, tree.trail, tree.counters[TRAIL], position, value
    )


@njit(cache=True)
def _undo_writes(tree: Tree, mark: Index) -> None:
    for entry in range(tree.counters[TRAIL] - 2, mark - 2, -2):
        tree.records[tree.trail[entry]] = tree.trail[entry + 1]
    tree.counters[TRAIL] = mark


@njit(cache=True)
def _fold_subtree(tree: Tree, kept: Index, folded: Index, model: EvidenceModel | None) -> int:
    """Merge one subtree into another. Returns the count of matched leaves, or `_CONFLICT`."""
    records, trail, queue = tree.records, tree.trail, tree.queue
    top, head, tail, leaves, skipped = tree.counters[TRAIL], 0, 2, 0, 0
    queue[0], queue[1], evidence = kept, records[folded + FIRST], 0.0
    while head < tail and leaves != _CONFLICT:
        node, edge = queue[head], queue[head + 1]
        head, node_count = head + 2, 0
        while edge != NONE:
            following, match = records[edge + SIBLING], records[node + FIRST]
            while match != NONE and records[match + SYMBOL] != records[edge + SYMBOL]:
                match = records[match + SIBLING]
                skipped += 1
            if model is not None:
                node_count += records[edge + EDGE_COUNT]
            if match == NONE:
                top = _write_record(records, trail, top, edge + SIBLING, records[node + FIRST])
                top = _write_record(records, trail, top, node + FIRST, edge)
            else:
                old = records[match + LOW], records[match + HIGH], records[match + ENDS]
                low, high = max(old[0], records[edge + LOW]), min(old[1], records[edge + HIGH])
                ends = old[2] & records[edge + ENDS]
                if low > high or not ends:
                    leaves = _CONFLICT
                    break
                if (low, high, ends) != old:
                    top = _write_record(records, trail, top, match + LOW, low)
                    top = _write_record(records, trail, top, match + HIGH, high)
                    top = _write_record(records, trail, top, match + ENDS, ends)
                if model is not None:
                    count, added = records[match + EDGE_COUNT], records[edge + EDGE_COUNT]
                    evidence += model.information[records[edge + OUTPUT_CLASS]]
                    evidence += _compute_gain(model.edge_terms, count, added)
                    if added:
                        top = _write_record(records, trail, top, match + EDGE_COUNT, count + added)
                queue[tail], queue[tail + 1] = records[match + TARGET], records[edge + FIRST]
                tail += 2 * (records[edge + FIRST] != NONE)
                leaves += records[edge + FIRST] == NONE
            edge = following
        if model is not None:
            count = records[node + NODE_COUNT]
            evidence -= _compute_gain(model.node_terms, count, node_count)
            top = _write_record(records, trail, top, node + NODE_COUNT, count + node_count)
    tree.counters[TRAIL] = top
    tree.counters[WORK] += 8 + 2 * tail + skipped
    if model is not None:
        model.evidence[0] = evidence
    return leaves


@njit(cache=True)
def _merge_edge(tree: Tree, edge: Index, state: Index, model: EvidenceModel | None) -> int:
    node, red = np.int64(tree.records[edge + TARGET]), np.int64(tree.reds[state])
    _set_record(tree, edge + TARGET, red)
    return _fold_subtree(tree, red, node, model)


@njit(cache=True)
def _promote_edge(tree: Tree, edge: Index) -> None:
    node, state = tree.records[edge + TARGET], tree.counters[REDS]
    _set_record(tree, node + STATE, RED + state)
    tree.reds[state], tree.counters[REDS] = node, state + 1


@njit(cache=True, inline="always")
def _is_blue(records: Positions, edge: Index) -> bool:
    node = records[edge + TARGET]
    return bool(records[node + STATE] < RED and records[node + FIRST] != NONE)


@njit(cache=True)
def build_tree(tree: Tree, paths: Positions, model: EvidenceModel | None) -> None:
    """Fold each episode's path into the root, which makes the prefix tree."""
    for path in paths:
        _fold_subtree(tree, np.int64(0), np.int64(path), model)
        tree.counters[TRAIL] = 0


@njit(cache=True)
def _score_merges(tree: Tree, edge: Index, scores: Ints, max_legal: int) -> int:
    """Score the merge with each red node, and count the legal ones up to `max_legal` + 1."""
    node, legal = tree.records[edge + TARGET], 0
    known = banned = np.int64(tree.records[node + STATE])
    for state in range(tree.counters[REDS]):
        bit = 1 << state if state < _CACHED_STATES else 0
        scores[state] = _CONFLICT
        if not banned & bit and legal <= max_legal:
            mark = tree.counters[TRAIL]
            scores[state] = _merge_edge(tree, edge, state, None)
            _undo_writes(tree, mark)
            legal += scores[state] >= 0
            banned |= bit if scores[state] < 0 else 0
    if banned != known:
        _set_record(tree, node + STATE, banned)
    return legal


@njit(cache=True)
def _open_frame(tree: Tree, frame: Ints, scores: Ints, limit: int) -> bool:
    """Branch on the blue edge with the fewest merges, then the most evidence. False if none."""
    records, count = tree.records, tree.counters[REDS]
    min_legal, max_evidence, forced = count + 1, 0, int(count == limit)
    for state in range(count):
        edge = np.int64(records[tree.reds[state] + FIRST])
        while edge != NONE and min_legal > forced:
            if _is_blue(records, edge):
                legal, evidence = _score_merges(tree, edge, scores, min_legal), 0
                for red in range(count):
                    evidence = max(evidence, scores[red])
                if legal < min_legal or (legal == min_legal and evidence > max_evidence):
                    min_legal, max_evidence, frame[_EDGE] = legal, evidence, edge
                    for red in range(count):
                        frame[SCORES + red] = scores[red]
            edge = np.int64(records[edge + SIBLING])
    frame[_MARK], frame[_REDS], frame[SCORES + count] = tree.counters[TRAIL], count, 0
    return bool(min_legal <= count)


@njit(cache=True)
def _take_next_choice(tree: Tree, frame: Ints, limit: int) -> bool:
    """Go back to the frame and make its best untried merge, or last of all a new state."""
    _undo_writes(tree, np.int64(frame[_MARK]))
    count = tree.counters[REDS] = frame[_REDS]
    choice, best = _CONFLICT, _CONFLICT
    for state in range(min(count + 1, limit) if count <= limit else 0):
        if frame[SCORES + state] > best:
            choice, best = state, frame[SCORES + state]
    if choice == _CONFLICT:
        return False
    frame[SCORES + choice] = _CONFLICT
    if choice == count:
        _promote_edge(tree, np.int64(frame[_EDGE]))
    else:
        _merge_edge(tree, np.int64(frame[_EDGE]), np.int64(choice), None)
    return True


@njit(cache=True)
def search_exactly(tree: Tree, frames: Ints, limit: int, work: int) -> int:
    """Resumable depth-first search for a machine of at most `limit` states."""
    counters = tree.counters
    while counters[WORK] < work:
        if _is_trail_full(tree):
            return TRAIL_FULL
        if counters[REDS] <= limit:
            if not _open_frame(tree, frames[counters[DEPTH]], frames[-1], limit):
                return FOUND
            counters[DEPTH] += 1
        while not _take_next_choice(tree, frames[counters[DEPTH] - 1], limit):
            counters[DEPTH] -= 1
            if counters[DEPTH] == 0:
                return EXHAUSTED
    return PAUSED


@njit(cache=True)
def _restore_hypothesis(
    tree: Tree, model: EvidenceModel, beam: Beam, level: int, slot: int
) -> bool:
    """Undo to the common ancestor of the tree and `slot`, then redo. False if the trail is full."""
    nodes, path, counters = beam.nodes, beam.path, tree.counters
    depth = level
    while depth > counters[DEPTH] or path[depth, _SLOT] != slot:
        path[depth, _SLOT], slot = slot, nodes[depth, slot, PARENT]
        depth -= 1
    _undo_writes(tree, np.int64(path[depth, _MARK]))
    counters[REDS], counters[DEPTH] = path[depth, _REDS], depth
    for step in range(depth + 1, level + 2):
        if _is_trail_full(tree):
            return False
        if step <= level:
            edge, choice = (
                nodes[step, path[step, _SLOT], BLUE],
                nodes[step, path[step, _SLOT], CHOICE],
            )
            if edge != NONE and choice == counters[REDS]:
                _promote_edge(tree, edge)
            elif edge != NONE:
                _merge_edge(tree, edge, choice, model)
            path[step, _MARK], path[step, _REDS] = counters[TRAIL], counters[REDS]
            counters[DEPTH] = step
    return True


@njit(cache=True)
def _select_blue(tree: Tree, priority_limit: int) -> tuple[int, int, int]:
    """The blue edge with the highest priority below the limit, its source state and its priority.

    Edges are ordered by count, then by source state. The edge is `NONE` if there is none.
    """
    records, best_edge, best_source, max_priority, rank = tree.records, NONE, 0, -1, 1 << 32
    for state in range(tree.counters[REDS]):
        edge = int(records[tree.reds[state] + FIRST])
        while edge != NONE:
            rank -= 1
            priority = (int(records[edge + NODE_COUNT]) << 32) + rank
            if max_priority < priority < priority_limit and _is_blue(records, edge):
                best_edge, best_source, max_priority = edge, state, priority
            edge = int(records[edge + SIBLING])
    tree.counters[WORK] += 2 * ((1 << 32) - rank)
    return best_edge, best_source, max_priority


@njit(cache=True)
def _compute_log_prior(
    tree: Tree, blue: int, source: int, parameters: BeamParameters, scores: Floats
) -> None:
    """A Polya urn over the targets chosen so far, with self-loops as one more category.

    The choice that agrees with the guide gets a bonus, which is small if few episodes support it.
    """
    records, red_count, merge_count, total = tree.records, tree.counters[REDS], 0, 0.0
    for state in range(red_count):
        scores[state] = parameters.target_pseudocount
    for state in range(red_count):
        edge = int(records[tree.reds[state] + FIRST]) * (state != SINK)
        while edge != NONE:
            node = records[edge + TARGET]
            if node != edge:
                target = int(records[node + STATE]) - RED
                is_same_symbol = records[edge + SYMBOL] == records[blue + SYMBOL]
                scores[source if target == state else target] += 0.5 + is_same_symbol
                merge_count += 1
            edge = int(records[edge + SIBLING])
    for state in range(red_count):
        total += scores[state]
    promotion = red_count / (red_count + merge_count + 1)
    for state in range(red_count):
        scores[state] = math.log((1 - promotion) * scores[state] / total)
    scores[red_count] = math.log(promotion)
    if records[blue + GUIDE] != NONE:
        choice = 0
        while choice < red_count and records[tree.reds[choice] + GUIDE] != records[blue + GUIDE]:
            choice += 1
        scores[choice] += min(parameters.max_guide_bonus, records[blue + NODE_COUNT] / 2)


@njit(cache=True)
def _score_choices(
    tree: Tree,
    model: EvidenceModel,
    blue: int,
    source: int,
    parameters: BeamParameters,
    scores: Floats,
) -> float:
    """Score each merge and the promotion. Returns the log odds of the best over the next best.

    `state_cost` favors merges that have little evidence, so it is no part of those odds.
    """
    mark, red_count = tree.counters[TRAIL], tree.counters[REDS]
    _compute_log_prior(tree, blue, source, parameters, scores)
    best, second, promotion = -math.inf, -math.inf, scores[red_count]
    for state in range(red_count):
        is_legal = _merge_edge(tree, blue, state, model) != _CONFLICT
        scores[state] += model.evidence[0] if is_legal else -math.inf
        _undo_writes(tree, mark)
        best, second = max(best, scores[state]), max(second, min(best, scores[state]))
    scores[red_count] -= parameters.state_cost
    return float(promotion - best if scores[red_count] > best else best - max(second, promotion))


@njit(cache=True)
def expand_beam(
    tree: Tree,
    model: EvidenceModel,
    beam: Beam,
    level: int,
    lookahead: int,
    parameters: BeamParameters,
    blues: NDArray[np.int64],
    counts: NDArray[np.int64],
    scores: Floats,
) -> bool:
    """Select each hypothesis's next blue edge, and score its merges and its promotion.

    A score is the log prior plus the evidence. Up to `lookahead` edges are scored, until one has
    log odds of `min_log_odds`. The last row of `scores` is scratch space. Returns False if the
    trail is full.
    """
    for slot in range(len(blues)):
        if not _restore_hypothesis(tree, model, beam, level, slot):
            return False
        blues[slot], counts[slot], scores[slot, 0] = NONE, 0, 0.0
        priority, max_log_odds = 1 << 62, -math.inf
        for _ in range(lookahead):
            edge, source, priority = _select_blue(tree, priority)
            if edge == NONE:
                break
            counts[slot] = max(counts[slot], priority >> 32)
            log_odds = _score_choices(tree, model, edge, source, parameters, scores[-1])
            if log_odds > max_log_odds:
                blues[slot], max_log_odds = edge, log_odds
                for choice in range(tree.counters[REDS] + 1):
                    scores[slot, choice] = scores[-1, choice]
            if log_odds >= parameters.min_log_odds or not counts[slot]:
                break
    return True
