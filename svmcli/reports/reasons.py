"""Why a row got its score: each column's Shapley value, against an average training row."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from svmcli.errors import UsageError
from svmcli.kernels.features import Array, Features
from svmcli.model.influence import Mixer, stays_sparse
from svmcli.model.model import Model
from svmcli.reports.loss import Columns
from svmcli.runtime import Control, bands
from svmcli.table.columns import column_names
from svmcli.table.dataset import Dataset

BATCH_CELLS = 2**21  # effects held at a time
SPARSE_BATCH = 256  # rows: together they use few of a sparse table's columns
MOST_SAMPLED_COLUMNS = 2000
KERNEL_VALUES_PER_ROW = 500_000  # sets the number of walks, between the two below
FEWEST_WALKS, MOST_WALKS = 6, 32
CANDIDATES = 1000  # support vectors from which the background is chosen


class Reasons:
    """A row's effects add up to its score minus a baseline, the same for every row.

    With more than two classes, the score and the baseline are those of the predicted class.
    """

    def __init__(self, model: Model, count: int) -> None:
        self.model, self.width = model, len(model.schema.columns)
        self.count = min(count, self.width)
        if model.settings.kernel == "precomputed":
            raise UsageError("--reasons needs the original columns, not a precomputed kernel.")
        if model.machine.weights is None and self.width > MOST_SAMPLED_COLUMNS:
            raise UsageError(
                f"--reasons with a kernel allows {MOST_SAMPLED_COLUMNS:,} columns, not "
                f"{self.width:,}. Train a linear model, or keep fewer columns with --select K."
            )

    def columns(self, data: Dataset, scores: Array, control: Control) -> Columns:
        """reason_1, effect_1, ...: the largest effects, in either direction."""
        names = np.full((len(data), self.count), "", object)
        sizes = np.zeros(names.shape)
        for rows, columns, effects in self._effects(data, scores, control):
            largest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : self.count]
            named = np.array(column_names(self.model.schema, columns), object)
            names[rows, : largest.shape[1]] = named[largest]
            sizes[rows, : largest.shape[1]] = np.take_along_axis(effects, largest, axis=1)
        names[sizes == 0] = ""  # a column without effect is no reason
        result = {}
        for rank in range(self.count):
            result[f"reason_{rank + 1}"] = names[:, rank]
            result[f"effect_{rank + 1}"] = sizes[:, rank] + 0.0
        return result

    def _effects(
        self, data: Dataset, scores: Array, control: Control
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Some rows, some columns, and the effect of each of those columns in each of the rows."""
        if not len(data):
            return
        model, rule = self.model, self.model.machine.rule
        features = model.encoder.encode(data)
        classes = model.decide(scores) if rule.n_functions > 1 else np.zeros(len(data), np.intp)
        if model.machine.weights is None:
            for rows in _batches(np.arange(len(data)), BATCH_CELLS // self.width):
                effects = self._sampled(features.take(rows), classes[rows], control)
                yield rows, np.arange(self.width), effects
            return
        by_feature = model.machine.weights.T
        height = SPARSE_BATCH if stays_sparse(model.encoder) else BATCH_CELLS // self.width
        for label in np.unique(classes):
            weights = rule.own_scores(by_feature, np.broadcast_to(label, len(by_feature)))
            for rows in _batches(np.flatnonzero(classes == label), height):
                yield rows, *self._exact(features.take(rows), weights)

    def _exact(self, features: Features, weights: Array) -> tuple[Array, Array]:
        """Weight x distance from the mean, added over each column's features."""
        if stays_sparse(self.model.encoder):  # there the baseline is the row of zeros
            matrix = features.to_sparse()
            used = np.unique(matrix.indices)
            return used, matrix[:, used].toarray() * weights[used]
        by_column = self._shares * weights[:, None]
        effects = (features.to_sparse() @ by_column).toarray() - self._means @ by_column
        return np.arange(self.width), effects

    def _sampled(self, features: Features, classes: Array, control: Control) -> Array:
        """Walk from each row to a background row, a column at a time, and credit each step.

        Every row takes the same walks, so its answer does not depend on the others. Every second
        walk reverses the one before, which evens out who gets the credit for a joint effect.
        """
        machine = self.model.machine
        mixer = Mixer(self.model.encoder)

        def score(rows: Features) -> Array:
            return machine.rule.own_scores(machine.scores(rows, control), classes)

        random = np.random.default_rng(self.model.settings.seed)
        effects = np.zeros((len(features), self.width))
        own = score(features)
        order = np.arange(self.width)
        for walk in range(len(self._background)):
            order = order[::-1] if walk % 2 else random.permutation(self.width)
            other = self._background.take(np.full(len(features), walk))
            before = own
            for step, column in enumerate(order):
                after = score(mixer.mixed(features, other, order[: step + 1]))
                effects[:, column] += before - after
                before = after
        return effects / len(self._background)

    @cached_property
    def _shares(self) -> Array:
        """Sparse, features x columns. A product of --expand is split evenly among its columns."""
        from scipy.sparse import csr_array

        encoder = self.model.encoder
        of_feature = encoder.feature_columns
        factors = [sorted(set(product)) for product in encoder.products]
        levels_and_words = range(len(factors), len(of_feature))
        factors += [[feature] for feature in levels_and_words]
        counts = np.array([len(each) for each in factors])
        cells = np.arange(len(factors)).repeat(counts), of_feature[np.concatenate(factors)]
        return csr_array((1 / counts.repeat(counts), cells), (len(factors), self.width))

    @cached_property
    def _means(self) -> Array:
        """A model of format 1 did not record them, so its support vectors stand in."""
        if len(means := self.model.encoder.means):
            return means
        vectors = self.model.machine.support.vectors
        return vectors.combine(np.full((len(vectors), 1), 1 / max(1, len(vectors))))[0]

    @cached_property
    def _background(self) -> Features:
        """One support vector for each walk, so that together they resemble the training rows.

        Each is the one that brings the mean of those chosen nearest to the training mean.
        """
        machine, deviations = self.model.machine, self.model.encoder.deviations
        vectors = machine.support.vectors
        if not len(vectors):
            raise UsageError("This model gives every row the same score, so it has no reasons.")
        walk_cost = self.width * len(vectors) / machine.n_cells
        walks = int(np.clip(KERNEL_VALUES_PER_ROW / walk_cost, FEWEST_WALKS, MOST_WALKS))
        walks -= walks % 2  # each has its reverse
        candidates = np.clip(BATCH_CELLS // vectors.width, 2 * MOST_WALKS, CANDIDATES)
        vectors = vectors.take(slice(0, None, 1 + len(vectors) // candidates))
        offsets = vectors.to_dense() - self._means
        count = vectors.dense.shape[1]
        if len(deviations):  # numbers in any unit count alike
            offsets[:, :count] /= np.where(deviations[:count] > 0, deviations[:count], 1)
        squares = (offsets**2).sum(axis=1)
        total = np.zeros(offsets.shape[1])
        chosen: list[int] = []
        for _ in range(min(walks, len(vectors))):
            distances = squares + 2 * offsets @ total  # |total + offset|^2, less a constant
            distances[chosen] = np.inf
            chosen.append(int(distances.argmin()))
            total += offsets[chosen[-1]]
        return vectors.take(np.array(chosen))


def _batches(rows: Array, height: int) -> list[Array]:
    return [rows[band] for band in bands(len(rows), max(1, height))]
