"""From a data set to a model: encode, split into parts, fit each with a backend, put together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.errors import NotSeparableError, SvmError, UsageError, Witness, notices
from svmcli.kernels.definitions import Kernel, KernelFunction, import_kernel
from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Machine
from svmcli.model.model import Model
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import SMALL_KERNEL
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.training import native, sgd, subproblems
from svmcli.training.backends import INTERRUPTIBLE
from svmcli.training.examples import Examples, class_weights, prepare, resolve
from svmcli.training.formulations import fit_of_weights
from svmcli.training.hard_margin import Overlap
from svmcli.training.kernel_checks import PrecisionError, checked
from svmcli.training.subproblems import Subproblem, SubproblemFit


def fit_model(
    data: Dataset,
    settings: Settings,
    control: Control,
    *,
    kernel_function: KernelFunction | None = None,
) -> Model:
    if settings.custom_kernel and kernel_function is None:
        kernel_function = import_kernel(settings.kernel)
    encoder, examples = prepare(data, settings)
    try:
        machine = fit_machine(examples, settings, control, kernel_function=kernel_function)
    except PrecisionError as error:
        raise SvmError(f"{error} {_largest_column(encoder, examples.features)}") from None
    if (
        machine.weights is None
        and len(examples) >= 20
        and machine.support.count > 0.95 * len(examples)
    ):
        advice = "Try other values of -C and --gamma, as `svm tune` does."
        if encoder.scale == "none" and np.abs(examples.features.dense).max(initial=0) > 100:
            advice = _largest_column(encoder, examples.features)
        if settings.task == "classify":
            notices.warning(
                f"Nearly every row is a support vector: it may predict poorly. {advice}"
            )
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
    if control.deadline < math.inf and settings.backend not in INTERRUPTIBLE:
        raise UsageError(
            f"The {settings.backend} backend cannot do --time-limit. Use --backend native."
        )
    job = _Job(examples, settings, kernel_function, control)
    # Large parts first, so that the threads finish together.
    order = sorted(range(len(job.parts)), key=lambda position: -len(job.parts[position].index))
    todo = [job.parts[i].loaded() if control.cluster else job.parts[i] for i in order]
    work = sum((len(part.index) * part.rule.n_functions + 150) ** 3 for part in todo)
    small = work <= (small_rows + 150) ** 3
    try:
        pieces = control.jobs(partial(_fit_part, job.settings, job.kernel, small), todo)
    except Overlap as overlap:
        raise _not_separable(overlap, examples, job.settings) from None
    machine = job.machine([pieces[i] for i in np.argsort(order)], job.settings, keep_coefficients)
    certificate = machine.certificate
    hopeless = certificate.stopped_early and not control.expired and (certificate.gap or 0) > 0.5
    if hopeless or not np.isfinite([certificate.objective, *machine.bias]).all():
        raise PrecisionError("Rounding errors swamp this problem.")
    return machine


def fit_path(
    examples: Examples, settings: Settings, costs: Sequence[float], control: Control
) -> Iterator[Machine]:
    """A machine for each rising cost, good enough to compare; the same one once C is no matter."""
    function = import_kernel(settings.kernel) if settings.custom_kernel else None
    if settings.backend != "native" or settings.penalty == "l1" or math.inf in costs:
        for cost in costs:
            at_cost = replace(settings, C=cost, lam=None)
            yield fit_machine(examples, at_cost, control, kernel_function=function)
        return
    job = _Job(examples, settings, function, control)
    each = replace(control, memory=control.bytes_allowed // len(job.parts), on_progress=None)
    paths = [native.path(part, job.settings, job.kernel, each, costs) for part in job.parts]
    previous: list[SubproblemFit] = []
    for cost in costs:
        pieces = [next(path) for path in paths]
        if pieces != previous:
            machine = job.machine(pieces, replace(job.settings, C=cost), keep_coefficients=False)
        previous = pieces
        yield machine


class _Job:
    """What the parts of one fit share."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        function: KernelFunction | None,
        control: Control,
    ) -> None:
        if settings.kernel == "precomputed":
            examples = _with_kernel_columns(examples)
        self.examples, self.settings = examples, resolve(settings, examples)
        self.kernel = checked(
            Kernel.of(self.settings, function, examples.relevance), examples.features
        )
        if settings.hard_margin and not self.kernel.definite:
            raise SvmError("An indefinite kernel has no hard margin. Give a finite -C.")
        self.rule = DecisionRule.of(self.settings, len(examples.classes) or 2)
        self.class_weights = class_weights(settings, examples.classes, examples.class_totals)
        if settings.task == "classify" and not (self.class_weights * examples.class_totals).all():
            raise SvmError("Every class needs rows with a weight above 0.")
        hinges = len(examples) * max(2, self.rule.n_classes - 1)
        control.require_memory(
            16 * examples.features.cells + 100 * hinges,
            "This fit",
            "Allow more with --memory, train on a sample of the rows, or fit a linear model, "
            "which reads a large file in pieces.",
        )
        self.parts = subproblems.split(examples, self.rule, self.class_weights)

    def machine(
        self, pieces: list[SubproblemFit], settings: Settings, keep_coefficients: bool
    ) -> Machine:
        linear = settings.kernel == "linear"
        support, places = subproblems.gather_support(self.examples, pieces, linear)
        if settings.kernel == "precomputed":  # a support vector is known by its column alone
            no_values = support.vectors.dense[:, :0]
            support = replace(support, vectors=replace(support.vectors, dense=no_values))
        needed = keep_coefficients or not linear
        coefficients = subproblems.gather_coefficients(pieces, places) if needed else None
        machine = subproblems.assemble(
            pieces, settings, self.rule, self.class_weights, support, coefficients
        )
        return replace(
            machine, relevance=self.kernel.relevance, kernel_function=self.kernel.function
        )


