"""Reachability and partition refinement over arbitrary hashable states."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence


def find_reachable[State: Hashable](
    initial: State, successors: Mapping[State, Sequence[State]]
) -> set[State]:
    """Return the states that are reachable from `initial`."""
    seen, stack = {initial}, [initial]
    while stack:
        unseen = set(successors.get(stack.pop(), ())) - seen
        seen |= unseen
        stack += unseen
    return seen


def find_representatives[State: Hashable](
    successors: Mapping[State, Sequence[State]],
    get_signature: Callable[[State, Mapping[State, int]], Hashable],
) -> dict[State, State]:
    """Map each state to the first one equivalent to it.

    `get_signature` describes a state by its outputs and its successors' blocks. As in Hopcroft's
    algorithm, the largest part of a split block keeps its number, and only states that lead into
    the other parts are reexamined; a chain of n states then takes n steps, not n * n.
    """
    predecessors = defaultdict(list)
    for state, targets in successors.items():
        for target in targets:
            predecessors[target].append(state)
    block = dict.fromkeys(successors, 0)
    members = [dict.fromkeys(successors)]
    dirty = dict.fromkeys(successors)
    while dirty:
        splits: defaultdict[int, dict[Hashable, dict[State, None]]] = defaultdict(dict)
        for state in dirty:
            del members[block[state]][state]
            splits[block[state]].setdefault(get_signature(state, block), {})[state] = None
        dirty = {}
        for number, groups in splits.items():
            *smaller, members[number] = sorted([members[number], *groups.values()], key=len)
            for part in filter(None, smaller):
                block.update(dict.fromkeys(part, len(members)))
                members.append(part)
                dirty.update({before: None for state in part for before in predecessors[state]})
    first: dict[int, State] = {}
    return {state: first.setdefault(block[state], state) for state in successors}
