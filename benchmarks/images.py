"""The accuracy of the image encoder on worlds of known state, and the memory that frames take.

    python benchmarks/images.py encoder --device cuda
    python benchmarks/images.py memory

The encoder is fitted to 200 frames. The error is that of the best affine map from its features to
the true state on the next 600 frames, as the RMS in pixels of the worst coordinate.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete

from larl.agents.deep.image_encoder import EncoderConfig, compute_residuals, fit_image_encoder
from larl.agents.deep.images import find_image_format
from larl.agents.deep.keypoints import KeypointConfig
from larl.data.archive import read_archive, write_archive
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot, SnapshotDocument

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.image_worlds import draw_sprites, pan_camera, record_zones

TRAINING_FRAMES, TEST_FRAMES, SEEDS = 200, 600, range(101, 106)
FRAME_SHAPE, FRAME_COUNT = (84, 84, 3), 20_000
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (30, 30, 255)
WORLDS = {
    "Zones": record_zones,
    "Two objects, pixel noise": partial(draw_sprites, sprites=((4, BLUE), (1.5, RED)), noise=8),
    "Three objects": partial(draw_sprites, sprites=((5, BLUE), (3, GREEN), (1.5, RED))),
    "Two objects of one color": partial(draw_sprites, sprites=((4, RED), (2, RED))),
    "One object and a lamp": partial(draw_sprites, has_lamp=True),
    "Moving camera": pan_camera,
}
CONFIGS = {
    "Trained": EncoderConfig(),
    "Random network": EncoderConfig(KeypointConfig(learning_rate=0)),
}


def measure_encoder(images, states, config, seed, device):
    image_format = find_image_format(Box(0, 255, images.shape[1:], np.uint8))
    frames = image_format.convert_images(images)[:, 0]
    encoder = fit_image_encoder(frames[:TRAINING_FRAMES].to(device), config, seed)
    features = encoder.encode_frames(frames[TRAINING_FRAMES:])
    residuals = compute_residuals(torch.tensor(states[TRAINING_FRAMES:]).float(), features)
    return features.shape[1], float(residuals.std(dim=0).max())


def report_encoder(device):
    for name, record_world in WORLDS.items():
        recordings = {seed: record_world(seed, TRAINING_FRAMES + TEST_FRAMES) for seed in SEEDS}
        for config_name, config in CONFIGS.items():
            results = (measure_encoder(*data, config, s, device) for s, data in recordings.items())
            sizes, errors = zip(*results, strict=True)
            print(
                f"{name}, {config_name}: {min(sizes)} to {max(sizes)} features, "
                f"median error {statistics.median(errors):.2f}, worst {max(errors):.2f}",
                flush=True,
            )


def get_peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def report_memory():
    """Record, save and load random frames in one process."""
    initial_bytes, rng = get_peak_bytes(), np.random.default_rng(0)
    dataset = TransitionDataset(Box(0, 255, FRAME_SHAPE, np.uint8), Discrete(2), tabular=False)
    for _ in range(FRAME_COUNT):
        state = dataset.observations.add_observation(rng.integers(256, size=FRAME_SHAPE, dtype="B"))
        dataset.add_transition(state, 0, state, 0, 0.0, False)
    with tempfile.TemporaryDirectory() as directory:
        path, start_time = Path(directory) / "frames.npz", time.process_time()
        write_archive(path, "frames", *dataset.create_snapshot().to_document())
        del dataset
        with read_archive(path, "frames", SnapshotDocument) as (document, arrays):
            DatasetSnapshot.from_document(document, arrays)
        print(
            f"Bytes per frame: {np.prod(FRAME_SHAPE):,} raw, "
            f"{(get_peak_bytes() - initial_bytes) // FRAME_COUNT:,} of peak memory, "
            f"{path.stat().st_size // FRAME_COUNT:,} on disk. "
            f"Saved and loaded in {time.process_time() - start_time:.1f} s of CPU time."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", choices=["encoder", "memory"])
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.benchmark == "encoder":
        report_encoder(args.device)
    else:
        report_memory()


if __name__ == "__main__":
    main()
