"""From examples in memory to a machine, or to one for each cost along a path."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, UsageError
from svmcli.kernels.definitions import KernelFunction, import_kernel
from svmcli.kernels.features import Features
from svmcli.model.machine import Machine
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import SMALL_KERNEL
from svmcli.training.backends.abilities import INTERRUPTIBLE
from svmcli.training.examples import Examples, Totals
from svmcli.training.kernel_checks import PrecisionError
from svmcli.training.large import cells
from svmcli.training.recipe import Recipe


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
    examples = _for_kernel(examples, settings)
    recipe = recipe_for(settings, examples, Totals.of(examples), control, kernel_function)
    recipe = replace(recipe, keep_coefficients=keep_coefficients)
    if recipe.cell_size:
        machine = cells.fit(recipe, examples, control)
    else:
        machine = replace(recipe, small_rows=small_rows).fit(examples, control)
    require_sound(machine, control)
    return machine


def fit_path(
    examples: Examples, settings: Settings, costs: Sequence[float], control: Control
) -> Iterator[Machine]:
    """A machine for each rising cost, good enough to compare; the same one once C is no matter."""
    if settings.backend != "native" or settings.penalty == "l1" or math.inf in costs:
        for cost in costs:
            yield fit_machine(examples, replace(settings, C=cost, lam=None), control)
        return
    examples = _for_kernel(examples, settings)
    recipe = recipe_for(settings, examples, Totals.of(examples), control, None)
    if recipe.cell_size:
        yield from cells.path(recipe, examples, costs, control)
    else:
        yield from recipe.path(examples, costs, control)


def recipe_for(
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
    return Recipe.of(settings, sample, totals, function)


def _for_kernel(examples: Examples, settings: Settings) -> Examples:
    """A precomputed kernel needs to know which column belongs to each row."""
    if settings.kernel != "precomputed":
        return examples
    values = examples.features.to_dense()
    columns = (examples.rows - 1).astype(np.int32)
    if examples.features.levels or values.shape[1] <= columns.max():
        raise SvmError(
            "A precomputed kernel needs a numeric column for each training row, in row order: "
            f"{columns.max() + 1} columns, not {examples.features.dense.shape[1]}."
        )
    return replace(examples, features=Features(values, columns[:, None], values.shape[1]))


def require_sound(machine: Machine, control: Control) -> None:
    certificate = machine.certificate
    hopeless = certificate.stopped_early and not control.expired and (certificate.gap or 0) > 0.5
    finite = np.isfinite(certificate.objective) and np.isfinite(machine.bias).all()
    if hopeless or not finite:
        raise PrecisionError("Rounding errors swamp this problem.")
