"""Runs in tests/examples were written by larl 0.1.0, in version 1 of every format."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.corridor import (
    OPTIMAL_LENGTH,
    Corridor,
    labels,
    make_array_corridor,
    make_dict_corridor,
)

import larl
from larl.data.dataset import TransitionDataset

EXAMPLES = Path(__file__).parents[1] / "examples"
TABULAR_RUNS = {
    "run": (Corridor, labels),
    "run-dict-v1": (make_dict_corridor, None),
    "run-array-v1": (make_array_corridor, None),
}


def restore_dataset(run, env, tabular=True):
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular)
    dataset.restore_snapshot(run.history)
    return dataset


@pytest.mark.parametrize("name", TABULAR_RUNS)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_tabular_run_loads_whole_and_resumes(tmp_path, name, is_saved_again):
    make_env, function = TABULAR_RUNS[name]
    directory = shutil.copytree(EXAMPLES / name, tmp_path / "run")
    if is_saved_again:
        larl.load(directory).save(directory, overwrite=True)
    loaded = larl.load(directory)
    expected = json.loads((EXAMPLES / name / "summary.json").read_text())
    summary = json.loads(json.dumps(loaded.summary()))
    assert {"kind": "summary", "version": 1, **summary}.items() >= expected.items()
    assert loaded.traces == larl.load(EXAMPLES / name / "traces.jsonl")
    assert (
        larl.evaluate(loaded.policy, make_env(), function, episodes=1).mean_length == OPTIMAL_LENGTH
    )

    larl.train(make_env(), function, out=directory, resume=True, steps=loaded.steps + 200)
    resumed = larl.load(directory)
    assert resumed.steps == loaded.steps + 200
    assert resumed.traces[: loaded.episodes] == loaded.traces
    assert resumed.history.keys == loaded.history.keys
    assert (
        larl.evaluate(resumed.policy, make_env(), function, episodes=1).mean_length
        == OPTIMAL_LENGTH
    )
    dataset = restore_dataset(resumed, make_env())
    np.testing.assert_equal(dataset.get_observation(0), make_env().reset()[0])


def test_a_hashed_observation_is_reported_as_missing():
    dataset = restore_dataset(larl.load(EXAMPLES / "run-dict-v1"), make_dict_corridor())
    assert not dataset.has_raw_observations
    with pytest.raises(larl.LarlError, match="version 1 checkpoint"):
        dataset.relabel_transitions(labels)


@pytest.mark.deep
def test_a_deep_run_recovers_its_observations_and_resumes(tmp_path):
    make_env = partial(make_array_corridor, continuous_actions=True)
    directory = shutil.copytree(EXAMPLES / "run-deep-v1", tmp_path / "run")
    loaded = larl.load(directory)
    dataset = restore_dataset(loaded, make_env(), tabular=False)
    assert repr(dataset.get_observation(0)) == repr(make_env().reset()[0])
    relabeled = dataset.relabel_transitions(lambda _, a, obs, info: labels(_, a, obs[0], info))
    assert list(relabeled.to_sample().iter_traces()) == loaded.traces

    arguments = {"method": "deep", "options": loaded.settings.options, "steps": loaded.steps + 20}
    larl.train(make_env(), out=directory, resume=True, **arguments)
    assert larl.load(directory).traces[: loaded.episodes] == loaded.traces
