"""The rule learner, on tables whose rules are known."""

import itertools

import numpy as np

from larl.world_models.rules import Leaf, find_leaf, group_rows, learn_rules, list_tested_features


def predict_outputs(tree, features):
    return find_leaf(tree, features).effects[0].compute_outputs(features)


def test_a_copy_generalizes_to_unseen_values():
    features = np.array(list(itertools.product(range(2), range(4), range(4))))
    outputs = np.where(features[:, :1] == 1, features[:, 2:], features[:, 1:2])
    tree = learn_rules(features, outputs, sources=[(1, 2)])
    assert list_tested_features(tree) == [0]
    assert predict_outputs(tree, [1, 17, 23]) == (23,)
    assert predict_outputs(tree, [0, 17, 23]) == (17,)


def test_one_deterministic_exception_is_kept():
    features = np.array(list(itertools.product(range(4), repeat=3)))
    outputs = (features == (1, 2, 3)).all(axis=1, keepdims=True).astype(np.int64)
    tree = learn_rules(features, outputs, counts=np.where(outputs[:, 0], 1, 500))
    assert [predict_outputs(tree, row) for row in features.tolist()] == list(map(tuple, outputs))


def test_noise_becomes_a_probability_and_not_a_rule():
    rng = np.random.default_rng(0)
    features = rng.integers(4, size=(3_000, 4))
    outputs = ((features[:, :1] == 2) & (rng.random((3_000, 1)) < 0.8)).astype(np.int64)
    tree = learn_rules(features, outputs)
    assert list_tested_features(tree) == [0]
    assert abs(find_leaf(tree, [2, 0, 0, 0]).probabilities[0] - 0.8) < 0.05
    assert isinstance(learn_rules(features, rng.integers(2, size=(3_000, 1))), Leaf)


def test_group_rows_agrees_with_numpy():
    rows = np.random.default_rng(0).integers(-2, 2, size=(200, 3))
    expected, inverse = np.unique(rows, axis=0, return_inverse=True)
    assert np.array_equal(group_rows(rows)[0], expected)
    assert np.array_equal(group_rows(rows)[1], inverse)
