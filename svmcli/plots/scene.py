"""What a picture shows: a model, some rows with their scores, and perhaps a typed point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.names import counted
from svmcli.kernels.features import Array, Features
from svmcli.model.model import Model
from svmcli.plots.picture import Axis, Dots, Group, Note, Placing, short_names
from svmcli.reports.support import filled_cells, holds_support_vectors
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset

MOST_DOTS = 5000  # more only hide each other
FEWEST_OF_A_CLASS = 20
MOST_CLASSES = 100
LARGEST_SCORE = 1e150  # an axis can still be drawn around it


@dataclass(frozen=True, eq=False)
class Rows:
    numbers: Array  # the file's own values, with NaN for a gap
    codes: Array  # positions among each categorical column's own levels; -1 if unseen
    scores: Array
    labels: Array  # where none are known, the predictions

    @staticmethod
    def of(model: Model, data: Dataset, control: Control) -> Rows:
        numbers = data.numbers
        if data.sparse is not None and len(model.encoder.center):
            numbers = data.sparse.toarray()
        scores = _scores(model, model.encoder.encode(data), control)
        labels = model.decide(scores) if data.labels is None else data.labels
        return Rows(numbers, data.with_levels(model.schema.levels).codes, scores, labels)

    @staticmethod
    def held(model: Model, chosen: Array, control: Control) -> Rows:
        """These of the support vectors that the model itself holds."""
        support = model.machine.support
        width = len(model.encoder.center)
        vectors = support.vectors.take(chosen)
        numbers = model.encoder.unscaled(vectors.dense[:, :width]).copy()
        numbers[filled_cells(model, chosen)] = np.nan
        first_levels = np.cumsum([0, *map(len, model.schema.levels)])[:-1]
        codes = np.where(vectors.codes < 0, -1, vectors.codes - first_levels)
        scores = _scores(model, vectors, control)
        one_class = model.settings.task == "one-class"
        labels = model.decide(scores) if one_class else support.labels[chosen]
        return Rows(numbers, codes, scores, labels)

    def take(self, index: Array) -> Rows:
        return Rows(self.numbers[index], self.codes[index], self.scores[index], self.labels[index])


@dataclass(frozen=True, eq=False)
class Scene:
    model: Model
    rows: Rows
    ringed: Array  # which rows are support vectors
    about_rows: str
    point: Rows | None
    control: Control

    @staticmethod
    def of(
        model: Model,
        data: Dataset,
        point: Dataset | None,
        control: Control,
        is_training: bool = False,
    ) -> Scene:
        """`is_training` says that the data is known to be the training table."""
        if not len(data):
            raise SvmError("The file has no rows to draw.")
        shown = data.take(_sample(model, data))
        sentences = []
        if len(shown) < len(data):
            sentences.append(f"A random {len(shown):,} of the {len(data):,} rows are shown.")
        ringed = np.isin(shown.rows, model.machine.support.rows)
        if not (is_training or holds_support_vectors(model, data, control)):
            ringed[:] = False
            sentences.append("These are not the training rows, so none is a support vector.")
        typed = None if point is None else Rows.of(model, point, control)
        rows = Rows.of(model, shown, control)
        return Scene(model, rows, ringed, " ".join(sentences), typed, control)

    @staticmethod
    def of_support(
        model: Model,
        from_file: Callable[[Array], Dataset | None],
        point: Dataset | None,
        control: Control,
    ) -> Scene:
        """The support vectors alone. `from_file` finds those at some positions in their table."""
        support = model.machine.support
        if not len(support.rows):
            raise SvmError("This model lists no support vectors. Name a file: svm plot MODEL DATA")
        if len(support.vectors) and model.settings.kernel != "precomputed":
            rows = Rows.held(model, _shuffled(len(support.vectors))[:MOST_DOTS], control)
        elif data := from_file(np.sort(_shuffled(len(support.rows))[:MOST_DOTS])):
            rows = Rows.of(model, data.take(_shuffled(len(data))), control)
        else:
            raise SvmError(
                "This model holds no rows to draw, and its training file is not at hand. "
                "Name a file: svm plot MODEL DATA"
            )
        count = len(rows.scores)
        some = f"{count:,} of the" if count < support.count else "the"
        about = (
            f"Only {some} {support.count:,} support vectors are shown; name DATA to see all rows."
        )
        typed = None if point is None else Rows.of(model, point, control)
        return Scene(model, rows, np.ones(count, bool), about, typed, control)

    def without_gaps(self, columns: tuple[int, ...]) -> Scene:
        """A row with a gap in a column has no place on that column's axis."""
        whole = np.flatnonzero(~np.isnan(self.rows.numbers[:, columns]).any(axis=1))
        left_out = len(self.ringed) - len(whole)
        if not left_out:
            return self
        if not len(whole):
            raise SvmError("Every row has a gap in a column to draw. Choose others with --columns.")
        about = f"{self.about_rows} Left out: {counted(left_out, 'row')} with a gap on an axis."
        rows, ringed = self.rows.take(whole), self.ringed[whole]
        return replace(self, rows=rows, ringed=ringed, about_rows=about.strip())

    @property
    def columns(self) -> tuple[str, ...]:
        """The numeric columns that an axis can show."""
        schema = self.model.schema
        if self.model.settings.kernel == "precomputed":
            return ()
        return tuple(islice(schema.numeric or schema.columns, len(self.model.encoder.center)))

    def axis(self, column: int, values: Array) -> Axis:
        return Axis.around(short_names(self.columns)[column], values)

    @property
    def groups(self) -> tuple[Group, ...]:
        return Group.each(self.model.classes or ["row"])

    @cached_property
    def anchor(self) -> Dataset:
        """The typed point, or else a typical row: training medians and the commonest levels."""
        codes = (self.point or self.rows).codes
        # An unseen level is -1, and bincount counts from 0.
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
        return _scores(self.model, self.model.encoder.encode(moved), self.control)

    def place(self, placing: Placing, rows: Rows | None) -> Array:
        if rows is None:
            return np.empty((0, 2))
        margins = self.model.machine.rule.margins(rows.scores, rows.labels)
        quantities = [rows.scores[:, 0], margins, rows.labels, np.ones(len(margins))]
        numbers = rows.numbers[:, placing.columns]
        # Only the typed point can have a gap here. It goes where the model scores it.
        medians = self.model.encoder.medians[list(placing.columns)]
        numbers = np.where(np.isnan(numbers), medians, numbers)
        return np.column_stack([numbers, *quantities]) @ placing.matrix.T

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
        elif scores.size > 1:
            lead = model.machine.rule.margins(scores, labels)[0]
            text = f"class {self.groups[labels[0]].name}, score {lead:.4g} over its closest rival"
        else:
            text = f"class {self.groups[labels[0]].name}, score {scores[0, 0]:.4g}"
        x, y = self.place(placing, self.point)[0]
        return Note(x, y, text)


def require_few_classes(model: Model) -> None:
    if len(model.classes) > MOST_CLASSES:
        raise SvmError(
            f"A picture holds at most {MOST_CLASSES} classes, and this model has "
            f"{len(model.classes):,}. Use `svm evaluate` for figures on each."
        )


def _scores(model: Model, features: Features, control: Control) -> Array:
    scores = model.machine.scores(features, control)
    if not (np.abs(scores) < LARGEST_SCORE).all():
        raise SvmError("A score overflows, so it cannot be drawn. Check for huge values.")
    return scores


def _sample(model: Model, data: Dataset) -> Array:
    """The positions of the rows to draw, shuffled, with some of every class."""
    order = _shuffled(len(data))
    kept = np.arange(len(data)) < MOST_DOTS
    if model.schema.classes and data.labels is not None:
        labels = data.labels[order]
        for label in range(len(model.classes)):
            kept[np.flatnonzero(labels == label)[:FEWEST_OF_A_CLASS]] = True
    return order[kept]


def _shuffled(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)
