"""--select K: recursive elimination. Fit, drop the columns that matter least, and fit again."""

from dataclasses import replace

import numpy as np

from svmcli.errors import UsageError, notices
from svmcli.io.names import listing
from svmcli.kernels.features import Array
from svmcli.model.influence import Mixer, column_effects
from svmcli.model.model import Model
from svmcli.runtime import Control, quietly
from svmcli.settings import Settings
from svmcli.table.columns import column_names, with_columns
from svmcli.table.dataset import Dataset

SURPLUS_KEPT = 2 / 3  # in each round: the steps shrink to single columns, for three fits' work
SHUFFLED_COLUMNS = 100  # with more, a curved model is judged by its linear part
SHUFFLED_ROWS = 500


def selected(data: Dataset, settings: Settings, control: Control) -> Dataset:
    """The same rows with the most useful columns, judged by these rows alone."""
    wanted, width = settings.select, len(data.schema.columns)
    if wanted is None or width <= wanted:
        return data
    if settings.task == "one-class" or settings.kernel == "precomputed":
        raise UsageError("--select cannot go with --task one-class or --kernel precomputed.")
    from svmcli.training.fit import fit_model  # which imports this module

    kept = np.arange(width)
    if data.sparse is not None and len(used := np.unique(data.sparse.indices)) >= wanted:
        kept = used
    while len(kept) > wanted:
        narrow = _with_only(data, kept)
        with quietly():
            model = fit_model(narrow, replace(settings, select=None), control)
        usefulness = _usefulness(model, narrow, control)
        count = wanted + int(SURPLUS_KEPT * (len(kept) - wanted))
        kept = np.sort(kept[np.argsort(-usefulness, kind="stable")[:count]])
    names = column_names(data.schema, kept)
    notices.info(f"Selected {wanted:,} of {width:,} columns: {listing(names, 10)}.")
    return with_columns(data, names, control)


def _with_only(data: Dataset, kept: Array) -> Dataset:
    """A sparse table stays sparse until the end."""
    if data.sparse is None:
        return with_columns(data, column_names(data.schema, kept))
    schema = replace(data.schema, sparse_width=len(kept))
    return replace(data, schema=schema, sparse=data.sparse[:, kept])


def _usefulness(model: Model, data: Dataset, control: Control) -> Array:
    """How much each column moves the scores."""
    encoder = model.encoder
    machine = model.machine
    count = len(model.schema.columns)
    additive = machine.weights is not None and encoder.expand == 1
    if additive or count > SHUFFLED_COLUMNS:
        return column_effects(encoder, machine)
    random = np.random.default_rng(model.settings.seed)
    rows = encoder.encode(data.take(random.permutation(len(data))[:SHUFFLED_ROWS]))
    others = rows.take(random.permutation(len(rows)))
    scores = machine.scores(rows, control)
    mixer = Mixer(encoder)
    shuffled = (mixer.mixed(rows, others, [column]) for column in range(count))
    return np.array([np.std(machine.scores(each, control) - scores) for each in shuffled])
