"""Whether a policy can be expected to work in episodes that training did not see."""

from larl.world_models.held_out import HeldOutConfig, Indices, measure_unseen_share


def get_world_model_kind(learner: object) -> str:
    """That of an agent or a policy."""
    return getattr(learner, "world_model_kind", "tabular")


def get_held_out_error(learner: object) -> float | None:
    """The held-out error rate of an agent's or a policy's world model, unless that is a table."""
    return getattr(learner, "held_out_error", None)


def describe_generalization_failure(
    held_out_error: float | None, states: Indices, bounds: Indices
) -> str | None:
    """The cause and the remedy, or None. Without `held_out_error`, the learner is tabular."""
    config = HeldOutConfig()
    if held_out_error is not None:
        if held_out_error <= config.max_error_rate:
            return None
        return (
            f"The policy does not generalise: its world model mispredicts "
            f"{held_out_error:.0%} of held-out steps, as when features change by themselves. "
            'Use method="deep".'
        )
    share = measure_unseen_share(states, bounds, config)
    if share <= config.max_error_rate:
        return None
    return (
        f"The policy does not generalise: {share:.0%} of the latest episodes' observations were "
        "in no earlier episode, and a table knows only those that it has seen. Train longer if "
        "the world is fixed; otherwise observe a grid of integer cells or only the features that "
        'matter, or use method="deep".'
    )
