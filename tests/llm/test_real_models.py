"""The closed loop with SmolLM2-135M-Instruct, behind llama.cpp and in this process."""

import pickle
from pathlib import Path

import pytest
from support.corridor import OPTIMAL_LENGTH, Corridor, labels
from support.llama_server import MODEL, start_llama_server

import larl
from larl.automata import difference
from larl.llm import ContextOverflowError

TASK, NAMES = "Pick up the key, then go to the door.", ["door", "key"]
RIGHT = larl.Dfa.milestones("key", "door")
KEY = "FAKE-KEY-FOR-TESTS"


@pytest.fixture(scope="module")
def url():
    with start_llama_server("--api-key", KEY) as base_url:
        yield base_url


@pytest.fixture(scope="module")
def served(url):
    return larl.OpenAIChat(MODEL, url, api_key=KEY)


@pytest.fixture(scope="module")
def in_process():
    return larl.LocalModel(f"HuggingFaceTB/{MODEL}")


@pytest.fixture(
    params=[
        pytest.param("served", marks=pytest.mark.server),
        pytest.param("in_process", marks=pytest.mark.local),
    ]
)
def model(request):
    return request.getfixturevalue(request.param)


def test_a_plain_sentence_gives_the_right_dfa(model):
    assert difference(larl.ask(TASK, NAMES, model), RIGHT) is None


def test_a_misleading_sentence_is_refuted_and_the_model_is_asked_again(model):
    task = "Go to the door, then to the key, then to the door."
    run = larl.train(
        Corridor(),
        labels=labels,
        task=task,
        propositions=NAMES,
        llm=model,
        steps=3_000,
        llm_budget=1,
    )
    assert run.advice[0].refuted_by is not None
    assert run.transcript.calls[-1].step > 0 and len(run.transcript) <= 8
    assert all(call.completion_tokens and call.error is None for call in run.transcript)
    result = larl.evaluate(run.policy, Corridor(), labels=labels, episodes=1)
    assert result.mean_discounted == pytest.approx(0.99 ** (OPTIMAL_LENGTH - 1))


def test_decoding_is_constrained_to_the_names(model):
    names = ["zq 1", "钥匙"]
    dfa = larl.ask(TASK, names, model, prompting=larl.Prompting("milestones"))
    assert dfa.names and set(dfa.names) <= set(names)


@pytest.mark.server
def test_a_model_of_unknown_size_falls_back_by_itself(url):
    unknown = larl.OpenAIChat("unnamed", url, api_key=KEY, max_tokens=100)
    assert difference(larl.ask(TASK, NAMES, unknown), RIGHT) is None


@pytest.mark.server
def test_the_real_server_refuses_a_wrong_key(url):
    with pytest.raises(larl.LarlError, match="refused the API key"):
        larl.ask(TASK, NAMES, larl.OpenAIChat(MODEL, url, api_key="wrong"))


@pytest.mark.local
def test_a_directory_without_a_model_is_an_error(tmp_path):
    with pytest.raises(larl.LarlError, match="Cannot load the model"):
        larl.ask(TASK, NAMES, larl.LocalModel(tmp_path))


@pytest.mark.local
def test_the_weights_are_not_pickled(in_process):
    assert in_process.is_tiny and len(pickle.dumps(in_process)) < 1_000


@pytest.mark.server
def test_the_real_server_has_a_stable_revision_and_reports_overflow(served):
    assert served.fetch_revision() == served.fetch_revision() is not None
    with pytest.raises(ContextOverflowError):
        served([{"role": "user", "content": "word " * 5_000}])


@pytest.mark.local
def test_a_local_prompt_past_the_context_window_is_an_overflow(in_process):
    with pytest.raises(ContextOverflowError, match="of 8192 tokens"):
        in_process([{"role": "user", "content": "word " * 9_000}])


@pytest.mark.local
def test_a_local_chat_template_without_a_system_role(tmp_path):
    directory = Path(
        pytest.importorskip("huggingface_hub").snapshot_download(
            f"HuggingFaceTB/{MODEL}",
            allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"],
        )
    )
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(directory / name)
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}{% if m.role == 'system' %}"
        "{{ raise_exception('System role not supported') }}{% endif %}{{ m.content }}{% endfor %}"
    )
    model = larl.LocalModel(tmp_path, max_tokens=3)
    messages = [{"role": "system", "content": "one two"}, {"role": "user", "content": "three"}]
    assert model(messages) == model([{"role": "user", "content": "one two\n\nthree"}]) != ""