def _fit_part(
    settings: Settings, kernel: Kernel, small: bool, part: Subproblem, control: Control
) -> SubproblemFit:
    part = part.loaded()
    if settings.backend == "sgd":
        costs: Array = part.weights * (settings.C or 1.0)
        with control.blas_threads(1):
            found = sgd.solve(part.source, part.labels, costs, part.rule, settings, control)
        piece = fit_of_weights(part, settings, *found[:2])
        return replace(piece, history=tuple(found[2]), finished=found[3])
    if settings.backend == "native":
        piece = native.fit(part, settings, kernel, control, small)
    else:
        from svmcli.training import scikit

        if settings.backend == "liblinear":
            return scikit.fit_liblinear(part, settings)
        piece = scikit.fit_libsvm(part, settings, kernel, control)
    return piece if kernel.definite else replace(piece, dual=None)


def _with_kernel_columns(examples: Examples) -> Examples:
    values, columns = examples.features.to_dense(), (examples.rows - 1).astype(np.int32)
    if examples.features.levels or values.shape[1] <= columns.max():
        raise SvmError(
            "A precomputed kernel needs a numeric column for each training row, in row order: "
            f"{columns.max() + 1} columns, not {examples.features.dense.shape[1]}."
        )
    return replace(examples, features=Features(values, columns[:, None], values.shape[1]))


def _largest_column(encoder: Encoder, features: Features) -> str:
    sizes = np.abs(features.dense).max(axis=0, initial=0)
    if encoder.scale != "none" or not len(sizes) or sizes.max() <= 10:
        return "Lower -C, --gamma or --degree."
    name = encoder.feature_names[sizes.argmax()]
    return f"Column {name!r} reaches {sizes.max():.3g}: use --scale standard."


def _not_separable(overlap: Overlap, examples: Examples, settings: Settings) -> NotSeparableError:
    lift = ", or try --kernel rbf" if settings.kernel != "rbf" else ""
    if overlap.index is None or overlap.weights is None or examples.labels is None:
        return NotSeparableError(
            f"Any hard margin here is narrower than rounding. Use a soft margin such as -C 1{lift}."
        )
    labels, rows = examples.labels[overlap.index], examples.rows[overlap.index]
    weights = overlap.weights / np.bincount(labels, overlap.weights)[labels]
    witness = zip(
        rows.tolist(), np.array(examples.classes)[labels].tolist(), weights.tolist(), strict=True
    )
    twins = overlap.equal
    reason = "are equal but of different classes" if twins else "cannot all be on their own side"
    return NotSeparableError(
        f"No hard margin exists: these {len(rows)} rows {reason}. "
        f"Use a soft margin such as -C 1{'' if twins else lift}.",
        tuple(Witness(*entry) for entry in witness),
    )
