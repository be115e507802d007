"""What `svm train` does."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.errors import TooLargeError, notices
from svmcli.io.names import quoted
from svmcli.model.model import Model
from svmcli.model.origin import Origin
from svmcli.reports import evaluation
from svmcli.reports.evaluation import Figures
from svmcli.runtime import Control
from svmcli.settings import KERNELS_THAT_USE, ReadOptions, Settings, split_choices
from svmcli.table.dataset import Dataset
from svmcli.table.labels import find_class
from svmcli.table.reader import Source, read_training

SUGGESTED_CELL_SIZE = 5000
LONG_FIT_ROWS = 100_000  # from which a whole kernel fit takes minutes on a few cores
LARGE_TABLE_BYTES = 2**25  # from which a second copy is worth avoiding
TRAINING_SAMPLE = 2000  # rows, when scoring all of them would add much to the fit
CHEAP_KERNEL_VALUES = 10**7
CHEAP_SCORES = 2 * 10**7  # one-vs-one has a score for each row and pair of classes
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
    from svmcli.table.chunks import NotStreamableError
    from svmcli.training.backends import abilities
    from svmcli.training.large import storing

    settings, options = split_choices(choices)
    control = control or Control()
    abilities.check(settings)
    _warn_of_idle_options(settings)
    if settings.ngrams > 1 and not options.text:
        notices.warning("--ngrams has no effect without --text COLUMN.")
    if options.group and not (cv or settings.probability):
        notices.info("Without --cv, --group only leaves its column out.")
    origin = Origin.of(source, options)
    obstacle = storing.why_not_streamed(source, settings, cv)
    # The size of a file is only a guide to its table's, so the other way gets a try too.
    ways = ["hold"] if obstacle else ["hold", "stream"]
    if storing.needs_streaming(source, settings, control):
        ways.reverse()
    for way in ways:
        try:
            if way == "stream":
                return _train_streamed(source, origin, settings, options, control)
            storing.require_room_to_hold(source, control)
            return _train_in_memory(source, origin, settings, options, control, cv)
        except NotStreamableError as error:
            obstacle = str(error)
        except TooLargeError as error:
            if way == "stream":
                raise
            refusal = str(error)
    raise TooLargeError(f"{refusal} The table cannot be streamed: {obstacle}.")


def _train_streamed(
    source: Source, origin: Origin, settings: Settings, options: ReadOptions, control: Control
) -> Fit:
    from svmcli.training.fit import fit_store
    from svmcli.training.large import storing

    started = time.perf_counter()
    with storing.stored(source, options, settings, control) as store:
        read = time.perf_counter()
        model = announced(fit_store(store, settings, _advising(control, settings, store.rows)))
    _warn_if_all_are_support(model, store.rows)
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
    from svmcli.selection.calibration import calibrate, with_positive
    from svmcli.selection.folds import out_of_fold
    from svmcli.training.elimination import selected
    from svmcli.training.encoding import rows_that_count
    from svmcli.training.fit import fit_model, fit_store
    from svmcli.training.stores import MemoryStore

    started = time.perf_counter()
    data = read_training(source, options, settings.task if settings.normal is None else "classify")
    read = time.perf_counter()
    if settings.probability:
        settings = with_positive(data, settings)
    control, outline = _advising(control, settings, len(data)), data
    needs_all_rows_later = cv or settings.probability or settings.kernel == "linear"
    if needs_all_rows_later or data.numbers.nbytes < LARGE_TABLE_BYTES:
        model = fit_model(data, settings, control)
    else:  # the store gets the only copy of the numbers, and drops it once they are encoded
        with closing(MemoryStore(selected(data, settings, control))) as store:
            outline, data = _gaps_only(data), _sample(data, TRAINING_SAMPLE, settings)
            model = fit_store(store, settings, control)
    model = announced(model).with_origin(origin, outline)
    outline = _as_judged(rows_that_count(outline, model.schema.classes), settings)
    rows = len(outline) if settings.normal is None else int(np.sum(outline.labels == 1))
    _warn_if_all_are_support(model, rows)
    if settings.probability:
        model = calibrate(model, data, settings, control)
        settings = replace(settings, loss=model.settings.loss)  # which calibration may change
    seconds = {"read": read - started, "fit": time.perf_counter() - read}
    data = rows_that_count(data, model.schema.classes)
    held_out, timed_out = None, settings.probability and control.expired
    if cv:
        scores = out_of_fold(model, data, settings, cv, control)
        timed_out = control.expired
        data = _as_judged(data, settings)
        held_out = evaluation.figures_of(model, [(data, scores)])
        training = evaluation.evaluate(model, [data], control)
    else:
        sample = _as_judged(_quick_to_score(data, model), settings)
        training = evaluation.evaluate_predictions(model, sample, control)
    _warn_of_one_answer(model, training)
    return Fit(model, seconds, rows, training, held_out, timed_out)


def _as_judged(data: Dataset, settings: Settings) -> Dataset:
    """A one-class model is right to call the normal rows inliers, and all others outliers."""
    if settings.task != "one-class":
        return data
    if settings.normal is None:
        return replace(data, labels=None)
    normal = find_class(settings.normal, data.schema.classes)
    return replace(data, labels=np.asarray(data.labels == normal).astype(np.intp))


def _advising(control: Control, settings: Settings, rows: int) -> Control:
    """Names a quicker option: now if the fit is sure to be long, else along with its progress."""
    from svmcli.training.backends import abilities

    whole_kernel = settings.kernel != "linear" and not settings.cell_size
    in_cells = replace(settings, cell_size=SUGGESTED_CELL_SIZE)
    if whole_kernel and rows > 4 * SUGGESTED_CELL_SIZE and abilities.allows(in_cells):
        quicker = (
            f"The time of a whole kernel fit grows with the square of its {rows:,} rows. "
            f"--cell-size {SUGGESTED_CELL_SIZE} is far quicker, and usually about as accurate."
        )
        if rows >= LONG_FIT_ROWS:
            notices.info(quicker)
    elif settings.backend == "native" and settings.tol < 0.01 and not settings.cell_size:
        quicker = "--tol 0.01 would stop sooner, with a model that is nearly as good."
    else:
        return control
    return control.telling(lambda progress: replace(progress, quicker=quicker))


def _warn_of_idle_options(settings: Settings) -> None:
    for name, kernels in KERNELS_THAT_USE.items():
        if getattr(settings, name) != getattr(Settings, name) and settings.kernel not in kernels:
            notices.warning(f"--{name} has no effect without --kernel {' or '.join(kernels)}.")


def _warn_if_all_are_support(model: Model, rows: int) -> None:
    machine, encoder = model.machine, model.encoder
    curved_classifier = machine.weights is None and model.settings.task == "classify"
    if not (curved_classifier and rows >= 20 and machine.support.count > 0.95 * rows):
        return
    advice = "Try other values of -C and --gamma, as `svm tune` does."
    if encoder.scale == "none" and encoder.deviations.max(initial=0) > 30:
        name = encoder.feature_names[int(encoder.deviations.argmax())]
        advice = f"Column {quoted(name)} has large values: use --scale standard."
    notices.warning(f"Nearly every row is a support vector: it may predict poorly. {advice}")


def _warn_of_one_answer(model: Model, training: Figures) -> None:
    answered = np.flatnonzero(np.sum(training.get("confusion", [[]]), axis=0))
    if len(answered) == 1 and not model.machine.learnt_nothing:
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
