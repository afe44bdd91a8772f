"""`larl.train` on observations with several features."""

import numpy as np
import pytest
from support.errand_variants import TupleObservations
from support.factored_worlds import Dials, HiddenKey, Warehouse, measure_optimality

import larl
from larl.agents.factored import FactoredPolicy
from larl.data.archive import write_archive


def train_with_advice(env, steps, **arguments):
    return larl.train(env, advice=env.create_advice(), steps=steps, **arguments)


@pytest.fixture(scope="module")
def noisy_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("factored") / "run"
    return train_with_advice(Warehouse(1, noise_count=5), 3_200, seed=1, out=directory)


def test_warehouse_is_solved_despite_random_features(noisy_run):
    assert noisy_run.world_model_kind == "factored"
    assert measure_optimality(noisy_run.policy, Warehouse(1, noise_count=5)) == pytest.approx(1)
    assert len(noisy_run.machine) == 4
    assert "does not generalise" not in noisy_run.verdict


def test_empty_battery_at_a_station_is_not_attributed_to_its_label():
    env = Warehouse(size=5, capacity=6)
    env.word = ("never",)
    run = larl.train(env, steps=600)
    arrays = run.history.arrays
    assert np.any((arrays["terminated"] == 1) & (arrays["symbol"] > 0))
    assert len(run.machine) == 1
    assert [finding["labels"] for finding in run.findings] == [[[]]]


def test_loaded_policy_is_optimal_from_an_unobserved_start(noisy_run, tmp_path):
    noisy_run.policy.save(tmp_path / "policy.npz")
    policy, env = larl.load(tmp_path / "policy.npz"), Warehouse(1, noise_count=5)
    env.initial_state = *env.charger, 2  # The charger is always left with a full battery.
    assert isinstance(policy, FactoredPolicy)
    assert policy.knows_observation(env.reset(seed=0)[0])
    assert measure_optimality(policy, env) == pytest.approx(1)
    with pytest.raises(larl.LarlError, match=r"observation\['battery'\] must be"):
        policy.act(env.reset())


def test_stored_world_model_plans_a_new_task(noisy_run, tmp_path):
    noisy_run.world_model.save(tmp_path / "model")
    model, env = larl.load(tmp_path / "model"), Warehouse(1, noise_count=5)
    env.word = "ship", "inspect", "pack", "pick"
    assert str(model).startswith("A factored world model")
    assert measure_optimality(larl.plan_policy(model, env.create_advice()), env) == pytest.approx(1)
    run = train_with_advice(env, 200, world_model=model)
    assert measure_optimality(run.policy, env) > 0.9


def test_resumed_run_keeps_the_factored_model(tmp_path):
    train_with_advice(Dials(count=3), 500, out=tmp_path / "run")
    run = train_with_advice(Dials(count=3), 520, out=tmp_path / "run", resume=True)
    assert run.world_model_kind == "factored"
    assert measure_optimality(run.policy, Dials(count=3)) == pytest.approx(1)


def test_reading_the_policy_does_not_change_the_run():
    first = train_with_advice(Dials(count=3), 400)
    second = train_with_advice(Dials(count=3), 400, on_check=lambda step, policy: None)
    assert np.array_equal(first.history.arrays["action"], second.history.arrays["action"])


def test_door_that_depends_on_an_earlier_label_is_passed():
    run = train_with_advice(HiddenKey(), 2_500)
    assert run.world_model_kind == "factored"
    assert measure_optimality(run.policy, HiddenKey()) > 0.95


def test_two_coordinates_keep_the_tabular_run():
    class UndeclaredTuple(TupleObservations):
        def __init__(self):
            super().__init__()
            self.observation_space = type(self.observation_space)([])

    runs = [larl.train(env(), steps=1_000) for env in (TupleObservations, UndeclaredTuple)]
    assert runs[0].world_model_kind == "tabular"
    assert np.array_equal(*(run.history.arrays["action"] for run in runs))


def test_policy_file_with_a_wrong_shape_is_refused(tmp_path):
    features = [[[0], 0, 3]]
    memory = [larl.RewardMachine("0", []).to_json()]
    document = {"memory": memory, "features": features, "space": features, "held_out_error": 0.0}
    arrays = {"choices": np.zeros((1, 3), np.int32), "actions": np.arange(2)}
    write_archive(tmp_path / "policy.npz", "factored_policy", document, arrays)
    with pytest.raises(larl.LarlError, match="shape does not match"):
        larl.load(tmp_path / "policy.npz")


def test_check_accepts_random_features():
    report = str(larl.check(Warehouse(noise_count=5)))
    assert "The factored world model predicts" in report
    assert "The method for this environment: plan" in report
