import json
from pathlib import Path

import pytest
from support.scripted_models import ScriptedModel, format_reply

from larl import Dfa, LarlError, Trace
from larl.advice import Advisor, Prompting, ask
from larl.automata import Sample
from larl.events import EventLog
from larl.llm import Recorded, Replay

TASK = "Get the key, then open the door."
NAMES = dict.fromkeys(["key", "door", "gem"], "")
RIGHT, WRONG = Dfa.milestones("key", "door"), Dfa.milestones("gem", "door")
RIGHT_REPLY, WRONG_REPLY = format_reply("key", "door"), format_reply("gem", "door")


def make_episode(*names, reward=1):
    return Trace([{name} - {""} for name in names], [0] * (len(names) - 1) + [reward])


REWARDED = Sample.from_traces([make_episode("door", reward=0), make_episode("key", "", "door")])


def start_advisor(llm, advice=(), budget=3, names=NAMES, prompting=None):
    log = EventLog(lambda: 0)
    advisor = Advisor(TASK, names, llm, advice, budget, prompting, log)
    advisor.request_initial_advice()
    return advisor, log.events


def test_refuted_advice_is_replaced_after_a_prompt_with_task_dfa_and_counterexample():
    model = ScriptedModel(WRONG_REPLY, RIGHT_REPLY)
    advisor, _ = start_advisor(model)
    assert advisor.review_advice(REWARDED, 0, step=40)
    assert advisor.active == (RIGHT,)
    refuted = advisor.records[0]
    assert (refuted.refuted_at, refuted.refuted_by.episode) == (40, 1)
    for part in (TASK, '"when": "gem"', "{key}, {door}"):
        assert part in model.get_prompt(1)
    assert not advisor.review_advice(REWARDED, 2, step=50) and len(model.requests) == 2


def test_the_open_loop_drops_refuted_advice_and_asks_no_more():
    model = ScriptedModel(WRONG_REPLY, RIGHT_REPLY)
    advisor, _ = start_advisor(model, budget=0)
    assert advisor.review_advice(REWARDED, 0, 40)
    assert advisor.active == () and len(model.requests) == 1


def test_members_of_a_set_are_refuted_one_by_one():
    advisor, _ = start_advisor(None, [WRONG, RIGHT])
    advisor.review_advice(REWARDED, 0, 40)
    assert (advisor.active, advisor.refuted) == ((RIGHT,), (WRONG,))


def test_a_replacement_is_checked_against_earlier_episodes_too():
    model = ScriptedModel(WRONG_REPLY, format_reply("key", "key", "door"), RIGHT_REPLY)
    advisor, _ = start_advisor(model)
    traces = [make_episode("key", "gem", "door"), make_episode("key", "key", "door")]
    assert not advisor.review_advice(Sample.from_traces(traces[:1]), 0, 10)
    advisor.review_advice(Sample.from_traces(traces), 1, 20)
    assert advisor.active == (RIGHT,) and "{key}, {gem}, {door}" in model.get_prompt(2)


def test_advice_is_reinstated_when_the_refuting_reward_is_markovian():
    advisor, _ = start_advisor(None, [WRONG])
    advisor.review_advice(REWARDED, 0, 40)
    rewritten = Sample.from_traces(
        [make_episode("door", reward=0), make_episode("key", "door", reward=0)]
    )
    assert advisor.review_advice(rewritten, 0, 50) and advisor.active == (WRONG,)


def test_candidates_are_ranked_by_the_evidence_before_their_votes():
    permissive = format_reply("door")
    model = ScriptedModel(*[WRONG_REPLY] * 3, permissive, permissive, RIGHT_REPLY)
    advisor, _ = start_advisor(model, prompting=Prompting(candidates=3))
    advisor.review_advice(REWARDED, 0, 40)
    assert advisor.active == (RIGHT,)


def test_unrewarded_advice_stays_active_and_is_reported_once():
    model = ScriptedModel(format_reply("door"), RIGHT_REPLY)
    advisor, _ = start_advisor(model)
    (permissive,), labels = advisor.active, REWARDED.get_trace(0).labels
    assert advisor.report_unrewarded_advice(permissive, labels, REWARDED, 5)
    assert not advisor.report_unrewarded_advice(permissive, labels, REWARDED, 6)
    assert advisor.active == (permissive, RIGHT) and "no reward" in model.get_prompt(1)


