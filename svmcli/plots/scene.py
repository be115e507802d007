"""What a picture shows: a model, some rows with their scores, and perhaps a typed point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features
from svmcli.model.model import Model
from svmcli.plots.picture import Axis, Dots, Group, Note, Placing, shortened
from svmcli.reports.margin import same_rows
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset

MOST_DOTS = 5000  # more only hide each other
FEWEST_OF_A_CLASS = 20
MOST_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Rows:
    features: Features
    numbers: Array  # in the file's units, with gaps filled
    codes: Array  # positions among each categorical column's own levels; -1 if unseen
    scores: Array
    labels: Array  # where none are known, the predictions

    @staticmethod
    def of(model: Model, features: Features, labels: Array | None, control: Control) -> "Rows":
        encoder, machine = model.encoder, model.machine
        numbers = features.dense[:, : len(encoder.center)] * encoder.spread + encoder.center
        starts = np.cumsum([0, *map(len, model.schema.levels)])[:-1]
        codes = np.maximum(features.codes[:, : len(starts)] - starts, -1)
        scores = machine.scores(features, control)
        if not (np.abs(scores) < 1e150).all():
            raise SvmError("A score overflows, so it cannot be drawn. Check for huge values.")
        if labels is None:
            labels = machine.rule.predict(scores)
        return Rows(features, numbers, codes, scores, labels)


@dataclass(frozen=True, eq=False)
class Scene:
    model: Model
    rows: Rows
    ringed: Array  # which rows are support vectors
    about_rows: str
    point: Rows | None
    control: Control

    @staticmethod
    def of(model: Model, data: Dataset | None, point: Dataset | None, control: Control) -> "Scene":
        """Without data, the rows are the support vectors that the model holds."""
        if len(model.classes) > MOST_CLASSES:
            raise SvmError(
                f"A picture holds at most {MOST_CLASSES} classes, and this model has "
                f"{len(model.classes):,}. Use `svm evaluate` for figures on each."
            )
        choose = _support_vectors(model) if data is None else _sample(model, data)
        features, labels, ringed, about_rows = choose
        typed = (
            None if point is None else Rows.of(model, model.encoder.encode(point), None, control)
        )
        rows = Rows.of(model, features, labels, control)
        return Scene(model, rows, ringed, about_rows, typed, control)

    @property
    def columns(self) -> tuple[str, ...]:
        """The numeric columns that an axis can show."""
        schema = self.model.schema
        if self.model.settings.kernel == "precomputed":
            return ()
        return (schema.numeric or schema.columns)[: len(self.model.encoder.center)]

    def axis(self, column: int, values: Array) -> Axis:
        return Axis.around(shortened(self.columns[column]), values)

    @property
    def groups(self) -> tuple[Group, ...]:
        return Group.each(self.model.classes or ["row"])

    @cached_property
    def anchor(self) -> Dataset:
        """The typed point, or else a typical row: training medians and the commonest levels."""
        codes = (self.point or self.rows).codes
        commonest = [np.bincount(column + 1).argmax() - 1 for column in codes.T]
        return Dataset(
            self.model.schema,
            rows=np.ones(1, int),
            numbers=self.point.numbers if self.point else self.model.encoder.medians[None],
            codes=np.array([commonest], np.int32),
        )

    def scores_at(self, columns: tuple[int, ...], values: Array) -> Array:
        """The scores of the anchor, moved to each row of `values` in these columns."""
        moved = self.anchor.take(np.zeros(len(values), int))
        moved.numbers[:, columns] = values
        return Rows.of(self.model, self.model.encoder.encode(moved), None, self.control).scores

    def place(self, placing: Placing, rows: Rows | None) -> Array:
        if rows is None:
            return np.empty((0, 2))
        margins = self.model.machine.rule.margins(rows.scores, rows.labels)
        quantities = [rows.scores[:, 0], margins, rows.labels, np.ones(len(margins))]
        return np.column_stack([rows.numbers[:, placing.columns], *quantities]) @ placing.matrix.T

    def extent(self, placing: Placing) -> Array:
        """The x and the y of all that the axes must hold."""
        return np.vstack([self.place(placing, self.rows), self.place(placing, self.point)]).T

    def dots(self, placing: Placing) -> Dots:
        groups = self.rows.labels if self.model.classes else np.zeros(len(self.ringed), int)
        return Dots(self.place(placing, self.rows), groups, self.ringed)

    def mark(self, placing: Placing) -> Note | None:
        """The typed point, with its class and score."""
        if self.point is None:
            return None
        model, scores, labels = self.model, self.point.scores, self.point.labels
        if not model.classes:
            text = f"predicted {labels[0]:.6g}"
        else:
            lead = model.machine.rule.margins(scores, labels)[0]
            score = (
                f"{lead:.4g} over its closest rival" if scores.size > 1 else f"{scores[0, 0]:.4g}"
            )
            text = f"class {shortened(model.classes[labels[0]])}, score {score}"
        x, y = self.place(placing, self.point)[0]
        return Note(x, y, text)


def _support_vectors(model: Model) -> tuple[Features, Array | None, Array, str]:
    support = model.machine.support
    if model.settings.kernel == "precomputed" or not len(support.vectors):
        raise SvmError("This model holds no rows to draw. Name a file: svm plot MODEL DATA")
    shown = _shuffled(len(support.vectors))[:MOST_DOTS]
    some = f"{len(shown):,} of " if len(shown) < support.count else ""
    about = (
        f"Only {some}the {support.count:,} support vectors are shown; name DATA to see all rows."
    )
    labels = None if model.settings.task == "one-class" else support.labels[shown]
    return support.vectors.take(shown), labels, np.ones(len(shown), bool), about


def _sample(model: Model, data: Dataset) -> tuple[Features, Array | None, Array, str]:
    if not len(data):
        raise SvmError("The file has no rows to draw.")
    order = _shuffled(len(data))
    kept = np.arange(len(data)) < MOST_DOTS
    if model.schema.classes and data.labels is not None:
        labels = data.labels[order]
        for label in range(len(model.classes)):
            kept[np.flatnonzero(labels == label)[:FEWEST_OF_A_CLASS]] = True
    shown = data.take(order[kept])
    about = "" if kept.all() else f"A random {len(shown):,} of the {len(data):,} rows are shown. "
    ringed = np.isin(shown.rows, model.machine.support.rows)
    if not _is_training_file(model, data):
        ringed[:] = False
        about += "These are not the training rows, so none is a support vector."
    return model.encoder.encode(shown), shown.labels, ringed, about.strip()


def _is_training_file(model: Model, data: Dataset) -> bool:
    """Whether the rows with the support vectors' numbers hold the support vectors' values."""
    support = model.machine.support
    if not np.isin(support.rows, data.rows).all():
        return False
    ours = support.vectors.take(slice(100))
    theirs = model.encoder.encode(data.take(np.searchsorted(data.rows, support.rows[: len(ours)])))
    if model.settings.kernel == "precomputed":
        return len(data) == theirs.width
    return same_rows(ours, theirs)


def _shuffled(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)
