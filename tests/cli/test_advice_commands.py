import json
from collections import Counter

import pytest
from support.scripted_models import ScriptedModel, format_reply, make_completion, serve_responses
from typer.testing import CliRunner

import larl
from larl.advice import STRATEGIES, find_example_words, load_corpus
from larl.cli.app import build_app
from larl.experiments import classify_advice, score_task

TASK = "Get the key, then open the door."
GOOD = make_completion(format_reply("key", "door"))


def invoke_command(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def test_ask_draws_shows_examples_and_can_be_replayed(tmp_path):
    files = [tmp_path / name for name in ("dfa.json", "dfa.svg", "calls.json")]
    question = ["ask", TASK, "-p", "key=holding it, at last", "-p", "door,gem"]
    outputs = ["--out", files[0], "--out", files[1], "--transcript", files[2]]
    with serve_responses(GOOD) as server:
        output = invoke_command(*question, *outputs, "--llm", "m", "--base-url", server.url).stdout
    assert "key: holding it, at last" in server.requests[0]["messages"][-1]["content"]
    accepts, rejects = output.split("Accepts:")[1].split("Rejects:")
    assert "  {key} {door}\n" in accepts and "  {door} {key}\n" in rejects
    assert "<svg" in files[1].read_text()
    replayed = json.loads(invoke_command(*question, "--llm", f"replay:{files[2]}", "--json").stdout)
    assert replayed["dfa"] == larl.load(files[0]).to_json() and replayed["tokens"] == 18


def test_ask_overwrites_no_unrelated_file(tmp_path):
    path = tmp_path / "notes.json"
    path.write_text('{"my": "notes"}')
    with serve_responses(GOOD) as server:
        for option in ("--transcript", "--out"):
            with pytest.raises(larl.LarlError, match=r"notes\.json"):
                invoke_command("ask", TASK, "--llm", "m", "--base-url", server.url, option, path)
    assert path.read_text() == '{"my": "notes"}' and not server.requests


def test_examples_show_both_routes_and_what_is_forbidden():
    dfa = larl.Dfa.from_ltlf("F a & F b & G !lava")
    accepted, rejected = find_example_words(dfa).values()
    assert set(accepted[:2]) == {tuple(map(frozenset, word)) for word in ("ab", "ba")}
    assert any({"lava"} in word for word in rejected) and not any(map(dfa.accepts, rejected))


def test_copied_templates_can_be_edited_and_are_not_overwritten(tmp_path):
    invoke_command("prompts", tmp_path)
    (tmp_path / "task.jinja").write_text("My own words: {{ task }}")
    invoke_command("prompts", tmp_path)
    with serve_responses(GOOD) as server:
        model = ["--llm", "m", "--base-url", server.url, "--templates", tmp_path]
        invoke_command("ask", TASK, "-p", "key,door", *model, "--json")
    assert "My own words" in server.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ([], "Give --llm"),
        (["--llm", "http://127.0.0.1/v1"], "--base-url"),
        (["--llm", "replay:absent.json"], "Check the path"),
        (["--llm", "m", "--base-url", "http://127.0.0.1", "--api-key-env", "UNSET"], "not set"),
        (["--llm", "m", "--base-url", "http://127.0.0.1", "--top-p", "7"], "top_p is 7.0. Give"),
    ],
)
def test_invalid_options_name_the_remedy(options, remedy):
    with pytest.raises(larl.LarlError, match=remedy):
        invoke_command("ask", TASK, *options)


def test_the_help_lists_every_strategy():
    output = "".join(invoke_command("ask", "--help").stdout.split())
    assert all(strategy in output for strategy in STRATEGIES)


def test_the_corpus_is_sound_and_a_third_is_held_out():
    tasks = load_corpus()
    assert Counter(task.split for task in tasks) == {"development": 60, "held-out": 30}
    for task in tasks:
        assert set(task.dfa.names) <= set(task.propositions)
        assert classify_advice(task, task.dfa) == (True, True)
        assert classify_advice(task, larl.Dfa("start", [], ())) == (False, False), (
            "it can never be done"
        )


def test_score_counts_usable_compatible_and_equivalent_advice():
    replies = [
        format_reply("coffee", "coffee"),
        format_reply("serve"),
        format_reply("charger"),
        "?",
    ]
    with serve_responses(*map(make_completion, replies)) as server:
        options = ["--split", "development", "--kind", "repetition", "--seeds", 0, "--json"]
        result = invoke_command("score", "--llm", "m", "--base-url", server.url, *options)
    total = json.loads(result.stdout)["summary"][-1]
    assert [total[key] for key in ("tasks", "usable", "compatible", "equivalent")] == [6, 3, 2, 1]
    assert total["mean_calls"] == 2.5


def test_right_advice_saves_steps():
    task = max(load_corpus("development", "order"), key=lambda task: len(task.meaning))
    assert score_task(task, ScriptedModel(format_reply(*task.meaning)), seeds=1).steps_saved > 0.3
