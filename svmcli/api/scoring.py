"""What the commands that score rows do."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from svmcli.errors import SvmError, UsageError
from svmcli.model.model import Model
from svmcli.reports import evaluation
from svmcli.reports.evaluation import Figures
from svmcli.reports.hyperplane import Hyperplane, typed_loss
from svmcli.reports.loss import SOLVER_BAND, LossReport, Objective, require_weights
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.table.reader import Source, read_scoring, read_training

if TYPE_CHECKING:
    pass

from svmcli.settings import split_choices

REPORT_MEMORY = 200 * 10**6  # a report holds a whole table only within this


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


def _encoder_of_long_table(
    source: Source, options: ReadOptions, control: Control
) -> Encoder | None:
    """Learnt part by part. None if the table is short, or of a kind that is read only whole."""
    from svmcli.table import chunks
    from svmcli.training import large, stores

    if not large.needs_streaming(source, Settings(), replace(control, memory=REPORT_MEMORY)):
        return None
    try:
        chunks.plan(source, options)
    except SvmError:
        return None
    with closing(stores.DiskStore(control)) as store:
        return chunks.read(source, options, store, "none")[0]
