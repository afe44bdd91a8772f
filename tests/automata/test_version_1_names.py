"""larl 0.1.0 wrote the keywords-v1 examples. It left names unquoted that are now keywords."""

import logging
from dataclasses import replace
from pathlib import Path

import pytest

import larl
from larl import Dfa, Edge, RewardMachine, Trace

EXAMPLES = Path(__file__).parents[1] / "examples"
TASK_FILE = """\
[grid]
map = "t@e"
legend = { t = "True", e = "else" }
reward = %s
"""


def test_a_versioned_automaton_is_read_literally(tmp_path, caplog):
    edges = [
        Edge("idle", '"else"', "Idle"),
        Edge("idle", '"True" & !"FALSE"', "idle ", 0.5),
        Edge("Idle", '"Else"', None, 1, ends=True),
        Edge("IDLE", "xor", "idle"),
    ]
    with caplog.at_level(logging.WARNING, "larl"):
        machine = larl.load(EXAMPLES / "keywords-v1.json")
        assert machine == RewardMachine("idle", edges)
        assert "Else is a proposition" in caplog.text
        assert "'idle' and 'Idle' are two states" in caplog.text
        caplog.clear()
        machine.save(tmp_path / "machine.json")
        assert larl.load(tmp_path / "machine.json") == machine
        assert not caplog.text


def test_an_automaton_without_a_version_has_keywords():
    edges = [{"from": "s", "when": "else", "to": "t"}, {"from": "t", "when": "True", "to": "u"}]
    document = {"initial": "s", "accepting": ["u"], "edges": edges}
    assert Dfa.from_json(document).accepts([(), ()])
    assert Dfa.from_json(document, ["else"]).names == {"else"}


def test_the_text_format_has_no_keywords_but_its_constants():
    machine = larl.load(EXAMPLES / "keywords-v1.txt")
    assert machine.names == {"else", "TRUE", "True"}
    assert machine.rewards([(), {"else"}, {"TRUE"}, {"TRUE", "True"}]) == [0, 0, 0, 1]


def test_a_trace_file_keeps_names_that_spell_a_missing_value():
    labels = [{"None"}, set(), {"NA", "null"}, {"nan"}]
    assert larl.load(EXAMPLES / "keywords-v1.csv") == [Trace(labels, [0, 0, 0, 1], True)]


@pytest.mark.parametrize(
    "reward",
    [
        '["True", "else"]',
        '"F(True & X F else)"',
        '{ initial = "s", edges = [{ from = "s", when = "True", to = "t" }, '
        '{ from = "t", when = "else", reward = 1, ends = true }] }',
    ],
)
def test_a_task_file_may_name_its_propositions_like_keywords(tmp_path, reward):
    (tmp_path / "task.toml").write_text(TASK_FILE % reward, encoding="utf-8")
    machine = larl.find_task(tmp_path / "task.toml").truth
    assert machine.rewards([{"else"}, {"True"}, (), {"else"}]) == [0, 0, 0, 1]


def test_a_run_with_such_a_name_in_its_advice_resumes():
    saved, advice = larl.load(EXAMPLES / "run").settings, Dfa.milestones('"True"').to_json()
    unquoted = advice | {"edges": [{"from": "start", "when": "True", "to": "done"}]}
    saved = replace(saved, advice=[unquoted])
    replace(saved, advice=[advice]).check_resumable(saved, 0)
    with pytest.raises(larl.LarlError, match="advice was changed"):
        replace(saved, advice=[Dfa.milestones("true").to_json()]).check_resumable(saved, 0)
