import json

import pytest
from support.scripted_models import format_reply, make_completion, serve_responses

from larl import Dfa, LarlError
from larl.advice import Prompting, ask
from larl.llm import OpenAIChat

TASK, NAMES = "Get the key, then open the door.", ["key", "door"]
RIGHT, GOOD = Dfa.milestones("key", "door"), make_completion(format_reply("key", "door"))
KEY = "FAKE-KEY-FOR-TESTS"


def test_the_cache_answers_only_the_same_question_to_the_same_model():
    with serve_responses(GOOD) as server, serve_responses(GOOD) as other:
        for _ in range(2):
            for settings in ({}, {"temperature": 1}, {"top_p": 0.5}, {"api_key": KEY}):
                ask(TASK, NAMES, OpenAIChat("m", server.url, **settings))
            ask(TASK, NAMES, OpenAIChat("m", server.url), seed=1)
            ask(TASK, NAMES, OpenAIChat("m", server.url, temperature=1), seed=1)
            ask(TASK, NAMES, OpenAIChat("n", server.url))
            ask(TASK, NAMES, OpenAIChat("m", other.url))
            assert (len(server.requests), len(other.requests)) == (6, 1)
        ask(TASK, NAMES, OpenAIChat("m", server.url, cache=False))
        assert len(server.requests) == 7


def test_candidates_are_sampled_and_cached_separately():
    with serve_responses(make_completion(format_reply("door")), GOOD) as server:
        for _ in range(2):
            model = OpenAIChat("m", server.url)
            assert ask(TASK, NAMES, model, prompting=Prompting(candidates=3)) == RIGHT
    settings = [(request["temperature"], request.get("seed")) for request in server.requests]
    assert settings == [(0, None), (0.8, 1), (0.8, 2)]


def test_unusable_replies_are_evicted():
    with serve_responses(*[make_completion("Bananas.")] * 4, GOOD) as server:
        with pytest.raises(LarlError, match="no usable DFA"):
            ask(TASK, NAMES, OpenAIChat("m", server.url))
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT


def test_a_corrupt_or_unwritable_cache_costs_only_a_call(tmp_path, monkeypatch):
    monkeypatch.setenv("LARL_CACHE_DIR", str(tmp_path))
    with serve_responses(GOOD) as server:
        ask(TASK, NAMES, OpenAIChat("m", server.url))
        (entry,) = tmp_path.rglob("*.json")
        entry.write_text("{")
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
        monkeypatch.setenv("LARL_CACHE_DIR", str(entry))
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == RIGHT
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("entry", "change", "is_reused"),
    [
        ({"id": "m:latest", "owned_by": "library"}, {"created": 2}, False),
        ({"id": "m", "owned_by": "vllm"}, {"root": "other/weights"}, False),
        ({"id": "m", "owned_by": "vllm"}, {"created": 2, "permission": [{"id": "new"}]}, True),
        ({"id": "a.gguf", "owned_by": "llamacpp"}, {"id": "b.gguf"}, False),
        ({"id": "m", "owned_by": "llamacpp"}, {"meta": {"n_params": 7}}, False),
        ({"id": "a.gguf", "owned_by": "llamacpp"}, {"created": 2}, True),
    ],
)
def test_a_reply_is_reused_only_while_the_server_lists_the_same_model(entry, change, is_reused):
    with serve_responses(make_completion(format_reply("door")), GOOD) as server:
        model = OpenAIChat("m", server.url)
        server.models = [{"created": 1, **entry}]
        first, fingerprint = ask(TASK, NAMES, model), model.fingerprint
        server.models[0] |= change
        assert ask(TASK, NAMES, model) == (first if is_reused else RIGHT) and first != RIGHT
        assert (model.fingerprint == fingerprint) == is_reused


def test_ask_logs_a_cached_reply_and_whether_the_server_confirmed_its_model(caplog):
    with serve_responses(GOOD) as server:
        model = OpenAIChat("m", server.url)
        ask(TASK, NAMES, model)
        assert not caplog.text
        ask(TASK, NAMES, model)
        assert "from the cache" in caplog.text and "did not confirm" not in caplog.text
        server.models = None
        ask(TASK, NAMES, model)
    assert "did not confirm" in caplog.text and len(server.requests) == 1


@pytest.mark.parametrize("cut_off", [False, True])
def test_an_entry_without_a_revision_is_read_unless_truncated(cut_off, tmp_path, monkeypatch):
    monkeypatch.setenv("LARL_CACHE_DIR", str(tmp_path))
    with serve_responses(GOOD) as server:
        server.models = None
        ask(TASK, NAMES, OpenAIChat("m", server.url))
        (entry,) = tmp_path.rglob("*.json")
        reply = {"text": format_reply("key"), "prompt_tokens": 1, "completion_tokens": None}
        entry.write_text(json.dumps({"version": 1, "reply": {**reply, "cut_off": cut_off}}))
        expected = RIGHT if cut_off else Dfa.milestones("key")
        assert ask(TASK, NAMES, OpenAIChat("m", server.url)) == expected
