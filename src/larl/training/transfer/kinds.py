"""The registry of world models: one entry makes a model storable, plannable and transferable."""

from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from larl.agents.policy import Policy
from larl.automata.parsing import build_parser
from larl.data.archive import read_archive_kind
from larl.data.snapshot import DatasetSnapshot
from larl.errors import LarlError
from larl.training.settings import Settings
from larl.training.transfer.model import LearnedWorldModel, ModelInfo


class ModelKind(NamedTuple):
    model_class: str
    """The path of a `LearnedWorldModel`. It is imported on use, as it loads Numba kernels."""
    policy_classes: str
    """The space-separated class names of the policies whose runs have this model."""


MODEL_KINDS = {
    "tabular_world_model": ModelKind(
        "larl.training.transfer.tabular:TabularModel", "TabularPolicy"
    ),
    "factored_world_model": ModelKind(
        "larl.training.transfer.factored:FactoredModel", "FactoredPolicy"
    ),
    "memory_world_model": ModelKind("larl.training.transfer.memory:MemoryModel", "MemoryPolicy"),
    "grid_world_model": ModelKind("larl.training.transfer.grid:GridModel", "GridPolicy"),
    "neural_world_model": ModelKind(
        "larl.training.transfer.neural:NeuralWorldModel", "PlanningPolicy DeepPolicy"
    ),
}
"""By the `kind` of the model's class and of its files."""


def extract_world_model(
    policy: Policy, history: DatasetSnapshot, settings: Settings, prior: LearnedWorldModel | None
) -> LearnedWorldModel:
    info = ModelInfo.from_history(history, settings, prior.info if prior else None)
    paths = {name: x.model_class for x in MODEL_KINDS.values() for name in x.policy_classes.split()}
    for policy_class in type(policy).__mro__:
        if path := paths.get(policy_class.__name__):
            return _prepare_model_class(path).from_run(policy, history, info, prior)
    raise make_method_error(settings.method)


def load_world_model(path: Path) -> LearnedWorldModel:
    kind = read_archive_kind(path)
    if kind not in MODEL_KINDS:
        raise LarlError(f"{path} holds a {kind:.40}, which is no known world model. Upgrade larl.")
    return _prepare_model_class(MODEL_KINDS[kind].model_class).load_file(path)


def _prepare_model_class(path: str) -> type[LearnedWorldModel]:
    """Also builds the formula parser, which would be most of the first plan's latency."""
    build_parser()
    model_class: type[LearnedWorldModel] = resolve_name(path)
    return model_class


def make_method_error(method: str) -> LarlError:
    return LarlError(f'method="{method}" has no world model. Use method="plan" or "deep".')