def test_without_a_vocabulary_names_are_grounded_in_the_labels_seen():
    model = ScriptedModel(format_reply("grab", "door"), json.dumps({"names": {"grab": "key"}}))
    advisor, _ = start_advisor(model, names={})
    assert advisor.review_advice(Sample.from_traces([make_episode("door", "key", reward=0)]), 0, 9)
    assert advisor.active == (RIGHT,)


def test_a_function_that_fails_in_the_first_query_stops_the_run():
    error = ConnectionError("refused")
    with pytest.raises(LarlError, match="raised ConnectionError") as caught:
        start_advisor(ScriptedModel(error))
    assert caught.value.__cause__ is error


def test_an_outage_is_reported_and_the_model_is_tried_again_later():
    model = ScriptedModel(WRONG_REPLY, ConnectionError("gone"), RIGHT_REPLY)
    advisor, events = start_advisor(model)
    advisor.review_advice(REWARDED, 0, 40)
    assert events[-1].kind == "model_outage" and "ConnectionError" in events[-1].message
    assert not advisor.review_advice(REWARDED, 2, 41)
    assert advisor.review_advice(REWARDED, 2, 5_000) and advisor.active == (RIGHT,)


def test_a_model_that_keeps_failing_is_retried_within_the_budget():
    model = ScriptedModel(WRONG_REPLY, ConnectionError("gone"))
    advisor, _ = start_advisor(model, budget=2)
    for power in range(1, 9):
        advisor.review_advice(REWARDED, 0, 10**power)
    assert len(model.requests) == 3


def test_a_recording_is_labeled_and_ends_without_a_warning():
    recording = Recorded([WRONG_REPLY])
    for _ in range(2):
        advisor, events = start_advisor(recording)
        advisor.review_advice(REWARDED, 0, 40)
        assert [event.kind for event in events] == ["model_call", "advice", "advice_refuted"]
        assert "recorded" in events[0].message and advisor.records[0].source == "recording"


def test_a_transcript_replays_invalid_replies_and_errors(tmp_path):
    def collect_history(llm):
        advisor, events = start_advisor(llm)
        for step in (40, 5_000):
            advisor.review_advice(REWARDED, 0, step)
        return advisor, [event.kind for event in events]

    live, kinds = collect_history(
        ScriptedModel("\ud800?", WRONG_REPLY, OSError("gone"), RIGHT_REPLY)
    )
    live.transcript.save(tmp_path / "transcript.json")
    replayed, replayed_kinds = collect_history(Replay(tmp_path))
    assert replayed.active == live.active == (RIGHT,)
    assert replayed_kinds == kinds and replayed.transcript.calls == live.transcript.calls


def test_the_saved_example_replays_with_a_warning_for_another_prompt():
    replay = Replay(Path(__file__).parents[1] / "examples/transcript.json")
    assert ask(TASK, NAMES, replay) == RIGHT
    assert "different prompt" in start_advisor(replay)[1][1].message


@pytest.mark.parametrize(
    "text", ["", "[]", '{"kind": "transcript", "version": 1, "calls": [{"step": "x"}]}']
)
def test_a_corrupt_transcript_is_refused(tmp_path, text):
    (tmp_path / "transcript.json").write_text(text)
    with pytest.raises(LarlError, match="transcript"):
        Replay(tmp_path)


def test_restoring_makes_no_call_and_keeps_the_budget_spent():
    first, _ = start_advisor(ScriptedModel(WRONG_REPLY, RIGHT_REPLY), budget=1)
    first.review_advice(REWARDED, 0, 40)
    model = ScriptedModel(RIGHT_REPLY)
    second = Advisor(TASK, NAMES, model, (), 1, None, EventLog(lambda: 0))
    second.restore_state(json.loads(json.dumps(first.to_json())))
    assert second.records == first.records and second.transcript.calls == first.transcript.calls
    assert (
        second.review_advice(Sample.from_traces([make_episode("door")]), 0, 90)
        and not model.requests
    )


def test_a_misspelled_name_in_user_advice_gives_a_warning():
    _, events = start_advisor(None, [Dfa.milestones("kye")])
    assert events[0].kind == "warning" and "kye" in events[0].message


@pytest.mark.parametrize(
    "state",
    [{}, {"records": [{"step": 1}]}, {"records": [[]]}, {"records": [], "consultant": [1]}],
)
def test_a_malformed_state_raises_a_value_error(state):
    advisor, _ = start_advisor(ScriptedModel(RIGHT_REPLY))
    with pytest.raises(ValueError, match=r"valid|required"):
        advisor.restore_state(state)
