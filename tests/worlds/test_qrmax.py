import numpy as np
import pytest

from larl.worlds import find_task


def compute_success_and_length(task, gamma):
    """Of the optimal policy: the success probability, and the mean length of a success."""
    model = task.model()
    table, probabilities = task.truth.table(model.alphabet), model.probabilities
    rewards, continues = table.reward[:, model.symbols], ~table.ends[:, model.symbols]
    successors = np.where(continues, table.next[:, model.symbols], 0), model.targets
    values, success, length = np.zeros((3, len(task.truth), model.states))
    for _ in range(400):
        q_values = (probabilities * (rewards + gamma * continues * values[successors])).sum(axis=3)
        values = q_values.max(axis=2)
    weights = (np.arange(model.actions) == q_values.argmax(axis=2)[..., None])[..., None]
    weights = weights * probabilities
    for _ in range(400):
        success = (weights * (rewards + continues * success[successors])).sum(axis=(2, 3))
        length = success + (weights * continues * length[successors]).sum(axis=(2, 3))
    start = 0, model.starts[0]
    return success[start], length[start] / success[start]


@pytest.mark.parametrize(
    ("name", "published_success", "published_length"),
    [("qrmax-map1-exp1", 0.6676, 21.08), ("qrmax-map1-exp5", 0.1547, 77.86)],
)
def test_the_optimum_matches_the_published_sample(name, published_success, published_length):
    success, length = compute_success_and_length(find_task(name), gamma=0.9)
    assert success == pytest.approx(published_success, abs=0.002)
    assert length == pytest.approx(published_length, abs=0.2)


def test_the_optimal_length_on_map0_is_as_documented():
    result = compute_success_and_length(find_task("qrmax-map0-exp0"), gamma=0.9)
    assert result == pytest.approx((1, 56.1), abs=0.05)


def test_a_blocked_move_never_slips():
    model = find_task("qrmax-map0-exp0").model()
    up, down = model.targets[0, 0].tolist(), model.targets[0, 2].tolist()
    assert dict(zip(up, model.probabilities[0, 0].tolist(), strict=True)) == {
        10: 0.8,
        1: 0.1,
        0: 0.1,
    }
    assert down == [0, 0, 0]
