"""From a table to a model: encode it, then fit it where it lies."""

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.definitions import KernelFunction
from svmcli.kernels.features import Features
from svmcli.model.model import Model
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.training.elimination import selected
from svmcli.training.encoding import prepare
from svmcli.training.kernel_checks import PrecisionError
from svmcli.training.large import cells, streamed
from svmcli.training.machines import fit_machine, recipe_for, require_sound
from svmcli.training.stores import MemoryStore, Store


def fit_model(
    data: Dataset,
    settings: Settings,
    control: Control,
    *,
    kernel_function: KernelFunction | None = None,
) -> Model:
    store = MemoryStore(selected(data, settings, control))
    return fit_store(store, settings, control, kernel_function)


def fit_store(
    store: Store,
    settings: Settings,
    control: Control,
    kernel_function: KernelFunction | None = None,
) -> Model:
    """The one way from typed rows to a model, whether they are in memory, on disk or remote."""
    encoder, sample, totals = prepare(store, settings, control)
    try:
        if isinstance(store, MemoryStore):
            machine = fit_machine(store.chunk, settings, control, kernel_function=kernel_function)
        else:
            recipe = recipe_for(settings, sample, totals, control, kernel_function)
            fit = cells.fit_stored if settings.cell_size else streamed.fit
            machine = fit(recipe, store, sample, totals, control)
            require_sound(machine, control)
    except PrecisionError as error:
        raise SvmError(f"{error} {_largest_column(encoder, sample.features)}") from None
    return Model(encoder, machine)


def _largest_column(encoder: Encoder, features: Features) -> str:
    sizes = np.abs(features.dense).max(axis=0, initial=0)
    if encoder.scale != "none" or not len(sizes) or sizes.max() <= 10:
        return "Lower -C, --gamma or --degree."
    name = encoder.feature_names[int(sizes.argmax())]
    return f"Column {name!r} reaches {sizes.max():.3g}: use --scale standard."
