"""How well a model predicts transitions that it was not fitted to."""

from typing import NamedTuple

import numpy as np

from larl.world_models.neural.config import ValidationConfig
from larl.world_models.neural.model import NeuralModel
from larl.world_models.neural.transitions import TERMINATION, Transitions


class HeldOutErrors(NamedTuple):
    state_error: float = 0.0
    """The mean error of one step, as a fraction of the mean change in one step."""
    label_errors: float = 0.0
    """Propositions that occur or are predicted within a few open-loop steps, but not both."""
    label_count: float = 0.0
    """Those that occur, plus those that are predicted. The ratio of the two is 1 - F1."""


def measure_errors(model: NeuralModel, data: Transitions, first_step: int) -> HeldOutErrors:
    """On the steps from `first_step` on. The masks of `data` must extend the model's."""
    stride, starts = model.config.stride, data.list_path_starts(model.config.stride)
    starts = starts[starts >= first_step]
    # A path that ends with its episode is kept, since a label may be what ended it.
    is_last = np.append(data.starts_episode, True)[starts + stride]
    if not len(starts := starts[is_last | (starts % stride == 0)]):
        return HeldOutErrors()
    steps, states = starts + np.arange(stride)[:, None], data.states[starts]
    previous = data.previous_states[starts]
    rollouts = model.remove_margins().simulate_paths(previous, states, data.actions[steps], 1)
    predicted, observed = (
        np.bitwise_or.reduce(masks) & ((2 << len(model.names)) - 1 - TERMINATION)
        for masks in (rollouts.masks[..., 0], data.masks[steps])
    )
    error, change = (
        np.abs((each - data.next_states[starts]) / model.statistics.scale).sum()
        for each in (rollouts.states[0], states)
    )
    counts = np.bitwise_count([predicted ^ observed, predicted, observed]).sum(axis=1).tolist()
    return HeldOutErrors(float(error / (change or 1)), counts[0], counts[1] + counts[2])


def describe_contradiction(
    model: NeuralModel, data: Transitions, first_step: int, config: ValidationConfig
) -> str | None:
    """How the steps from `first_step` on differ from the earlier ones, which `model` has fitted."""
    new = measure_errors(model, data, first_step)
    old = measure_errors(model, data.truncate(first_step), first_step - config.reference_steps)
    if new.state_error > config.error_ratio * old.state_error + config.state_margin:
        return f"its error is {new.state_error:.0%} of a step's change, not {old.state_error:.0%}"
    old_rate = old.label_errors / max(1, old.label_count)
    excess = new.label_errors - (old_rate + config.label_margin) * new.label_count
    if excess > config.min_label_errors:
        return f"{new.label_errors:.0f} of {new.label_count:.0f} labels were mispredicted"
    return None
