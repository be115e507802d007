"""From a table to a model: encode it, choose what was left open, and fit it where it lies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, UsageError
from svmcli.kernels.definitions import KernelFunction, import_kernel
from svmcli.kernels.features import Features
from svmcli.model.machine import Machine
from svmcli.model.model import Model
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import SMALL_KERNEL
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.training.backends.abilities import INTERRUPTIBLE
from svmcli.training.elimination import selected
from svmcli.training.examples import Examples, Totals, encode, overview
from svmcli.training.kernel_checks import PrecisionError
from svmcli.training.large import cells, streamed
from svmcli.training.recipe import Recipe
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
    encoder = encode(store, settings)
    sample, totals = overview(store, control)
    try:
        if settings.learn_relevance:
            from svmcli.training.relevance import with_relevance  # it fits through this module

            encoder, weigh = with_relevance(encoder, sample, settings, control)
            store.map(weigh)
            sample = store.chunk if isinstance(store, MemoryStore) else weigh(sample)
        recipe = _recipe(settings, sample, totals, control, kernel_function)
        if isinstance(store, MemoryStore):
            machine = _fit_held(recipe, store.chunk, control, SMALL_KERNEL)
        elif settings.cell_size:
            machine = cells.fit_stored(recipe, store, sample, totals, control)
        else:
            machine = streamed.fit(recipe, store, sample, totals, control)
        _require_sound(machine, control)
    except PrecisionError as error:
        raise SvmError(f"{error} {_largest_column(encoder, sample.features)}") from None
    return Model(encoder, machine)


def fit_machine(
    examples: Examples,
    settings: Settings,
    control: Control,
    *,
    kernel_function: KernelFunction | None = None,
    keep_coefficients: bool = False,
    small_rows: int = SMALL_KERNEL,
) -> Machine:
    """A kernel fit with the work of `small_rows` or less is solved to rounding, without Numba."""
    recipe = _recipe(settings, examples, Totals.of(examples), control, kernel_function)
    recipe = replace(recipe, keep_coefficients=keep_coefficients)
    machine = _fit_held(recipe, examples, control, small_rows)
    _require_sound(machine, control)
    return machine


def fit_path(
    examples: Examples, settings: Settings, costs: Sequence[float], control: Control
) -> Iterator[Machine]:
    """A machine for each rising cost, good enough to compare; the same one once C is no matter."""
    if settings.backend != "native" or settings.penalty == "l1" or math.inf in costs:
        for cost in costs:
            yield fit_machine(examples, replace(settings, C=cost, lam=None), control)
        return
    recipe = _recipe(settings, examples, Totals.of(examples), control, None)
    if recipe.cell_size:
        yield from cells.path(recipe, examples, costs, control)
    else:
        yield from recipe.path(_for_kernel(examples, settings), costs, control)


def _recipe(
    settings: Settings,
    sample: Examples,
    totals: Totals,
    control: Control,
    function: KernelFunction | None,
) -> Recipe:
    if control.deadline < math.inf and settings.backend not in INTERRUPTIBLE:
        raise UsageError(
            f"The {settings.backend} backend cannot do --time-limit. Use --backend native."
        )
    if settings.custom_kernel and function is None:
        function = import_kernel(settings.kernel)
    if settings.learn_relevance and sample.relevance is None:
        from svmcli.training.relevance import learn_relevance  # it fits through this module

        sample = replace(sample, relevance=learn_relevance(sample, settings, control))
    return Recipe.of(settings, _for_kernel(sample, settings), totals, function)


def _fit_held(recipe: Recipe, examples: Examples, control: Control, small_rows: int) -> Machine:
    if recipe.cell_size:
        return cells.fit(recipe, examples, control)
    examples = _for_kernel(examples, recipe.settings)
    return replace(recipe, small_rows=small_rows).fit(examples, control)


def _for_kernel(examples: Examples, settings: Settings) -> Examples:
    """A precomputed kernel needs to know which column belongs to each row."""
    if settings.kernel != "precomputed":
        return examples
    values, columns = examples.features.to_dense(), (examples.rows - 1).astype(np.int32)
    if examples.features.levels or values.shape[1] <= columns.max():
        raise SvmError(
            "A precomputed kernel needs a numeric column for each training row, in row order: "
            f"{columns.max() + 1} columns, not {examples.features.dense.shape[1]}."
        )
    return replace(examples, features=Features(values, columns[:, None], values.shape[1]))


def _require_sound(machine: Machine, control: Control) -> None:
    certificate = machine.certificate
    hopeless = certificate.stopped_early and not control.expired and (certificate.gap or 0) > 0.5
    finite = np.isfinite(certificate.objective) and np.isfinite(machine.bias).all()
    if hopeless or not finite:
        raise PrecisionError("Rounding errors swamp this problem.")


def _largest_column(encoder: Encoder, features: Features) -> str:
    sizes = np.abs(features.dense).max(axis=0, initial=0)
    if encoder.scale != "none" or not len(sizes) or sizes.max() <= 10:
        return "Lower -C, --gamma or --degree."
    name = encoder.feature_names[sizes.argmax()]
    return f"Column {name!r} reaches {sizes.max():.3g}: use --scale standard."
