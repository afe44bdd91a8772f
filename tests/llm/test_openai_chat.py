import json

import pytest
from support.scripted_models import format_reply, make_completion, make_error, serve_responses

from larl import Dfa, LarlError
from larl.advice import ask, run_standalone_query
from larl.llm import OpenAIChat, Replay

TASK, NAMES = "Get the key, then open the door.", ["key", "door"]
RIGHT, GOOD = Dfa.milestones("key", "door"), make_completion(format_reply("key", "door"))
ANSWER, DRAFT = json.dumps(RIGHT.to_json()), format_reply("door", "key")
HELLO = [{"role": "user", "content": "Hello"}]
KEY = "FAKE-KEY-FOR-TESTS"


def test_settings_are_sent_and_tokens_are_counted():
    with serve_responses(GOOD) as server:
        query = run_standalone_query(
            TASK, NAMES, OpenAIChat("m", server.url, temperature=0.3, top_p=0.5)
        )
    (request,) = server.requests
    assert (request["model"], request["temperature"], request["top_p"]) == ("m", 0.3, 0.5)
    assert query.candidates == [RIGHT] and query.session.transcript.tokens == 18


def test_the_ambient_key_and_headers_go_only_to_the_default_server(monkeypatch):
    with serve_responses(GOOD) as default, serve_responses(GOOD) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", KEY)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nauthorization: {KEY}")
        OpenAIChat("m", default.url)(HELLO)
        OpenAIChat("m", other.url)(HELLO)
        OpenAIChat("m", other.url, api_key="its-own\n")(HELLO)
    assert KEY in default.headers[0]["Authorization"]
    assert KEY not in "".join(map(str, other.headers + other.model_list_headers))
    assert other.headers[1]["Authorization"] == "Bearer its-own"


def test_a_key_that_the_server_echoes_reaches_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("LARL_CACHE_DIR", str(tmp_path))
    with serve_responses(make_completion(f"{KEY} {format_reply('key')}")) as server:
        query = run_standalone_query(TASK, NAMES, OpenAIChat("m", server.url, api_key=KEY))
    query.session.transcript.save(tmp_path / "transcript.json")
    files = list(tmp_path.rglob("*.json"))
    assert len(files) == 2 and not any(KEY in file.read_text() for file in files)


@pytest.mark.parametrize(
    "empty", [make_completion(None), (200, {"choices": None}), (200, {"choices": []}), (200, {})]
)
def test_an_empty_reply_is_repaired(empty):
    with serve_responses(empty, GOOD) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT


def test_a_default_that_the_server_refuses_is_dropped_but_a_chosen_setting_is_not():
    rejection = make_error(400, "Unsupported value: 'temperature' does not support 0")
    with serve_responses(rejection, GOOD, rejection) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
        with pytest.raises(LarlError, match="temperature"):
            ask(TASK, NAMES, OpenAIChat("m", server.url, temperature=0.2))
    assert ["temperature" in request for request in server.requests] == [True, False, True]


def test_truncation_raises_the_token_limit_and_repetition_changes_the_strategy():
    with serve_responses(
        make_completion("", "length"), GOOD, make_completion("and " * 900, "length"), GOOD
    ) as server:
        for name in ("thinker", "looper"):
            ask(TASK, NAMES, OpenAIChat(name, server.url))
    assert [request["max_tokens"] for request in server.requests] == [1024, 8192, 1024, 1024]
    assert ["response_format" in request for request in server.requests] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("name", "tiny"),
    [
        ("SmolLM2-135M-Instruct", True),
        ("qwen2.5:0.5b", True),
        ("llama3.2:3b", False),
        ("long-context-1m", False),
        ("mixture-30b-a0.5b", False),
        ("gpt-4o-mini", False),
    ],
)
def test_size_is_read_from_the_name(name, tiny):
    assert OpenAIChat(name, "http://127.0.0.1/v1").is_tiny == tiny


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1:80", f"http://me:{KEY}@127.0.0.1", "http://[::1", f"http://127.0.0.1?key={KEY}"],
)
def test_bad_urls_are_refused_without_being_repeated(url):
    with pytest.raises(LarlError, match="base URL") as caught:
        OpenAIChat("m", url)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "response",
    [
        make_completion(
            [{"type": "text", "text": ANSWER[:9]}, {"type": "text", "text": ANSWER[9:]}]
        ),
        make_completion([{"type": "text", "text": ANSWER}, {"type": "thinking", "text": DRAFT}]),
        make_completion([{"type": "thinking", "thinking": [{"text": DRAFT}]}, ANSWER]),
        make_completion(None, reasoning_content=f"Maybe {DRAFT} or rather {ANSWER}"),
        make_completion("\n", reasoning=ANSWER),
        make_completion(ANSWER, reasoning_content=DRAFT, refusal=None),
        make_completion(ANSWER + "\n" * 500, "length"),
    ],
)
def test_the_answer_is_found_in_each_message_layout(response):
    with serve_responses(response) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (make_completion(f"<think>Perhaps {DRAFT} but", "length"), "cut off"),
        (make_completion(f"Perhaps {DRAFT} but", "length"), "cut off"),
        (make_completion(None, "length", reasoning_content=DRAFT), "cut off"),
        (make_completion(None, refusal="I cannot help."), "refused: I cannot help"),
        (make_completion([{"type": "refusal", "refusal": "No."}]), "refused: No"),
        (make_completion(DRAFT, "content_filter"), "content filter"),
        (make_error(400, "The response was filtered", code="content_filter"), "content filter"),
    ],
)
def test_an_incomplete_or_refused_reply_is_repaired_and_not_cached(response, cause, tmp_path):
    with serve_responses(response, GOOD, GOOD) as server:
        query = run_standalone_query(TASK, NAMES, OpenAIChat("m", server.url))
        assert query.candidates == [RIGHT] and cause in query.last_error
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
    assert server.requests[2]["messages"] == server.requests[0]["messages"]
    query.session.transcript.save(tmp_path / "transcript.json")
    replayed = run_standalone_query(TASK, NAMES, Replay(tmp_path))
    assert replayed.session.transcript.calls == query.session.transcript.calls


def test_a_lone_surrogate_in_a_reply_does_not_break_the_repair_request():
    with serve_responses(make_completion("\ud800"), GOOD) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT


@pytest.mark.parametrize(
    "rejection",
    [
        (400, {"object": "error", "message": "System role not supported", "code": 400}),
        make_error(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (400, [{"error": {"message": "Developer instruction is not enabled for this model"}}]),
        make_error(400, "'messages[0].role' does not support 'system' with this model."),
    ],
)
def test_the_system_prompt_moves_to_the_user_turn_if_its_role_is_rejected(rejection):
    with serve_responses(rejection, make_completion("?"), GOOD) as server:
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
    first, second, repair = (request["messages"] for request in server.requests)
    assert second == [{"role": "user", "content": "\n\n".join(m["content"] for m in first)}]
    assert [message["role"] for message in repair] == ["user", "assistant", "user"]


@pytest.mark.parametrize("max_tokens", [None, 300])
def test_an_azure_deployment(max_tokens):
    rejection = make_error(
        400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    with serve_responses(rejection, GOOD) as server:
        path = "/deployments/d/chat/completions?api-version=2024-10-21"
        model = OpenAIChat("m", server.url + path, api_key=KEY, max_tokens=max_tokens)
        assert ask(TASK, NAMES, model) == RIGHT
    assert server.paths[1] == f"/v1{path}" and server.headers[1]["api-key"] == KEY
    assert "max_tokens" not in server.requests[1]
    assert server.requests[1]["max_completion_tokens"] == (max_tokens or 1024)
