"""Training with models that fail or give wrong or invalid replies still solves the task."""

import pytest
from support.corridor import OPTIMAL_LENGTH, Corridor, labels
from support.scripted_models import (
    ScriptedModel,
    format_reply,
    make_completion,
    make_error,
    serve_responses,
)

import larl

WRONG = format_reply("door", "key", "door")


def train_and_check(llm, **settings):
    task, names = "Get the key, then go to the door.", ["key", "door"]
    run = larl.train(
        Corridor(), labels=labels, task=task, propositions=names, llm=llm, steps=3_000, **settings
    )
    result = larl.evaluate(run.policy, Corridor(), labels=labels, episodes=1)
    assert result.mean_discounted == pytest.approx(0.99 ** (OPTIMAL_LENGTH - 1))
    return run


@pytest.mark.parametrize(("reply", "calls"), [("Bananas.", 4), (WRONG, 5)])
def test_a_useless_model_costs_a_few_calls(reply, calls):
    model = ScriptedModel(reply)
    train_and_check(model)
    assert len(model.requests) == calls


@pytest.mark.parametrize(
    "initial_responses", [[], [make_completion(WRONG)]], ids=["at first", "in mid-run"]
)
def test_a_failing_server_is_reported_in_the_result(initial_responses):
    with serve_responses(*initial_responses, make_error(503, "overloaded")) as server:
        run = train_and_check(larl.OpenAIChat("m", server.url))
    assert "overloaded" in next(e.message for e in run.events if e.kind == "model_outage")


def test_a_wrong_key_stops_before_the_first_step():
    env = Corridor()
    with (
        serve_responses(make_error(401, "no")) as server,
        pytest.raises(larl.LarlError, match="API key"),
    ):
        larl.train(env, labels=labels, task="Go.", llm=larl.OpenAIChat("m", server.url))
    assert env.calls == 0


def test_a_run_directory_replays_offline(tmp_path):
    with serve_responses(
        make_completion(WRONG), make_completion(format_reply("key", "door"))
    ) as server:
        live = train_and_check(larl.OpenAIChat("m", server.url), out=tmp_path / "run")
    replayed = train_and_check(larl.Replay(tmp_path / "run"))
    assert [record.refuted_by is None for record in replayed.advice] == [False, True]
    assert list(replayed.traces) == list(live.traces)
    assert replayed.transcript.calls == live.transcript.calls
