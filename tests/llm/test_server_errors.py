"""Error responses in the forms that the services document, from a scripted server."""

import socket
import traceback

import pytest
from support.scripted_models import (
    DROP_CONNECTION,
    ScriptedModel,
    format_reply,
    make_completion,
    make_error,
    serve_responses,
)  # fmt: skip

from larl import Dfa, LarlError, Trace
from larl.advice import Advisor, ask, run_standalone_query
from larl.automata import Sample
from larl.events import ignore_event
from larl.llm import ContextOverflowError, OpenAIChat, Replay, TransientModelError

TASK, NAMES = "Get the key, then open the door.", ["key", "door"]
RIGHT, GOOD = Dfa.milestones("key", "door"), make_completion(format_reply("key", "door"))
HELLO = [{"role": "user", "content": "Hello"}]
KEY = "FAKE-KEY-FOR-TESTS"


def make_failed_choice(**fields):
    return 200, {"choices": [{"message": {"content": "Part"}, "finish_reason": "error", **fields}]}


def limit_context(token_count):
    """A server like vLLM, with three characters for each token."""

    def respond_to(request):
        prompt_tokens = sum(len(message["content"]) for message in request["messages"]) // 3
        if prompt_tokens + request.get("max_tokens", 1) > token_count:
            return make_error(400, f"This model's maximum context length is {token_count} tokens.")
        return GOOD

    return respond_to


@pytest.mark.parametrize(
    ("response", "remedy", "is_transient"),
    [
        (make_error(401, f"Incorrect key {KEY}"), "refused the API key", False),
        (make_error(402, "Insufficient credits", code=402), "out of credit", False),
        (make_error(403, f"Input was flagged for {KEY}"), "denied access.*flagged", False),
        (make_error(404, f"no such model for {KEY}"), "does not have the model 'm'", False),
        (make_error(400, "see https://me:FAKE-KEY-FOR-TESTS@host/x"), "rejected", False),
        (make_error(429, "quota", code="insufficient_quota"), "out of credit", False),
        (make_error(429, "quota", type="insufficient_quota"), "out of credit", False),
        (make_error(200, "Insufficient credits", code=402), "out of credit", False),
        (make_failed_choice(error={"code": 403, "message": "flagged"}), "denied access", False),
        ((200, "<html>Welcome</html>"), "ends in /v1", False),
        (make_error(429, "slow down"), "try later", True),
        (make_error(429, "limit of tokens per minute; reduce the context size"), "later", True),
        ((502, f"<html>Bad gateway {KEY}</html>"), "HTTP 502", True),
        ((503, {"error": "model is loading"}), "is loading", True),
        (make_error(200, f"upstream lost {KEY}"), "upstream lost", True),
        (make_failed_choice(), "finish_reason=error", True),
        (DROP_CONNECTION, "dropped the connection", True),
    ],
)
def test_only_transient_errors_are_retried(response, remedy, is_transient):
    with serve_responses(response) as server, pytest.raises(LarlError, match=remedy) as caught:
        OpenAIChat("m", server.url, api_key=KEY)(HELLO)
    assert len(server.requests) == (3 if is_transient else 1)
    assert isinstance(caught.value, TransientModelError) == is_transient
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("failure", [DROP_CONNECTION, make_failed_choice()])
def test_a_retry_returns_the_next_reply(failure):
    with serve_responses(failure, make_completion("Whole")) as server:
        assert OpenAIChat("m", server.url)(HELLO) == "Whole"


def test_a_refused_connection_names_the_remedy():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        model = OpenAIChat("m", f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")
        with pytest.raises(LarlError, match="Start the server") as caught:
            model(HELLO)
    assert not isinstance(caught.value, TransientModelError)


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        model = OpenAIChat("m", f"http://127.0.0.1:{silent.getsockname()[1]}/v1", timeout=0.05)
        with pytest.raises(TransientModelError, match="in time"):
            model(HELLO)


def test_a_default_reply_limit_past_the_context_window_is_omitted():
    with serve_responses(make_completion("", "length"), limit_context(4_096)) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
    assert [request.get("max_tokens") for request in server.requests] == [1024, 8192, None]


def test_an_explicit_reply_limit_past_the_context_window_is_an_error():
    with serve_responses(limit_context(4_096)) as server:
        model = OpenAIChat("m", server.url, max_tokens=5_000)
        with pytest.raises(ContextOverflowError, match="lower max_tokens"):
            ask(TASK, NAMES, model)
    assert {request["max_tokens"] for request in server.requests} == {5_000}


@pytest.mark.parametrize(
    "overflow",
    [
        make_error(400, "Please reduce the length", code="context_length_exceeded"),
        make_error(400, "the request is too long", type="exceed_context_size_error"),
        make_error(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        (422, {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096"}),
        make_error(413, "Request too large"),
    ],
)
def test_an_overflowing_dialogue_is_shortened_and_replays(overflow, tmp_path):
    def respond_to(request):
        return overflow if len(request["messages"]) > 2 else GOOD

    with serve_responses(make_completion(format_reply("kye")), respond_to) as server:
        query = run_standalone_query(TASK, NAMES, OpenAIChat("m", server.url))
    assert query.candidates == [RIGHT]
    _, prompt = server.requests[-1]["messages"]
    assert TASK in prompt["content"] and "unknown: kye" in prompt["content"]
    query.session.transcript.save(tmp_path / "transcript.json")
    replayed = run_standalone_query(TASK, NAMES, Replay(tmp_path))
    assert replayed.session.transcript.calls == query.session.transcript.calls


def test_overflow_drops_older_evidence_and_then_changes_the_strategy():
    overflow = RuntimeError("maximum context length exceeded")
    model = ScriptedModel(format_reply("gem"), overflow, overflow, format_reply("key", "door"))
    names = dict.fromkeys([*NAMES, "gem"], "")
    advisor = Advisor(TASK, names, model, [Dfa.milestones("door", "key")], 3, None, ignore_event)
    advisor.request_initial_advice()
    advisor.review_advice(Sample.from_traces([Trace([{"key"}, {"door"}], [0, 1])]), 0, 2)
    assert [model.get_prompt(call).count("DFA is wrong") for call in (1, 2, 3)] == [2, 1, 0]
    assert advisor.active == (RIGHT,)
