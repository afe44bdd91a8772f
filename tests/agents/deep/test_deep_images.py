"""The state encoder on image observations. Imports of torch stay inside the tests."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support.image_worlds import draw_sprites, pan_camera

import larl
from larl import LarlError
from larl.data.dataset import TransitionDataset

pytestmark = pytest.mark.deep

IMAGE_SPACE = spaces.Box(0, 255, (48, 48, 3), np.uint8)
TWO_SPRITES = (4, (30, 30, 255)), (1.5, (255, 0, 0))


def add_observations(dataset, observations):
    for observation in observations:
        state = dataset.observations.add_observation(observation)
        dataset.add_transition(state, 0, state, 0, 0.0, False)


def make_trainer(space, observations, encoder=None):
    from larl.agents.deep.state_encoder import StateEncoderTrainer

    dataset = TransitionDataset(space, spaces.Discrete(2), tabular=False)
    add_observations(dataset, observations)
    return StateEncoderTrainer(dataset, 0, "cpu", encoder), dataset


def measure_linear_error(features, states):
    """The largest RMS error of the best affine map from `features` to a column of `states`."""
    inputs = np.column_stack([features, np.ones(len(features))])
    return (inputs @ np.linalg.lstsq(inputs, states)[0] - states).std(axis=0).max()


def test_each_moving_object_gets_two_coordinates_despite_noise():
    images, states = draw_sprites(0, 400, TWO_SPRITES, noise=8)
    encoder = make_trainer(IMAGE_SPACE, images[:200])[0].update_encoder()
    assert encoder.size == 4
    assert measure_linear_error(encoder.encode_observations(images[200:]), states[200:]) < 1


def test_a_moving_camera_is_encoded_without_a_static_background():
    images, states = pan_camera(0, 400)
    encoder = make_trainer(IMAGE_SPACE, images[::2])[0].update_encoder()
    assert measure_linear_error(encoder.encode_observations(images[1::2]), states[1::2]) < 2


def test_the_encoder_is_replaced_only_when_a_refit_finds_a_new_feature():
    images, states = draw_sprites(0, 1_800, has_lamp=True)
    is_lit = states[:, 0] == 1
    unlit_images = images[~is_lit]
    trainer, dataset = make_trainer(IMAGE_SPACE, unlit_images[:200])
    first_encoder = trainer.update_encoder()
    add_observations(dataset, unlit_images[200:600])
    assert trainer.update_encoder() is first_encoder
    add_observations(dataset, [*images[is_lit], *unlit_images[600:]])
    encoder = trainer.update_encoder()
    assert (first_encoder.size, encoder.size) == (2, 3)
    assert trainer.read_states().shape == (len(dataset.observations), 3)
    assert measure_linear_error(encoder.encode_observations(images[:300]), states[:300, :1]) < 0.1


def test_a_dict_with_a_grayscale_stack_gives_velocity_position_and_other_values():
    from larl.agents.deep.state_encoder import StateEncoder

    images, positions = draw_sprites(0, 301)
    frames = images[..., 0].astype(np.float32) / 255
    space = spaces.Dict(frames=spaces.Box(0, 1, (2, 48, 48)), mode=spaces.Discrete(2))
    observations = [{"frames": frames[step : step + 2], "mode": 1} for step in range(300)]
    encoder = make_trainer(space, observations)[0].update_encoder()
    vectors = encoder.encode_observations(observations)
    assert measure_linear_error(vectors[:, :2], np.diff(positions, axis=0)) < 0.7
    assert measure_linear_error(vectors[:, 2:4], positions[1:]) < 0.5
    assert (vectors[:, 4:] == [0, 1]).all()
    restored = StateEncoder.from_arrays(space, encoder.to_arrays())
    assert restored.encode_observation(observations[7]) == pytest.approx(vectors[7], abs=1e-3)
    assert make_trainer(space, observations[::-1], restored)[0].update_encoder() is restored


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((84, 84), (1, 1, 42, 42)),
        ((3, 48, 40), (1, 3, 48, 40)),
        ((400, 600, 3), (1, 3, 40, 60)),
        ((4, 48, 48), (4, 1, 48, 48)),
        ((2, 48, 48, 3), (2, 3, 48, 48)),
        ((2, 3, 48, 48), (2, 3, 48, 48)),
        ((7, 7, 3), None),
        ((100, 3), None),
        ((5_000,), None),
        ((30, 30, 30), None),
    ],
)
def test_image_layouts_are_recognized(shape, expected):
    from larl.agents.deep.images import find_image_format

    image_format = find_image_format(spaces.Box(0, 255, shape, np.uint8))
    assert expected == (image_format and image_format.convert_images([np.zeros(shape)]).shape[1:])


def test_constant_images_give_one_constant_feature():
    trainer, _ = make_trainer(IMAGE_SPACE, np.zeros((200, 48, 48, 3), np.uint8))
    assert trainer.update_encoder() is trainer.encoder
    assert trainer.read_states().tolist() == [[0]]


def test_invalid_images_and_weights_are_rejected():
    from larl.agents.deep.state_encoder import StateEncoder

    encoder = make_trainer(IMAGE_SPACE, [])[0].encoder
    with pytest.raises(LarlError, match=r"shape \(3, 48, 48\). Expected \(48, 48, 3\)"):
        encoder.encode_observation(np.zeros((3, 48, 48)))
    with pytest.raises(LarlError, match="NaN"):
        encoder.encode_observation(np.full((48, 48, 3), np.nan))
    for arrays in {"0.readout": np.zeros((5, 1), np.float32)}, {"1.scale": np.ones(1)}:
        with pytest.raises(ValueError, match="image encoder"):
            StateEncoder.from_arrays(IMAGE_SPACE, encoder.to_arrays() | arrays)


def test_a_run_on_images_is_saved_and_resumed_with_its_encoder(tmp_path):
    def make_env():
        return gym.wrappers.TimeLimit(larl.find_task("zones-pixels").make_env(), 100)

    arguments = {"method": "deep", "out": tmp_path}
    policy = larl.train(make_env(), steps=320, **arguments).policy
    before, after = (
        larl.evaluate(each, make_env(), episodes=1) for each in (policy, larl.load(tmp_path).policy)
    )
    assert before.episodes == after.episodes
    resumed = larl.train(make_env(), steps=330, resume=True, **arguments).policy
    image = make_env().reset(seed=0)[0]
    first, second = (each.encoder.encode_observation(image).tolist() for each in (policy, resumed))
    assert first == second and len(first) == 2


def test_an_absent_device_is_an_error_and_auto_is_not():
    import torch

    from larl.agents.deep.device import resolve_device

    assert resolve_device("auto") == ("cuda" if torch.cuda.is_available() else "cpu")
    for device in "cuda:99", "gpu", 0:
        with pytest.raises(LarlError, match="does not find on this machine"):
            larl.train("zones", steps=10, options={"device": device})
