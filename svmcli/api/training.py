"""What `svm train` does."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.api import advice
from svmcli.errors import TooLargeError
from svmcli.model.model import Model
from svmcli.model.origin import Origin
from svmcli.reports.evaluation import Figures, figures_of
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings, split_choices
from svmcli.table.dataset import Dataset
from svmcli.table.labels import find_class
from svmcli.table.reader import Source, read_training
from svmcli.training.backends import abilities
from svmcli.training.classes import rows_that_count

LARGE_TABLE_BYTES = 2**25  # from which a second copy is worth avoiding
TRAINING_SAMPLE = 2000  # rows, when scoring all of them would add much to the fit
CHEAP_KERNEL_VALUES = 10**7
CHEAP_SCORES = 2 * 10**7  # one-vs-one has a score for each row and pair of classes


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
    from svmcli.table.chunks import NotStreamableError
    from svmcli.training.large import storing

    settings, options = split_choices(choices)
    control = control or Control()
    abilities.check(settings)
    advice.warn_of_idle_options(settings, options, cv)
    job = source, Origin.of(source, options), settings, options, control
    obstacle = storing.why_not_streamed(source, settings, cv)
    # The size of a file is only a guide to its table's, so each way falls back on the other.
    if not obstacle and storing.needs_streaming(source, settings, control):
        try:
            return _train_streamed(*job)
        except NotStreamableError as error:
            obstacle = str(error)
    try:
        storing.require_room_to_hold(source, control)
        return _train_in_memory(*job, cv)
    except TooLargeError as error:
        refusal = str(error)
    if not obstacle:
        try:
            return _train_streamed(*job)
        except NotStreamableError as error:
            obstacle = str(error)
    raise TooLargeError(f"{refusal} The table cannot be streamed: {obstacle}.")


def _train_streamed(
    source: Source, origin: Origin, settings: Settings, options: ReadOptions, control: Control
) -> Fit:
    from svmcli.training.fit import fit_store
    from svmcli.training.large import storing

    started = time.perf_counter()
    with storing.stored(source, options, settings, control) as store:
        read = time.perf_counter()
        model = fit_store(store, settings, advice.advising(control, settings, store.rows))
    advice.announce_scaling(model)
    advice.warn_if_all_are_support(model, store.rows)
    seconds = {"read": read - started, "fit": time.perf_counter() - read}
    return Fit(model.with_origin(origin), seconds)


def _train_in_memory(
    source: Source,
    origin: Origin,
    settings: Settings,
    options: ReadOptions,
    control: Control,
    cv: int | None,
) -> Fit:
    from svmcli.training.elimination import selected
    from svmcli.training.fit import fit_model, fit_store
    from svmcli.training.stores import MemoryStore

    started = time.perf_counter()
    data = read_training(source, options, settings.task if settings.normal is None else "classify")
    read = time.perf_counter()
    if settings.probability:
        from svmcli.selection.calibration import calibrate, with_positive

        settings = with_positive(data, settings)
    control = advice.advising(control, settings, len(data))
    needs_all_rows_later = cv or settings.probability or settings.kernel == "linear"
    if needs_all_rows_later or data.numbers.nbytes < LARGE_TABLE_BYTES:
        outline = data
        model = fit_model(data, settings, control)
    else:  # the store gets the only copy of the numbers, and drops it once they are encoded
        outline = _gaps_only(data)
        with closing(MemoryStore(selected(data, settings, control))) as store:
            data = _sample(data, TRAINING_SAMPLE, settings)
            model = fit_store(store, settings, control)
    model = model.with_origin(origin, outline)
    rows = _rows_fitted(model, outline)
    advice.announce_scaling(model)
    advice.warn_if_all_are_support(model, rows)
    if settings.probability:
        model = calibrate(model, data, settings, control)
        settings = replace(settings, loss=model.settings.loss)  # which calibration may change
    seconds = {"read": read - started, "fit": time.perf_counter() - read}
    return _measured(Fit(model, seconds, rows), data, settings, cv, control)


def _measured(fit: Fit, data: Dataset, settings: Settings, cv: int | None, control: Control) -> Fit:
    """With the figures of the training rows and, given `cv`, of the held-out ones."""
    model = fit.model
    data = rows_that_count(data, model.schema.classes)
    if cv:
        from svmcli.selection.folds import out_of_fold

        scores = out_of_fold(model, data, settings, cv, control)
        fit = replace(fit, folds_timed_out=control.expired)
        data = _as_judged(data, settings)
        fit = replace(fit, cv=figures_of(model, [(data, scores)]))
    else:
        fit = replace(fit, folds_timed_out=settings.probability and control.expired)
        data = _as_judged(_quick_to_score(data, model), settings)
    exact = bool(cv)  # only beside those of the folds are the figures of exact scores shown
    training = figures_of(model, model.score_chunks([data], control, exact=exact), exact=exact)
    advice.warn_of_one_answer(model, training)
    return replace(fit, training=training)


def _rows_fitted(model: Model, data: Dataset) -> int:
    data = _as_judged(rows_that_count(data, model.schema.classes), model.settings)
    return len(data) if model.settings.normal is None else int(np.sum(data.labels == 1))


def _as_judged(data: Dataset, settings: Settings) -> Dataset:
    """A one-class model is right to call the normal rows inliers, and all others outliers."""
    if settings.task != "one-class":
        return data
    if settings.normal is None:
        return replace(data, labels=None)
    normal = find_class(settings.normal, data.schema.classes)
    return replace(data, labels=np.asarray(data.labels == normal).astype(np.intp))


def _quick_to_score(data: Dataset, model: Model) -> Dataset:
    machine = model.machine
    kernel_values = len(data) * machine.support.count / machine.n_cells
    cheap = machine.weights is not None or kernel_values < CHEAP_KERNEL_VALUES
    rows = len(data) if cheap else TRAINING_SAMPLE
    return _sample(data, min(rows, 1 + CHEAP_SCORES // machine.rule.n_functions), model.settings)


def _sample(data: Dataset, rows: int, settings: Settings) -> Dataset:
    if len(data) <= rows:
        return data
    rng = np.random.default_rng(settings.seed)
    return data.take(np.sort(rng.choice(len(data), rows, replace=False)))


def _gaps_only(data: Dataset) -> Dataset:
    """The same rows with 0 for every number that is not a gap, in little memory."""
    gaps, zero = np.isnan(data.numbers), np.float16(0)
    if not gaps.any():
        return replace(data, numbers=np.broadcast_to(zero, gaps.shape))
    return replace(data, numbers=np.where(gaps, np.float16(np.nan), zero))
