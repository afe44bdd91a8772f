"""A `NeuralModel` as JSON data and arrays. Loading checks every index for the kernels."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from larl.world_models.neural.config import PlannerConfig
from larl.world_models.neural.dynamics import Contacts, Dynamics
from larl.world_models.neural.model import DataStatistics, NeuralModel
from larl.world_models.neural.regions import RegionTable
from larl.world_models.neural.transitions import MAX_PROPOSITIONS

type Arrays = Mapping[str, NDArray[Any]]

_MAX_CONFIG_VALUE = 100_000


class ModelDocument(TypedDict):
    names: list[str]
    has_discrete_actions: bool
    planner: PlannerConfig


def serialize_model(model: NeuralModel) -> tuple[dict[str, Any], Arrays]:
    document = {
        "names": list(model.names),
        "has_discrete_actions": model.has_discrete_actions,
        "planner": asdict(model.config),
    }
    parts = model.dynamics, model.dynamics.contacts, model.regions, model.statistics
    arrays = {
        f"{type(part).__name__}.{name}": np.ascontiguousarray(value)
        for part in parts
        for name, value in part._asdict().items()
        if name != "contacts"
    }
    return document, arrays


def deserialize_model(document: ModelDocument, arrays: Arrays) -> NeuralModel:
    """Raises ValueError unless the arrays are consistent."""
    config, names = document["planner"], tuple(document["names"])
    _validate_config(config)
    try:
        parts = {
            part: [
                np.array(arrays[f"{part.__name__}.{x}"]) for x in part._fields if x != "contacts"
            ]
            for part in (Dynamics, Contacts, RegionTable, DataStatistics)
        }
        dynamics = Dynamics._make([*parts[Dynamics], Contacts(*parts[Contacts])])
        regions, statistics = (
            RegionTable(*parts[RegionTable]),
            DataStatistics(*parts[DataStatistics]),
        )
        is_discrete = document["has_discrete_actions"]
        model = NeuralModel(names, is_discrete, dynamics, regions, statistics, config)
        _validate_arrays(model)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"an array is missing or has too few axes: {error!s:.80}") from error
    return model


def _validate_config(config: PlannerConfig) -> None:
    counts = [value for value in asdict(config).values() if isinstance(value, int)]
    if not (
        0 < min(counts) <= max(counts) <= _MAX_CONFIG_VALUE
        and config.graph_particle_count <= config.particle_count <= MAX_PROPOSITIONS
        and 1 < config.candidate_count <= config.bank_size
        and config.stride <= config.horizon
    ):
        raise ValueError("the planner's configuration is out of range")


def _validate_arrays(model: NeuralModel) -> None:
    dynamics, contacts, regions = model.dynamics, model.dynamics.contacts, model.regions
    size, inputs = model.state_size, model.state_size + model.action_size
    members, _, hidden = dynamics.hidden_bias.shape
    contact_count, particles = contacts.partner_bounds.shape[1], model.config.particle_count
    count, width = regions.features.shape
    statistics, single, double, integer = model.statistics, np.float32, np.float64, np.int64
    expected: list[tuple[NDArray[Any], Any, tuple[int, ...]]] = [
        (dynamics.input_weight, single, (members, inputs + 3 * contact_count, hidden + size + 1)),
        (dynamics.input_bias, single, (members, 1, hidden + size + 1)),
        (dynamics.hidden_weight, single, (members, hidden, hidden)),
        (dynamics.hidden_bias, single, (max(members, 1), 1, hidden)),
        (dynamics.output_weight, single, (members, hidden, size + 1)),
        (dynamics.bounds, single, (2, size + 1)),
        (contacts.weight, single, (inputs, 2 * contact_count)),
        (contacts.bias, single, (2 * contact_count,)),
        (contacts.partner_bounds, single, (2, contact_count)),
        *((array, integer, (count,)) for array in regions[:4]),
        (regions.features, integer, (count, width)),
        (regions.centers, double, (count, width)),
        (regions.scales, double, (count, width)),
        (regions.matrices, single, (count, width + 1, width + 1, particles)),
        (regions.variances, single, (count,)),
        (regions.quantiles, single, (count, particles)),
        (statistics.scale, single, (size,)),
        (statistics.bounds, single, (2, size)),
        (statistics.step_sizes, double, (inputs,)),
        (statistics.errors, double, (model.config.horizon + 2, inputs)),
        (statistics.nodes, single, (len(statistics.nodes), size)),
        (statistics.masks, integer, (len(statistics.masks),)),
        (statistics.rewards, double, (2,)),
    ]
    for array, dtype, shape in expected:
        if (array.dtype, array.shape) != (dtype, shape) or not np.isfinite(array).all():
            found = array.dtype.name, array.shape
            raise ValueError(f"expected finite {dtype.__name__} of shape {shape}, got {found}")
    limits = [
        (regions.delays, 2), (regions.on_entry, 2), (regions.sizes, width + 1),
        (regions.features, inputs), (regions.bits, 2 << len(model.names)),
        (statistics.masks[:1], 1),
    ]  # fmt: skip
    is_in_range = all(((array >= 0) & (array < limit)).all() for array, limit in limits)
    is_positive = (regions.scales > 0).all() and (statistics.scale > 0).all()
    is_sorted = len(statistics.masks) and (np.diff(statistics.masks) > 0).all()
    if not (is_in_range and is_positive and is_sorted and len(model.names) <= MAX_PROPOSITIONS):
        raise ValueError("an index or a scale of the model is out of range")
