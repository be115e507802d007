"""A model's support vectors as rows of its training table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features, Sparse
from svmcli.model.model import Model
from svmcli.runtime import Control
from svmcli.table.columns import column_names
from svmcli.table.dataset import Dataset, positions

WIDE = 10_000  # a sparse row with more columns is given by its non-zero values
COMPARED = 100  # support vectors by which a table is recognised as the training table
NEAR_MARGIN = 0.05  # of its width: an unfinished fit's support vectors may be this far outside


def support_vectors(model: Model, places: Array, found: Dataset | None = None) -> dict[str, Any]:
    """Columns for these of the support vectors. `found` holds their rows of the training file."""
    support = model.machine.support
    labels = support.labels[places]
    nothing = np.full(len(places), None)
    if model.settings.task == "classify":
        labels = np.array(model.classes, object)[labels]
    if model.settings.kernel == "precomputed":
        values = nothing.tolist()
    elif found is None:
        values = _held_values(model, places)
    else:
        values = _file_values(model, found.take(found.rows.searchsorted(support.rows[places])))
    return {
        "row": support.rows[places],
        "label": nothing if model.settings.task == "one-class" else labels,
        "alpha": nothing if support.alpha is None else support.alpha[places],
        "values": values,
    }


def rows_among(chunks: Iterable[Dataset], rows: Array) -> Dataset | None:
    """The rows with these numbers, if all are there. Reading stops at the last of them."""
    parts, missing = [], len(rows)
    for chunk in chunks:
        parts.append(chunk.where(np.isin(chunk.rows, rows)))
        missing -= len(parts[-1])
        if not missing:
            return Dataset.concat(parts)
    return None


def holds_support_vectors(model: Model, data: Dataset, control: Control | None) -> bool:
    """Whether the rows with the support vectors' numbers are those vectors."""
    support, rule = model.machine.support, model.machine.rule
    if not np.isin(support.rows, data.rows).all():
        return False
    candidates = data.take(np.searchsorted(data.rows, support.rows[:COMPARED]))
    theirs = model.encoder.encode(candidates)
    labels = support.labels[:COMPARED]
    if model.settings.kernel == "precomputed":
        return len(data) == theirs.width
    if len(support.vectors):
        ours = support.vectors.take(slice(COMPARED))
        return (
            np.allclose(ours.dense, theirs.dense, rtol=1e-9, atol=1e-12)
            and np.array_equal(ours.codes, theirs.codes)
            and (ours.sparse is None or abs(ours.sparse - theirs.sparse).sum() < 1e-6)
        )
    # A linear model holds no values, but its vectors have their labels and reach the margin.
    if rule.scheme != "one-class" and np.any(candidates.labels != labels):
        return False
    shortfalls = rule.shortfalls(model.machine.scores(theirs, control), labels).max(axis=1)
    return bool((shortfalls > -NEAR_MARGIN * (rule.epsilon or rule.delta)).all())


def filled_cells(model: Model, places: Array) -> tuple[Array, ...]:
    """The gaps of these support vectors, as positions in `places` and among the numeric columns."""
    width, origin = len(model.schema.numeric), model.origin
    gaps = np.empty(0) if origin is None or origin.gaps is None else origin.gaps
    return np.isin(places[:, None] * width + np.arange(width), gaps).nonzero()


def is_wide(model: Model) -> bool:
    return model.schema.sparse_width > WIDE


def _file_values(model: Model, data: Dataset) -> list[Any]:
    """For each row, a value for each of `schema.columns`; None for a gap among numbers."""
    if data.sparse is not None:
        return _by_name(model, data.sparse) if is_wide(model) else data.sparse.toarray().tolist()
    schema = data.schema
    numbers = data.numbers.astype(object)
    numbers[np.isnan(data.numbers)] = None
    levels = zip(schema.levels, data.codes.T, strict=True)
    categories = [np.array([*names, ""], object)[codes] for names, codes in levels]
    table = np.column_stack([numbers, *categories, *data.texts])
    stored = schema.numeric + schema.categorical + schema.text
    return table[:, positions(model.schema.columns, stored)[:-1]].tolist()


def _held_values(model: Model, places: Array) -> list[Any]:
    """The same from the model's own vectors; None for each one that it does not hold."""
    vectors, schema = model.machine.support.vectors, model.schema
    held = places[places < len(vectors)]
    if not len(held):
        return [None] * len(places)
    rows = _decoded(model, vectors.take(held))
    numeric = positions(schema.numeric, () if schema.sparse_width else schema.columns)
    for row, column in zip(*filled_cells(model, held), strict=True):
        rows[row][numeric[column]] = None
    by_place = dict(zip(held.tolist(), rows, strict=True))
    return [by_place.get(place) for place in places.tolist()]


def _decoded(model: Model, vectors: Features) -> list[Any]:
    if not is_wide(model):
        return model.encoder.decode(vectors)
    if vectors.sparse is None:
        return _by_name(model, Features.of(np.array(model.encoder.decode(vectors))).to_sparse())
    magnitudes = model.encoder.magnitudes
    return _by_name(model, vectors.sparse * magnitudes if len(magnitudes) else vectors.sparse)


def _by_name(model: Model, matrix: Sparse) -> list[Any]:
    rows = matrix.tolil()
    return [
        dict(zip(column_names(model.schema, columns), values, strict=True))
        for columns, values in zip(rows.rows, rows.data, strict=True)
    ]
