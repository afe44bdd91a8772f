"""Label expressions: their semantics, their limits, and their use in runs and task files."""

import json
import pickle
from collections import defaultdict

import numpy as np
import pytest
from support.label_tasks import hide_labels, list_true_expressions
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.worlds.exact import ExactEvaluator

OBSERVATION = {
    "position": np.array([3, 4], np.uint8),
    "image": np.arange(12, dtype=np.uint8).reshape(2, 2, 3),
    "mission": "get the key",
}
LAKE_TASK = """\
env = "FrozenLake-v1"
advice = ["goal"]

[env_options]
is_slippery = false

[labels]
goal = "next_obs == 15"
hole = "next_obs in (5, 7, 11, 12)"
"""


def evaluate_text(text, info=None):
    return "p" in larl.LabelExpressions({"p": text})(OBSERVATION, 2, OBSERVATION, info or {"n": 1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("action == 2 and info['n'] > 0", True),
        ("obs['position'][0] - obs['position'][1] == -1", True),
        ("next_obs['position'] == (3, 4) and True", True),
        ("next_obs['position'] != [3, 4]", False),
        ("next_obs['position'] in [(3, 9), (9, 4)]", False),
        ("next_obs['position'] in [(0, 0), (3, 4)]", True),
        ("np.linalg.norm(next_obs['position'] - (0, 0)) == 5", True),
        ("(next_obs['image'][:, :, 0] == 9).any()", True),
        ("any(all(next_obs['image'] == [3, 4, 6], axis=-1))", False),
        ("any(next_obs['image'][i][1][2] == 11 for i in range(2))", True),
        ("min(abs(-2), 3) ** 2 == 4", True),
        ("'key' in next_obs['mission'] and info.get('absent') is None", True),
        ("info.get('absent')", False),
        ("1 < action\n < 2", False),
    ],
)
def test_an_expression_has_the_value_that_python_syntax_suggests(text, expected):
    assert evaluate_text(text) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "not among the functions"),
        ("info.clear()", "not among the functions"),
        ("obs.__class__", "Attribute is not supported"),
        ("(x := 1)", "NamedExpr is not supported"),
        ("reward > 0", "reward is not among the variables"),
        ("x = 1", "not a Python expression"),
        (" ", "empty"),
        ("-" * 500 + "1", "nested"),
        ("1 + " * 1_000 + "1", "2,000 characters"),
        ("next_obs['position'] > 3", "any"),
        ("info['absent']", "KeyError"),
        ("'a' * 10**9", "expected numbers"),
        ("len(range(1000000000))", "limit"),
        ("any(i < j for i in range(90) for j in range(90))", "operations"),
        ("any([x * x * x for x in [x * x * x for x in [999999999]]])", "128 bits"),
    ],
)
def test_an_invalid_or_excessive_expression_is_an_error_that_names_the_cause(text, message):
    with pytest.raises(larl.LarlError, match=message):
        evaluate_text(text)


def test_broadcasting_cannot_exceed_the_size_limit():
    info = {"column": np.zeros((3_000, 1)), "row": np.zeros(3_000)}
    with pytest.raises(larl.LarlError, match="5,000,000 elements"):
        evaluate_text("any(info['column'] + info['row'])", info)


def test_indexing_does_not_insert_into_a_defaultdict():
    counts = defaultdict(int)
    with pytest.raises(larl.LarlError, match="KeyError"):
        evaluate_text("info['counts']['a'] == 0", {"counts": counts})
    assert not counts


def test_expressions_can_be_pickled():
    labels = pickle.loads(pickle.dumps(larl.LabelExpressions({"p": "obs == 1"})))
    assert (labels(1, 0, 0, {}), labels(0, 0, 0, {})) == ({"p"}, set())


def test_given_expressions_are_saved_and_used_in_evaluation(tmp_path):
    office = larl.find_task("office-coffee")
    task, expressions = hide_labels(office), list_true_expressions(office)
    larl.train(task, expressions, advice="right", steps=1_000, out=tmp_path)
    run = larl.load(tmp_path)
    assert run.labels.expressions == run.summary()["labels"] == expressions
    assert ExactEvaluator(office, 0.99).share(run.policy) >= 0.95
    for policy in (run.policy, larl.load(tmp_path / "policy.npz")):
        assert larl.evaluate(policy, task, episodes=2).mean_return == 1
    assert larl.evaluate(run.policy, task, {"coffee": "False"}, episodes=1).mean_return == 0
    with pytest.raises(larl.LarlError, match="label_expressions"):
        larl.train(
            task, {**expressions, "mail": "False"}, advice="right", out=tmp_path, resume=True
        )


def test_a_task_file_labels_a_stock_environment_without_python(tmp_path):
    file, out = tmp_path / "lake.toml", str(tmp_path / "run")
    file.write_text(LAKE_TASK)
    runner = CliRunner()
    assert (
        runner.invoke(build_app(), ["train", str(file), "--steps=300", f"--out={out}"]).exit_code
        == 0
    )
    result = runner.invoke(build_app(), ["eval", out, f"--task={file}", "--episodes=2", "--json"])
    assert json.loads(result.stdout)["mean_return"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('wall = "obs.x"', "expression of wall"),
        ('method = "plan"', r"under \[labels\]"),
        ("a = 1", "table"),
    ],
)
def test_an_invalid_labels_table_is_reported_with_the_file(tmp_path, line, message):
    (tmp_path / "lake.toml").write_text(LAKE_TASK + line)
    with pytest.raises(larl.LarlError, match=rf"lake\.toml.*{message}"):
        larl.find_task(tmp_path / "lake.toml")
