"""What Python users call. The commands call the same functions.

A source is a path, a glob, a DataFrame, a 2-d array or a sparse matrix. Keywords that are not
named here are the fields of `Settings` and `ReadOptions`.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from svmcli.control import Control
from svmcli.data.dataset import Dataset
from svmcli.data.encoder import Encoder
from svmcli.data.names import quoted
from svmcli.data.reader import Source, read_scoring, read_training
from svmcli.errors import SvmError, TooLargeError, UsageError, notices
from svmcli.model import Model
from svmcli.reports import evaluation, metrics
from svmcli.reports.evaluation import Figures
from svmcli.reports.hyperplane import Hyperplane, typed_loss
from svmcli.reports.loss import SOLVER_BAND, LossReport, Objective, require_weights
from svmcli.settings import KERNELS_THAT_USE, ReadOptions, Settings

if TYPE_CHECKING:
    from svmcli.training.search import Tuning

TRAINING_SAMPLE = 2000  # rows, when scoring all of them would add much to the fit
CHEAP_KERNEL_VALUES = 10**7
REPORT_MEMORY = 200 * 10**6  # a report holds a whole table only within this
SCALES = {
    "none": "none, numbers are used as they are",
    "standard": "standard, each numeric column to mean 0 and deviation 1",
    "minmax": "minmax, each numeric column to [-1, 1]",
    "maxabs": "each column divided by its largest magnitude",
}


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    seconds: dict[str, float]  # to read and to fit
    rows: int | None = None  # this and `training` are None after a streamed fit
    training: Figures | None = None  # on the training rows, or on a sample of them
    cv: Figures | None = None
    folds_timed_out: bool = False  # then `cv` and any probabilities rest on unfinished fits


def train(
    source: Source, *, cv: int | None = None, control: Control | None = None, **choices: Any
) -> Fit:
    """Fit a model. With `cv`, also cross-validate it in that many folds."""
    from svmcli.training import backends, large

    settings, options = _split(choices)
    control = control or Control()
    backends.check(settings)
    _warn_of_idle_options(settings)
    if cv or settings.probability:
        # A cluster then takes the folds, which are cut from a table in memory.
        if large.needs_streaming(source, settings, replace(control, cluster=None)):
            raise UsageError(
                f"{'--cv' if cv else '--probability'} needs the table in memory, and this one "
                "would be streamed. Leave it out, raise --memory, or use part of the rows."
            )
        return _train_in_memory(source, settings, options, control, cv)
    if options.group:
        notices.info("Without --cv, --group only leaves its column out.")
    if not large.needs_streaming(source, settings, control):
        try:
            return _train_in_memory(source, settings, options, control, cv)
        except TooLargeError:
            if not large.can_stream(source, settings):
                raise
    started = time.perf_counter()
    model, read = large.fit_large(source, options, settings, control)
    return Fit(_announced(model), {"read": read, "fit": time.perf_counter() - started - read})


def tune(
    source: Source,
    *,
    values: Mapping[str, Sequence[Any]] | None = None,
    metric: str | None = None,
    cv: int = 5,
    control: Control | None = None,
    **choices: Any,
) -> "Tuning":
    """Search `values`, such as {"C": [1, 10]}, and default ranges for what is not given."""
    from svmcli.training import grid, search
    from svmcli.training.racing import Metric

    settings, options = _split(choices)
    fixed = {name: [choices[name]] for name in grid.SEARCHABLE if choices.get(name) is not None}
    values = fixed | dict(values or {})
    grid.list_candidates(settings, values)  # refuses bad combinations before any work
    suitable = metrics.FOR_REGRESSION if settings.task == "regress" else metrics.FOR_CLASSES
    name = (metric or suitable[0]).replace("-", "_")
    if name not in suitable:
        raise UsageError(
            f"--metric cannot be {metric!r} for --task {settings.task}. "
            f"Choose from: {', '.join(suitable)}."
        )
    judge = Metric(name, partial(metrics.measure, name), name not in metrics.LOWER_IS_BETTER)
    data = read_training(source, options, settings.task)
    tuning = search.tune(data, settings, values, judge, cv, control or Control())
    _announced(tuning.model)
    return tuning


def evaluate(
    model: Model, source: Source, *, control: Control | None = None, **reading: Any
) -> Figures:
    """The figures of `svm evaluate`."""
    return evaluation.evaluate(model, labelled_rows(model, source, **reading), control)


def loss(
    model: Model,
    source: Source,
    *,
    cv: int | None = None,
    gradient: bool = False,
    control: Control | None = None,
    **reading: Any,
) -> LossReport:
    """The report of `svm loss`. With `cv`, each row is scored by a model that never saw it."""
    if gradient:
        require_weights(model)
        if cv:
            raise UsageError("--gradient is of one model, and --cv fits several. Give only one.")
    chunks, objective = labelled_rows(model, source, **reading), Objective.of(model)
    if not cv:
        return LossReport(objective, model.score_chunks(chunks, control), gradient)
    model.require_kernel()  # or refitting would import what the file names
    from svmcli.training.folds import out_of_fold

    data = Dataset.concat(chunks)
    scores = out_of_fold(model, data, model.settings, cv, control or Control())
    return LossReport(
        replace(objective, penalty=None, offset=0.0, band=SOLVER_BAND), [(data, scores)]
    )


def hyperplane_loss(
    plane: Hyperplane,
    source: Source,
    *,
    gradient: bool = False,
    control: Control | None = None,
    **choices: Any,
) -> LossReport:
    """The report of `svm loss --weights`."""
    settings, options = _split(choices)
    if encoder := _encoder_of_long_table(source, options, control or Control()):
        read = partial(read_scoring, source, encoder.schema, options, labelled=True)
        return typed_loss(plane, encoder, read, settings, gradient)
    data = read_training(source, options)
    return typed_loss(plane, Encoder.fit(data, "none"), lambda: [data], settings, gradient)


def labelled_rows(model: Model, source: Source, **reading: Any) -> Iterator[Dataset]:
    """Chunks of rows as the model reads them. One-class labels are read only from a `target`."""
    options, schema = ReadOptions(**reading), model.schema
    if options.target:
        schema = replace(schema, target=options.target, classes=model.classes)
    schema = replace(schema, weight=options.weight or schema.weight)
    weights = model.settings.class_weight
    named = weights.items() if isinstance(weights, dict) else ()
    weightless = [name for name, weight in named if not weight]
    return read_scoring(source, schema, options, labelled=True, weightless=weightless)


def _train_in_memory(
    source: Source, settings: Settings, options: ReadOptions, control: Control, cv: int | None
) -> Fit:
    from svmcli.training.calibration import calibrate
    from svmcli.training.fit import fit_model
    from svmcli.training.folds import as_trained, out_of_fold

    started = time.perf_counter()
    data = read_training(source, options, settings.task)
    read = time.perf_counter()
    model = _announced(fit_model(data, settings, control))
    if settings.probability:
        model = calibrate(model, data, settings, control)
    seconds = {"read": read - started, "fit": time.perf_counter() - read}
    data = as_trained(data, model.schema.classes)
    held_out, timed_out = None, settings.probability and control.expired
    if cv:
        scores = out_of_fold(model, data, settings, cv, control)
        timed_out = control.expired
        held_out = evaluation.figures_of(model, [(data, scores)])
        training = evaluation.evaluate(model, [data], control)
    else:
        training = evaluation.evaluate_predictions(model, _quick_to_score(data, model), control)
    _warn_of_one_answer(model, training)
    return Fit(model, seconds, len(data), training, held_out, timed_out)


def _warn_of_idle_options(settings: Settings) -> None:
    for name, kernels in KERNELS_THAT_USE.items():
        if getattr(settings, name) != getattr(Settings, name) and settings.kernel not in kernels:
            notices.warning(f"--{name} has no effect without --kernel {' or '.join(kernels)}.")


def _warn_of_one_answer(model: Model, training: Figures) -> None:
    answered = np.flatnonzero(np.sum(training.get("confusion", [[]]), axis=0))
    if len(answered) == 1:
        linear = model.settings.kernel == "linear"
        notices.warning(
            f"The model answers {quoted(training['classes'][answered[0]])} for every training "
            f"row. Try {'--kernel rbf, ' if linear else ''}--class-weight balanced or `svm tune`."
        )


def _split(choices: Mapping[str, Any]) -> tuple[Settings, ReadOptions]:
    reading = {field.name for field in fields(ReadOptions)}
    return (
        Settings(**{name: value for name, value in choices.items() if name not in reading}),
        ReadOptions(**{name: value for name, value in choices.items() if name in reading}),
    )


def _encoder_of_long_table(
    source: Source, options: ReadOptions, control: Control
) -> Encoder | None:
    """Learnt part by part. None if the table is short, or of a kind that is read only whole."""
    from svmcli.data import parts
    from svmcli.training import large, stores

    if not large.needs_streaming(source, Settings(), replace(control, memory=REPORT_MEMORY)):
        return None
    try:
        parts.plan(source, options)
    except SvmError:
        return None
    with closing(stores.DiskStore(control)) as store:
        return parts.read(source, options, store, "none")[0]


def _announced(model: Model) -> Model:
    schema = model.schema
    if (schema.numeric or schema.sparse_width) and model.settings.kernel != "precomputed":
        notices.info(f"Scaling: {SCALES[model.encoder.scale]}.")
    return model


def _quick_to_score(data: Dataset, model: Model) -> Dataset:
    machine = model.machine
    cheap = machine.weights is not None or len(data) * machine.support.count < CHEAP_KERNEL_VALUES
    if cheap or len(data) <= TRAINING_SAMPLE:
        return data
    rng = np.random.default_rng(model.settings.seed)
    return data.take(np.sort(rng.choice(len(data), TRAINING_SAMPLE, replace=False)))
