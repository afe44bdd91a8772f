"""No credential reaches a stored file."""

import json
import zipfile

import pytest
from support.corridor import Corridor, labels
from support.scripted_models import ScriptedModel, format_reply

import larl
from larl.llm import redact_error
from larl.report import write_report

SECRET = "FAKE-SECRET-123"
WRONG_REPLY = format_reply("door", "key", "door")


def read_all_files(directory):
    contents = [path.read_bytes() for path in directory.rglob("*") if path.is_file()]
    for path in directory.rglob("*.npz"):
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())
    return b"".join(contents)


def train_with_model(llm, out):
    settings = {"task": "Go.", "propositions": ["key", "door"], "steps": 1_000}
    return larl.train(Corridor(), labels=labels, llm=llm, out=out, **settings)


@pytest.mark.parametrize(
    "failure",
    [
        RuntimeError(f"429 for url https://host.invalid/v1?key={SECRET}"),
        RuntimeError(f"{SECRET} has expired"),
        f"Error: 429 for url /v1/models?key={SECRET}",
    ],
    ids=["URL", "free text", "returned as the reply"],
)
def test_a_secret_in_a_functions_error_is_not_stored(failure, tmp_path, caplog):
    run = train_with_model(ScriptedModel(WRONG_REPLY, failure), tmp_path)
    assert len(run.transcript) > 1 and write_report(tmp_path).exists()
    assert SECRET.encode() not in read_all_files(tmp_path) and SECRET not in caplog.text


def test_a_replay_does_not_copy_a_secret_from_an_older_transcript(tmp_path):
    transcript = train_with_model(ScriptedModel(WRONG_REPLY, OSError()), None).transcript.to_json()
    transcript["calls"][1]["error"] = f"429 for url https://host.invalid/v1?key={SECRET}"
    (tmp_path / "old.json").write_text(json.dumps(transcript))
    run = train_with_model(larl.Replay(tmp_path / "old.json"), tmp_path / "run")
    assert "429" in run.transcript.calls[1].error
    assert SECRET.encode() not in read_all_files(tmp_path / "run")


def test_a_sweep_stores_no_credential_from_an_environments_error(tmp_path):
    class RemoteCorridor(Corridor):
        def reset(self, *, seed=None, options=None):
            if seed == 1:
                raise ConnectionError(f"cannot reach sim://user:{SECRET}@host.invalid")
            return super().reset(seed=seed)

    settings = {"methods": "q-learning", "seeds": 2, "steps": 100, "episodes": 1, "workers": 1}
    comparison = larl.compare(RemoteCorridor(), labels=labels, out=tmp_path, **settings)
    assert "cannot reach sim://[credentials]@host.invalid" in comparison.failures[0]
    assert SECRET.encode() not in read_all_files(tmp_path)


@pytest.mark.parametrize(
    "template",
    [
        "https://{}@host.invalid/x",
        "https://user:p@{}@host.invalid",
        "url: /v1?alt=json&sig={} (caused by)",
        "Authorization: Bearer {}",
        "{{'x-api-key': '{}'}}",
        "Client(access_token='{}')",
        "Incorrect key sk-{}",
    ],
)
def test_credentials_are_redacted(template):
    assert SECRET not in redact_error(template.format(SECRET))


def test_secret_variables_are_redacted_and_other_text_is_kept(monkeypatch):
    monkeypatch.setenv("SERVICE_PASSWORD", f"{SECRET}/+")
    assert redact_error(f"{SECRET}/+ or {SECRET}%2F%2B") == "[key] or [key]"
    text = "KeyError: 'position'. Is max_tokens: 1000000 right? See the basic task-file manual."
    assert redact_error(text) == text
