import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted_models import ScriptedModel

from larl import LarlError
from larl.advice import Prompting, ask, format_episode, split_clauses
from larl.automata import Dfa, difference, normalize_label
from larl.limits import MAX_REPLY_CHARACTERS

NAMES = ["key", "door", "red gate"]
RIGHT = Dfa.milestones("key", "door")
BARE = {key: value for key, value in RIGHT.to_json().items() if key not in ("kind", "version")}
TEXT = json.dumps(BARE)
DRAFT = json.dumps(Dfa.milestones("door").to_json())


def parse_reply(reply, names):
    return ask("Open the door.", names, lambda _: reply, prompting=Prompting("zero-shot"))


@pytest.mark.parametrize(
    "reply",
    [
        TEXT,
        json.dumps(RIGHT.to_json(), indent=2),
        f'Use {{braces}} and {{"a": 1}}.\n```json\n{TEXT}\n```\nDone }}',
        f"First try: {DRAFT} No, rather: {TEXT}",
        f"<think>{DRAFT}</think>{TEXT}",
        f'{TEXT} The format was {{"initial": "s", "accepting": [], "edges": []}}',
        json.dumps({"reasoning": "key first", "dfa": BARE}),
        json.dumps({**BARE, "states": 3, "edges": [{**e, "why": "."} for e in BARE["edges"]]}),
        '{"milestones": ["key", "door"]}',
        f'Draft: {{"milestones": ["door",]}} Final: {TEXT}',
        f"{DRAFT} was my reasoning.</think>{TEXT}",
        f"[THINK]{DRAFT}[/THINK]{TEXT}",
        f'{TEXT}\nThe final state accepts {{key}}, {{door}}. Note: "when" is a guard.',
        '{"clauses": {"1. Hello": null, "2. find it": "key", "3. use it": ["key", "door"]}}',
        '{"ltlf": "F(key & X F door)"}',
        '{"ltlf": "F(key && XFdoor)"}',
    ],
)
def test_valid_replies_are_parsed(reply):
    assert difference(parse_reply(reply, NAMES), RIGHT) is None


@pytest.mark.parametrize(
    "ending",
    [
        'Wrong order. Final: {"milestones":["key","door",]}',
        'Let me redo it. {"milestones":["key","do',
        'Let me redo it. {"mile',
        "Let me redo it. {",
        "Let me redo it:\n```json\n",
        "Let me redo it. {'milestones': ['key', 'door']}",
        "Let me redo it. {milestones: [key, door]}",
        "Let me redo it. {\u201cmilestones\u201d: [\u201ckey\u201d]}",
        'Let me redo it. {"events": ["key", "door"]}',
        'Let me redo it. {"milestones": ["kye", "door"]}',
        'Let me redo it. {"final": {"milestones": ["key",]}, "old": {"milestones": ["door"]}}',
        'Let me redo it. {"new": {"milestones": ["key"]}, "old": {"milestones": ["door"]}}',
        'Final: {"initial": "s", "accepting": [], "edges": []}',
        "**Final answer:** key, then door",
        "Wrong order.",
        "<think>Is that right?",
        '{"a": 1}' * 3_000 + TEXT,
    ],
    ids=lambda ending: ending[-30:],
)
@pytest.mark.parametrize("draft", [DRAFT, '{"milestones":["door","key"]}'], ids=["dfa", "list"])
def test_a_retracted_draft_is_never_the_answer(draft, ending):
    model = ScriptedModel(f"Draft: {draft} {ending}", TEXT)
    assert ask("Open the door.", NAMES, model) == RIGHT
    assert "cannot be used" in model.get_prompt(1)


def test_a_milestone_is_a_name_or_a_guard():
    dfa = parse_reply('{"milestones": ["red gate", "key | door"]}', NAMES)
    assert dfa.accepts([{"red gate"}, {"door"}]) and not dfa.accepts([{"door"}])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (" ", "empty"),
        ("I cannot help.", "no JSON object"),
        (f"<think>{TEXT}</think>I give up.", "no JSON object"),
        (f"<think>{TEXT}", "cut off"),
        (TEXT[:-9], "not valid JSON"),
        (TEXT.replace("key", "kye"), "unknown: kye"),
        (json.dumps({**BARE, "accepting": []}), "No sequence"),
        ('{"milestones": ["key & !key"]}', "No sequence"),
        ('{"milestones": []}', "from 1 to"),
        ('{"edges": [1]}', "must be an object"),
        (json.dumps({**BARE, "edges": BARE["edges"] * 300}), "at most 500"),
        (TEXT + " " * MAX_REPLY_CHARACTERS, "too long"),
        ('{"a":' + "[" * 99_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_replies_name_the_cause(reply, message):
    with pytest.raises(LarlError, match=message):
        parse_reply(reply, NAMES)


def test_a_reply_is_never_executed(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    with pytest.raises(LarlError):
        parse_reply(json.dumps({"milestones": [code]}), NAMES)
    assert not (tmp_path / "ran").exists()


FIELDS = ["initial", "accepting", "edges", "from", "when", "to", "milestones", "clauses", "ltlf"]
KEYS = st.sampled_from(FIELDS)
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["key", "F door", "(", "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_json_gives_valid_advice_or_an_error(value):
    try:
        assert set(parse_reply(json.dumps(value), NAMES).names) <= set(NAMES)
    except LarlError as error:
        assert "no usable DFA" in str(error)


def test_clauses_keep_their_order_and_drop_prohibitions_and_linking_words():
    task = "First, take a key to the Red Gate, rest and then leave without touching the door."
    meanings = {**dict.fromkeys(["a", "key", "door", "red_gate"], ""), "bed": "resting"}
    assert split_clauses(task, meanings) == {
        "1. take a key to the Red Gate": ["key", "red_gate"],
        "2. rest": ["bed"],
        "3. leave": [],
    }


def test_a_long_episode_is_abridged():
    names = ["x", "y"] * 500 + ["key"] + ["x", "y"] * 500 + ["gem", "gem"]
    labels = [normalize_label(step) for name in names for step in ([], [name])]
    assert format_episode(RIGHT, labels) == (
        "{x}, {y}, ..., {key}, ..., {y}, {x}, {y}, {x}, {y}, {gem} (2 times)"
    )
