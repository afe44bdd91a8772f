"""Image observations of known states, for testing the encoder on worlds unlike the zones."""

import numpy as np

import larl

SIZE = 48


def walk_randomly(rng, step_count, step_size=2.0):
    """Pixel positions of a random walk that is reflected at the borders."""
    path = rng.uniform(0, 40, 2) + rng.normal(0, step_size, (step_count, 2)).cumsum(axis=0)
    return 4 + np.abs(path % 80 - 40)


def draw_square(image, center, radius, color):
    rows, columns = np.abs(np.arange(SIZE) + 0.5 - center[:, None]) <= radius
    image[np.ix_(rows, columns)] = color


def draw_sprites(seed, step_count, sprites=((2, (255, 0, 0)),), noise=0, has_lamp=False):
    """Squares of (radius, color) that move independently over a random texture."""
    rng = np.random.default_rng(seed)
    images = np.tile(rng.uniform(40, 160, (SIZE, SIZE, 3)), (step_count, 1, 1, 1))
    states = []
    if has_lamp:
        states.append(np.arange(step_count)[:, None] // 30 % 2)
        images[states[0][:, 0] == 1, 2:7, 2:7] = 255, 255, 0
    for radius, color in sprites:
        states.append(walk_randomly(rng, step_count))
        for image, center in zip(images, states[-1], strict=True):
            draw_square(image, center, radius, color)
    images += rng.normal(0, noise, images.shape) if noise else 0
    return images.clip(0, 255).astype(np.uint8), np.hstack(states)


def pan_camera(seed, step_count):
    """A window that moves over a smooth landscape, so that there is no static background."""
    rng = np.random.default_rng(seed)
    positions = walk_randomly(rng, step_count)
    pixels = np.stack(np.mgrid[:SIZE, :SIZE], axis=-1) + positions[:, None, None]
    waves = np.sin(pixels @ rng.normal(0, 0.05, (2, 3)) + rng.uniform(0, 6, 3))
    return (127 + 127 * waves).astype(np.uint8), positions


def record_zones(seed, step_count):
    env, rng = (
        larl.find_task(f"zones-pixels-{seed}").make_env().unwrapped,
        np.random.default_rng(seed),
    )
    images, states = [], []
    for step in range(step_count):
        images.append(
            env.step(rng.integers(4))[0] if step % 200 else env.reset(seed=seed + step)[0]
        )
        states.append(env.position * SIZE / 2)
    return np.array(images), np.array(states)
