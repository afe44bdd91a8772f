"""Converts a run's dataset into the world model's training data."""

from collections.abc import Sequence

import numpy as np

from larl.agents.deep.encoding import ActionCodec, Vector
from larl.automata import RewardMachine, Sample, compute_machine_states
from larl.data.dataset import TransitionDataset
from larl.world_models.neural.transitions import TERMINATION, Transitions


def extend_names(names: Sequence[str], dataset: TransitionDataset) -> list[str]:
    """`names`, followed by the dataset's other propositions in order of occurrence."""
    return list(dict.fromkeys([*names, *(x for label in dataset.alphabet for x in sorted(label))]))


def extract_transitions(
    dataset: TransitionDataset,
    states: Vector,
    actions: Vector,
    names: Sequence[str],
    machine: RewardMachine,
) -> Transitions:
    """`states` and `actions` hold the vector of each index. `machine`'s outputs are subtracted."""
    symbols, rewards = dataset.symbol.array, dataset.reward.array
    terminated = dataset.terminated.array == 1
    bounds = np.union1d(dataset.bounds.array, [dataset.steps])
    table = machine.table(dataset.alphabet)
    sample = Sample(dataset.alphabet, symbols, rewards, dataset.terminated.array, bounds)
    cells = compute_machine_states(table.next, sample), symbols
    # The hypothesis may be wrong, so any new label can be what terminated an episode.
    enters_label = (symbols != 0) & (symbols != np.roll(symbols, 1))
    enters_label[bounds[:-1]] = symbols[bounds[:-1]] != 0
    hides_termination = table.ends[cells] | (terminated & enters_label)
    masks = np.array([sum(2 << names.index(name) for name in x) for x in dataset.alphabet])
    masks = masks[symbols] | TERMINATION * (terminated & ~hides_termination)
    steps = np.delete(np.arange(dataset.steps), dataset.reset_steps.array)
    episodes = np.searchsorted(bounds, steps, side="right")
    return Transitions(
        states=states[dataset.state.array[steps]],
        actions=actions[dataset.action.array[steps]],
        next_states=states[dataset.next_state.array[steps]],
        masks=masks[steps],
        rewards=(rewards - table.reward[cells])[steps],
        starts_episode=np.diff(episodes, prepend=0) > 0,
        hides_termination=hides_termination[steps],
    )


def read_action_vectors(dataset: TransitionDataset, codec: ActionCodec) -> Vector:
    if codec.discrete_actions:
        return np.eye(len(codec.discrete_actions), dtype=np.float32)
    actions = map(dataset.get_action, range(len(dataset.action_vectors)))
    return codec.encode_actions(np.array(list(map(np.ravel, actions)), np.float32))
