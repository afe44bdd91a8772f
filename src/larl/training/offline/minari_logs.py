"""A Minari dataset, read into a `TransitionDataset`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gymnasium.spaces import Discrete
lazy import minari
lazy from minari.dataset.minari_storage import MinariStorage

from larl.automata.logs.cells import parse_label, parse_number
from larl.data.actions import list_actions
from larl.data.dataset import TransitionDataset
from larl.data.labeling import LabelingFunction, LabelReader
from larl.data.observations import compute_key
from larl.errors import LarlError


def is_minari_dataset(source: object) -> bool:
    return hasattr(source, "iterate_episodes")


def open_minari_directory(directory: Path) -> Any:
    """The dataset in `directory`, which has the subdirectory `data`."""
    try:
        metadata = MinariStorage.read_raw_metadata(directory / "data")
        # Without them, Minari would import and run the environment that the metadata names.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("its metadata has no spaces")
        return minari.MinariDataset(directory / "data")
    except ImportError as error:
        raise LarlError(
            f"Reading {directory} needs a package: pip install minari. ({error})"
        ) from error
    except (ValueError, KeyError, AssertionError) as error:
        raise LarlError(f"{directory} is not a valid Minari dataset: {error!s:.200}.") from error


def read_minari_dataset(source: Any, labels: LabelingFunction | None) -> TransitionDataset:
    """Without `labels`, each step's label is `infos["labels"]`."""
    is_continuous = list_actions(source.action_space, integer_box=True) is None
    action_space = Discrete(1) if is_continuous else source.action_space
    dataset = TransitionDataset(source.observation_space, action_space, tabular=True)
    if is_continuous:  # The distinct actions are listed as they occur.
        dataset.actions = []
    action_indices = {compute_key(action): index for index, action in enumerate(dataset.actions)}
    reader = LabelReader(labels)
    for episode in source.iterate_episodes():
        infos = episode.infos or {}
        if labels is None and "labels" not in infos:
            raise LarlError(
                f'Episode {episode.id} of the Minari dataset has no infos["labels"]. '
                "Pass labels=function."
            )
        observation = _select_step(episode.observations, 0)
        state = dataset.observations.add_observation(observation)
        reader.begin_episode(observation, {})
        # Minari's DataCollector stores the info of the reset before those of the steps.
        with suppress(IndexError):
            names = None if labels else _select_step(infos["labels"], -1 - len(episode))
            if label := parse_label(names):
                alias = dataset.add_reset_state(state)
                dataset.add_reset_step(alias, 0, state, dataset.add_label(label), {})
        for step in range(len(episode)):
            info = _select_step(infos, step - len(episode))
            action = _select_step(episode.actions, step)
            observation = _select_step(episode.observations, step + 1)
            try:
                reward = parse_number(float(episode.rewards[step]))
                if is_continuous and compute_key(action) not in action_indices:
                    action_indices[compute_key(action)] = len(dataset.actions)
                    dataset.actions.append(action)
                if compute_key(action) not in action_indices:
                    raise LarlError(f"The action {action} is not in {source.action_space}.")
                label = (
                    reader.read_label(action, observation, info)
                    if labels
                    else parse_label(info["labels"])
                )
            except LarlError as error:
                raise LarlError(
                    f"The Minari dataset, episode {episode.id}, step {step} (from 0), with the "
                    f"reward {episode.rewards[step]}: {error}"
                ) from None
            next_state = dataset.observations.add_observation(observation)
            flags = bool(episode.terminations[step]), bool(episode.truncations[step])
            action_index, symbol = action_indices[compute_key(action)], dataset.add_label(label)
            dataset.add_transition(state, action_index, next_state, symbol, reward, *flags)
            state = next_state
        dataset.finish_episode()
    return dataset


def _select_step(values: Any, step: int) -> Any:
    """Minari stores a Dict or Tuple space as a dict or tuple of sequences, and text as bytes."""
    if isinstance(values, Mapping):
        return {key: _select_step(item, step) for key, item in values.items()}
    if isinstance(values, tuple):
        return tuple(_select_step(item, step) for item in values)
    value = values[step]
    return value.decode() if isinstance(value, bytes) else value
