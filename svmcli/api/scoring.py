"""What the commands that score rows do."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.io.names import listing, quoted
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.model.probability import refuse_majority
from svmcli.reports import evaluation, importance, metrics
from svmcli.reports.answers import Sheet
from svmcli.reports.evaluation import Figures
from svmcli.reports.hyperplane import Hyperplane, typed_loss
from svmcli.reports.loss import SOLVER_BAND, Columns, LossReport, Objective
from svmcli.reports.margin import without_noise
from svmcli.reports.reasons import Reasons
from svmcli.reports.support import holds_support_vectors, rows_among
from svmcli.runtime import Control, quietly
from svmcli.settings import ReadOptions, Settings, split_choices
from svmcli.table.dataset import Dataset
from svmcli.table.drift import watched
from svmcli.table.encoder import Encoder
from svmcli.table.labels import find_class
from svmcli.table.learning import learn_and_encode, learn_encoder
from svmcli.table.reader import Source, read_point, read_scoring, read_training

REPORT_MEMORY = 200 * 10**6  # a report holds a whole table only within this
UNSCALED = Settings(scale="none")


def predict(
    model: Model,
    source: Source = None,
    *,
    point: str | None = None,
    scores: bool = False,
    probability: bool = False,
    threshold: float | None = None,
    positive: str | None = None,
    reasons: int = 0,
    all_columns: bool = False,
    rank: bool = False,
    control: Control | None = None,
    **reading: Any,
) -> Iterator[Columns]:
    """The columns of `svm predict`, a chunk of rows at a time; with `rank`, in one chunk."""
    model.require_kernel()
    if probability:
        model.require_calibration()
    position = _positive_position(model, positive)
    if threshold is not None:
        model = _at_threshold(model, threshold, positive)
    chunks: Iterable[Dataset]
    if point is None:
        options = ReadOptions(**reading)
        chunks = read_scoring(
            source, model.schema, options, labelled=False, all_columns=all_columns
        )
        chunks = watched(model.encoder.profile, chunks)
    else:
        chunks = [read_point(point, model.schema, all_columns=all_columns)]
    why = Reasons(without_noise(model), reasons) if reasons > 0 else None
    sheet = Sheet(model, scores, probability, why)
    control = control or Control()
    return sheet.ranked(chunks, position, control) if rank else sheet.in_order(chunks, control)


def evaluate(
    model: Model,
    source: Source,
    *,
    threshold: float | None = None,
    positive: str | None = None,
    control: Control | None = None,
    **reading: Any,
) -> Figures:
    """The figures of `svm evaluate`."""
    if positive is not None and len(model.classes) > 2:
        raise UsageError(f"--positive needs two classes, but there are {len(model.classes)}.")
    position = _positive_position(model, positive)
    if threshold is not None:
        model = _at_threshold(model, threshold, positive)
    scored = model.score_chunks(labelled_rows(model, source, **reading), control)
    return evaluation.figures_of(model, scored, position)


def explain(
    model: Model, source: Source, *, control: Control | None = None, **reading: Any
) -> dict[str, Any]:
    """The result of `svm explain`."""
    model.require_kernel()
    chunks = labelled_rows(model, source, **reading)
    return importance.explain(without_noise(model), chunks, control or Control())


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
    if gradient and model.machine.weights is None:
        raise UsageError("--gradient needs a linear model: a kernel model has no weight vector.")
    if gradient and cv:
        raise UsageError("--gradient is of one model, and --cv fits several. Give only one.")
    if cv and model.settings.select:
        raise UsageError(
            "--cv would flatter this model: all the rows helped --select to choose its columns. "
            "Use a model trained without --select, or leave out --cv and give new rows."
        )
    if cv and not reading.get("group") and model.origin and (group := model.origin.reading.group):
        notices.info(f"Using --group {quoted(group)}, as in training.")
        reading["group"] = group
    chunks = labelled_rows(model, source, **reading)
    objective = Objective.of(model)
    if not cv:
        return LossReport(objective, model.score_chunks(chunks, control), gradient)
    model.require_kernel()  # or refitting would import what the file names
    from svmcli.selection.folds import out_of_fold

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
    settings, options = split_choices(choices)
    if encoder := _encoder_of_long_table(source, options, control or Control()):
        read = partial(read_scoring, source, encoder.schema, options, labelled=True)
        return typed_loss(plane, encoder, read, settings, gradient)
    data = read_training(source, options)
    encoder, _ = learn_and_encode(data.with_weight(), UNSCALED)
    return typed_loss(plane, encoder, lambda: [data], settings, gradient)


def labelled_rows(
    model: Model, source: Source, *, normal: str | None = None, **reading: Any
) -> Iterator[Dataset]:
    """Chunks of rows as the model reads them.

    One-class labels are read only from a `target` of inlier and outlier, or given the `normal`
    class: every other class is then an outlier.
    """
    options, schema = ReadOptions(**reading), model.schema
    schema = replace(schema, weight=options.weight or schema.weight)
    if options.target:
        schema = replace(schema, target=options.target, classes=model.classes)
    if normal is None and model.settings.normal is None:
        weights = model.settings.class_weight
        named = weights.items() if isinstance(weights, dict) else ()
        weightless = [name for name, weight in named if not weight]
        chunks = read_scoring(source, schema, options, labelled=True, weightless=weightless)
    elif model.settings.task == "one-class":
        classes = ("(other)", str(normal or model.settings.normal))
        schema = replace(schema, target=schema.target or "label", classes=classes)
        chunks = read_scoring(source, schema, options, labelled=True, rest=0)
        chunks = chunks if normal is None else _with_normal(chunks, normal)
    else:
        raise UsageError("--normal is for a model trained with --task one-class.")
    return watched(model.encoder.profile, chunks)


def support_rows(model: Model, places: Array) -> Dataset | None:
    """These support vectors from the training file, if it is there, unchanged and not huge."""
    if model.origin is None or (paths := model.origin.unchanged_paths()) is None:
        return None
    with quietly():  # training has said all there is to say about that file
        chunks = labelled_rows(model, paths, **vars(model.origin.reading))
        return rows_among(chunks, model.machine.support.rows[places])


def place_rows(
    model: Model, source: Source, *, control: Control | None = None, **reading: Any
) -> tuple[dict[str, int], Dataset | None]:
    """How many rows fall in each place and, if this is the training table, its support vectors."""
    support, parts = model.machine.support, []

    def noting_support() -> Iterator[Dataset]:
        for data in labelled_rows(model, source, **reading):
            parts.append(data.where(np.isin(data.rows, support.rows)))
            yield data

    objective = Objective.of(model)
    totals = LossReport(objective, model.score_chunks(noting_support(), control)).totals()
    found = rows_among(parts, support.rows)
    if found is None:
        trained_on = False
    elif model.origin is not None and model.origin.files:
        trained_on = model.origin.is_source(source)
    else:  # trained on a pipe or a frame, so the rows themselves must tell
        same_objective = objective.is_fitted(totals["objective"])
        trained_on = same_objective and holds_support_vectors(model, found, control)
    return totals["status_counts"], found if trained_on else None


def _positive_position(model: Model, name: str | None) -> int | None:
    if name is None:
        return metrics.positive_of(model.machine.rule)
    if not model.classes:
        raise UsageError("--positive names a class, and a regression model has none.")
    position = find_class(name, model.classes)
    if position is None:
        raise UsageError(f"--positive {name} is not one of the classes: {listing(model.classes)}.")
    return position


def _at_threshold(model: Model, threshold: float, positive: str | None) -> Model:
    if not 0 <= threshold <= 1:
        raise UsageError(f"--threshold must be between 0 and 1, not {threshold:g}.")
    if model.machine.rule.scheme != "binary":
        raise UsageError("--threshold needs a model of two classes.")
    calibration = model.require_calibration()
    if positive is None and model.settings.positive is None:
        refuse_majority("--threshold", model.classes, calibration.positive_share or 0)
    first_is_positive = _positive_position(model, positive) == 0
    name = quoted(model.classes[0 if first_is_positive else 1])
    notices.info(f"Predicting {name} from a probability of {threshold:g}.")
    if first_is_positive:  # the second class needs more than the rest
        threshold = math.nextafter(1 - threshold, math.inf)
    return replace(model, calibration=replace(calibration, threshold=threshold))


def _with_normal(chunks: Iterable[Dataset], normal: str) -> Iterator[Dataset]:
    seen = False
    for data in chunks:
        seen = seen or bool(np.any(data.labels))
        yield data
    if not seen:
        raise SvmError(f"No row has the label {quoted(normal)}. Check --normal and --target.")


def _encoder_of_long_table(
    source: Source, options: ReadOptions, control: Control
) -> Encoder | None:
    """Learnt part by part. None if the table is short, or of a kind that is read only whole."""
    from svmcli.table import chunks
    from svmcli.training import stores
    from svmcli.training.large import storing

    small = replace(control, memory=REPORT_MEMORY, cluster=None)
    if not storing.needs_streaming(source, UNSCALED, small):
        return None
    try:
        chunks.plan(source, options)
    except chunks.NotStreamableError:
        return None
    with closing(stores.DiskStore(control)) as store:
        chunks.fill(store, source, options)
        store.map(Dataset.with_weight)
        return learn_encoder(store.schema, store.each, UNSCALED)
