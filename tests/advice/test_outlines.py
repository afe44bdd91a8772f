"""The `outline` strategy, with scripted replies."""

import json

import pytest

import larl
from larl.advice.answers import InvalidReplyError
from larl.advice.replies import parse_reply
from larl.automata import difference
from larl.llm import Reply
from larl.llm.model import Model

NAMES = ["a", "b", "c", "F"]


class SizedModel(Model):
    name = "scripted"
    parameter_count = 0

    def __init__(self, parameter_count):
        self.parameter_count, self.requests = parameter_count, []

    def complete_request(self, request):
        self.requests.append(request)
        return Reply('{"task_type": "fixed order", "steps": ["a", "b"]}')


@pytest.mark.parametrize(
    ("pattern", "slots", "formula"),
    [
        ("fixed order", {"steps": ["a", "a", "F"]}, 'F(a & X F(a & X F "F"))'),
        ("any order", {"all": ["a", "b"]}, "F a & F b"),
        ("any order", {"all": ["a", "b"], "then": ["c"]}, "F(a & X F c) & F(b & X F c)"),
        ("choice", {"either": ["a", "b"], "then": ["c"]}, "F((a | b) & X F c)"),
        ("avoid", {"never": ["b", "c"], "steps": ["a"]}, "F a & G !b & G !c"),
        ("condition", {"end": ["a", "b"]}, "F a | F b"),
    ],
)
def test_an_outline_compiles_to_its_formula(pattern, slots, formula):
    dfa = parse_reply(Reply(json.dumps({"task_type": pattern, **slots})), NAMES)
    assert difference(dfa, larl.Dfa.from_ltlf(formula)) is None


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ({"task_type": ["avoid"]}, "must be one of"),
        ({"task_type": "choice", "either": ["a"]}, "list of 2 to 6"),
        ({"task_type": "condition", "end": "a"}, "list of 1 to 3"),
        ({"task_type": "condition", "end": ["a | b"]}, "unknown"),
        ({"task_type": "avoid", "never": ["a"], "steps": ["a"]}, "never done"),
    ],
)
def test_an_invalid_outline_is_explained(outline, message):
    with pytest.raises(InvalidReplyError, match=message):
        parse_reply(Reply(json.dumps(outline)), NAMES)


@pytest.mark.parametrize(
    ("parameter_count", "purpose"),
    [(4e8, "clauses"), (1.7e9, "outline"), (4e9, "chain-of-thought")],
)
def test_auto_selects_by_size_and_a_replay_selects_alike(parameter_count, purpose, tmp_path):
    model = SizedModel(parameter_count)
    for llm in (model, None):
        llm = llm or larl.Replay(tmp_path / "transcript.json")
        query = larl.advice.run_standalone_query(
            "Go to a, then b.", {"a": "the attic", "b": ""}, llm
        )
        assert [call.purpose for call in query.session.transcript] == [purpose]
        query.session.transcript.save(tmp_path / "transcript.json")
    assert "the attic" in json.dumps(model.requests[0].messages)
