"""Exact, fast and clear support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svmcli.api.scoring import evaluate, explain, loss, predict
    from svmcli.api.training import Fit, train
    from svmcli.api.tuning import tune
    from svmcli.errors import NotSeparableError, SvmError, UsageError
    from svmcli.estimators import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
    from svmcli.model.file.container import load, save
    from svmcli.model.model import Model
    from svmcli.runtime import Control

__all__ = [
    "SVC",
    "SVR",
    "Control",
    "Fit",
    "LinearSVC",
    "LinearSVR",
    "Model",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SvmError",
    "UsageError",
    "evaluate",
    "explain",
    "load",
    "loss",
    "predict",
    "save",
    "train",
    "tune",
]

_HOMES = {
    "api.scoring": ("evaluate", "explain", "loss", "predict"),
    "api.training": ("Fit", "train"),
    "api.tuning": ("tune",),
    "runtime": ("Control",),
    "errors": ("NotSeparableError", "SvmError", "UsageError"),
    "estimators": ("SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"),
    "model.model": ("Model",),
    "model.file.container": ("load", "save"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import svmcli` and `svm --help` stay quick."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"svmcli.{module}"), name)
    raise AttributeError(f"module 'svmcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
