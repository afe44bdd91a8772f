import tracemalloc
import zipfile
from typing import TypedDict

import numpy as np
import pytest
from gymnasium import spaces

from larl import LarlError
from larl.data import archive
from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot, SnapshotDocument

FRAME_SHAPE, FRAME_COUNT = (84, 84, 3), 3_000
TOTAL_BYTES = FRAME_COUNT * int(np.prod(FRAME_SHAPE))


class Document(TypedDict):
    history: SnapshotDocument


def make_dataset():
    space = spaces.Dict(image=spaces.Box(0, 255, FRAME_SHAPE, np.uint8), turn=spaces.Discrete(2))
    return TransitionDataset(space, spaces.Discrete(2), tabular=False)


def make_observation(index):
    image = np.zeros(FRAME_SHAPE, np.uint8)
    image[-1, -1, :2] = divmod(index, 256)
    return {"image": image, "turn": index % 2}


def record_frames(frame_count):
    dataset = make_dataset()
    for index in range(frame_count):
        state = dataset.observations.add_observation(make_observation(index))
        dataset.add_transition(max(state - 1, 0), 0, state, 0, 0.0, False)
    return dataset


def save_dataset(dataset, path):
    history, arrays = dataset.create_snapshot().to_document()
    archive.write_archive(path, "frames", {"history": history}, arrays)


def load_dataset(path):
    dataset = make_dataset()
    with archive.read_archive(path, "frames", Document) as (document, arrays):
        dataset.restore_snapshot(DatasetSnapshot.from_document(document["history"], arrays))
    return dataset


def test_frames_are_recorded_saved_and_loaded_without_a_second_copy(tmp_path):
    path = tmp_path / "frames.npz"
    tracemalloc.start()
    try:
        save_dataset(record_frames(FRAME_COUNT), path)
        restored = load_dataset(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1.5 * TOTAL_BYTES
    assert path.stat().st_size < 1.01 * TOTAL_BYTES
    states = [
        restored.observations.add_observation(make_observation(i)) for i in range(FRAME_COUNT)
    ]
    assert states == list(range(FRAME_COUNT))


def test_the_size_limit_refuses_only_compressed_archives(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1_000)
    save_dataset(record_frames(5), tmp_path / "stored.npz")
    assert load_dataset(tmp_path / "stored.npz").steps == 5
    np.savez_compressed(tmp_path / "compressed.npz", **np.load(tmp_path / "stored.npz"))
    with pytest.raises(LarlError, match="unpacks to more than"):
        load_dataset(tmp_path / "compressed.npz")


def test_a_missing_chunk_is_reported_as_corruption(tmp_path):
    save_dataset(record_frames(500), tmp_path / "whole.npz")
    with (
        zipfile.ZipFile(tmp_path / "whole.npz") as source,
        zipfile.ZipFile(tmp_path / "partial.npz", "w") as target,
    ):
        for name in source.namelist():
            if "#0" not in name:
                target.writestr(name, source.read(name))
    with pytest.raises(LarlError, match="instead of 500"):
        load_dataset(tmp_path / "partial.npz")
