"""What `svm train` does."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svmcli.errors import TooLargeError, UsageError, notices
from svmcli.io.names import quoted
from svmcli.model.model import Model
from svmcli.reports import evaluation
from svmcli.reports.evaluation import Figures
from svmcli.runtime import Control
from svmcli.settings import KERNELS_THAT_USE, ReadOptions, Settings
from svmcli.table.dataset import Dataset
from svmcli.table.reader import Source, read_training

if TYPE_CHECKING:
    pass

from svmcli.settings import split_choices

TRAINING_SAMPLE = 2000  # rows, when scoring all of them would add much to the fit
CHEAP_KERNEL_VALUES = 10**7
SCALES = {
    "none": "none, numbers are used as they are",
    "standard": "standard, each numeric column to mean 0 and deviation 1",
    "minmax": "minmax, each numeric column to [-1, 1]",
    "rank": "rank, each numeric column evened out by its quantiles",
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

    settings, options = split_choices(choices)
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
    return Fit(announced(model), {"read": read, "fit": time.perf_counter() - started - read})


def _train_in_memory(
    source: Source, settings: Settings, options: ReadOptions, control: Control, cv: int | None
) -> Fit:
    from svmcli.selection.calibration import calibrate
    from svmcli.selection.folds import as_trained, out_of_fold
    from svmcli.training.fit import fit_model

    started = time.perf_counter()
    data = read_training(source, options, settings.task)
    read = time.perf_counter()
    model = announced(fit_model(data, settings, control))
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


def announced(model: Model) -> Model:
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
