"""What training learns about the columns, and the step from a typed table to features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features, Sparse
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset, Schema, positions
from svmcli.table.statistics import Summary, sorted_medians
from svmcli.table.transforms import tfidf
from svmcli.table.transforms.products import Product, list_products, multiply, name_product, unscale

SMALL_RANGE = 10  # `auto` leaves alone numbers within this of 0 ...
SMALL_DEVIATION = 0.25  # ... unless a column varies by less than this
DENSE_SHARE = 0.5  # a sparse matrix this full is faster dense, and hardly larger
LARGEST_FEATURE = 1e150  # its square is still finite


@dataclass(frozen=True, eq=False)
class Encoder:
    """A number x becomes (x - center) / spread; `expand` multiplies those scaled numbers.

    A sparse file's columns either count as numeric ones, or stay sparse and have `magnitudes`.
    """

    schema: Schema
    scale: str  # none, standard, minmax or maxabs
    medians: Array
    center: Array
    spread: Array
    expand: int = 1
    magnitudes: Array = field(default_factory=lambda: np.empty(0))  # divisors, under maxabs
    vocabulary: tuple[str, ...] = ()  # the words of all text columns, one column after another
    vocabulary_sizes: Array = field(default_factory=lambda: np.empty(0, np.int64))
    idf: Array = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def fit(data: Dataset, scale: str, expand: int = 1) -> Encoder:
        """Learn from these rows alone. A row of weight k counts as k copies of it."""
        return _fit(data, scale, expand)[0]

    @staticmethod
    def fit_encode(data: Dataset, settings: Settings) -> tuple[Encoder, Features]:
        """`fit`, then `encode`, but counting the words of a text column only once."""
        scale = "none" if settings.kernel == "precomputed" else settings.scale
        encoder, word_counts = _fit(data, scale, settings.expand)
        return encoder, encoder._encode(data, word_counts)

    @staticmethod
    def of(schema: Schema, summary: Summary, medians: Array, scale: str, expand: int) -> Encoder:
        """The encoder of a table with these statistics."""
        held = zip(schema.levels, summary.levels, strict=True)
        schema = replace(schema, levels=tuple(tuple(compress(*pair)) for pair in held))
        summary = summary.filled(medians)
        low, high, deviation = summary.low, summary.high, summary.deviation
        largest = np.maximum(-low, high)
        if scale == "auto":
            even = (deviation >= SMALL_DEVIATION * (1 - 1e-9)) | (low == high)
            scale = "none" if (even & (largest <= SMALL_RANGE)).all() else "standard"
        zeros = np.zeros(len(medians))
        center, spread = {
            "none": (zeros, zeros),
            "standard": (np.where(low == high, low, summary.mean), deviation),
            "minmax": ((low + high) / 2, (high - low) / 2),
            "maxabs": (zeros, largest),
        }[scale]
        return Encoder(schema, scale, medians, center, np.where(spread > 0, spread, 1.0), expand)

    @cached_property
    def products(self) -> list[Product]:
        """For each dense feature, the numeric columns whose product it is."""
        return list_products(len(self.center), self.expand)

    @property
    def feature_names(self) -> list[str]:
        schema = self.schema
        names = list(schema.columns if schema.sparse_width else schema.numeric)
        if self.expand > 1:
            names = [name_product(product, names) for product in self.products]
        for column, levels in zip(schema.categorical, schema.levels, strict=True):
            names += [f"{column}={level or '(gap)'}" for level in levels]
        for column, span in zip(schema.text, self._term_spans, strict=True):
            names += [f"{column}:{term}" for term in self.vocabulary[span]]
        return names

    def encode(self, data: Dataset) -> Features:
        """The features may share memory with the data."""
        columns = zip(self._counters, data.texts, strict=True)
        return self._encode(data, [counter.transform(texts) for counter, texts in columns])

    def _encode(self, data: Dataset, word_counts: Sequence[Sparse]) -> Features:
        numbers, sparse = data.numbers, data.sparse
        if sparse is not None and len(self.center):
            numbers, sparse = sparse.toarray(), None
        elif sparse is not None and len(self.magnitudes):
            values = sparse.data / self.magnitudes[sparse.indices]
            sparse = type(sparse)((values, sparse.indices, sparse.indptr), sparse.shape)
        elif self.vocabulary:
            idf = [self.idf[span] for span in self._term_spans]
            sparse = tfidf.weigh_terms(word_counts, idf)
        with np.errstate(over="ignore", invalid="ignore"):
            dense = self._scaled(numbers)
            if self.expand > 1:
                dense = multiply(dense, self.products)
            self._refuse_overflow(dense, data.rows)
        return Features(dense, self._indicators(data), self._level_starts[-1], sparse)

    def in_file_units(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The same functions (one in each row of `weights`) of the unscaled columns."""
        if self.scale == "none":
            return weights, bias
        if len(self.magnitudes):
            return weights / self.magnitudes, bias
        scaled, others = np.hsplit(weights, [len(self.products)])
        if self.expand > 1:
            plain, constant = unscale(scaled, self.products, self.center, self.spread)
        else:
            plain = scaled / self.spread
            constant = -plain @ self.center
        return np.hstack([plain, others]), bias + constant

    def decode(self, features: Features) -> list[list[float | str]]:
        """A value for each of `schema.columns`. A text comes back as its words, sorted."""
        schema = self.schema
        if schema.sparse_width and features.sparse is not None:
            return (
                features.sparse.toarray() * (self.magnitudes if self.magnitudes.size else 1)
            ).tolist()
        numbers = self._unscaled(features.dense[:, : len(self.center)])
        if schema.sparse_width:
            return numbers.tolist()
        levels = np.array([level for column in schema.levels for level in column] + [""], object)
        words = [self._words(features.sparse, span) for span in self._term_spans]
        table = np.column_stack([numbers.astype(object), levels[features.codes], *words])
        stored = schema.numeric + schema.categorical + schema.text
        return table[:, positions(schema.columns, stored)[:-1]].tolist()

    def _scaled(self, numbers: Array) -> Array:
        gaps = np.isnan(numbers) if np.isnan(numbers.sum()) else None
        if self.scale != "none" or gaps is not None:
            numbers = numbers - self.center
            if gaps is not None:
                np.copyto(numbers, self.medians - self.center, where=gaps)
            numbers /= self.spread
        return np.ascontiguousarray(numbers)

    def _unscaled(self, scaled: Array) -> Array:
        if self.scale == "none":
            return scaled
        numbers = scaled * self.spread + self.center
        # Scaling there and back disturbs the last digits: 0.3 should not return as 0.29999...
        size = np.abs(numbers) + np.abs(self.center)
        digits = 14 - np.ceil(np.log10(np.where(size > 0, size, 1))).astype(int)
        return np.frompyfunc(round, 2, 1)(numbers, digits).astype(float) + 0.0

    def _refuse_overflow(self, dense: Array, rows: Array) -> None:
        if np.vdot(dense, dense) < LARGEST_FEATURE**2:
            return
        for row, column in np.argwhere(~(np.abs(dense) < LARGEST_FEATURE))[:1]:
            raise SvmError(
                f"Row {rows[row]}: {self.feature_names[column]!r} is so large that it overflows. "
                "Check that row, or train with --scale standard."
            )

    def _indicators(self, data: Dataset) -> Array:
        codes = data.with_levels(self.schema.levels).codes
        return np.where(codes < 0, codes, codes + np.array(self._level_starts[:-1], np.int32))

    def _words(self, sparse: Sparse, span: slice) -> Array:
        terms = self.vocabulary[span]
        rows = sparse[:, span].tolil().rows
        return np.array([" ".join(terms[index] for index in row) for row in rows], object)

    @cached_property
    def _level_starts(self) -> list[int]:
        return np.cumsum([0, *map(len, self.schema.levels)]).tolist()

    @property
    def _term_spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.vocabulary_sizes]).tolist())]

    @cached_property
    def _counters(self) -> list[Any]:
        return [tfidf.make_counter(self.vocabulary[span]) for span in self._term_spans]


def _fit(data: Dataset, scale: str, expand: int) -> tuple[Encoder, Sequence[Sparse]]:
    if data.sparse is not None:
        return _fit_sparse(data, scale, expand), ()
    encoder = Encoder.of(data.schema, Summary.of(data), sorted_medians(data), scale, expand)
    if not data.texts:
        return encoder, ()
    columns = zip(data.schema.text, data.texts, strict=True)
    learnt = (tfidf.learn_terms(name, texts, data.weights) for name, texts in columns)
    terms, idf, word_counts = zip(*learnt, strict=True)
    encoder = replace(
        encoder,
        vocabulary=tuple(term for column in terms for term in column),
        vocabulary_sizes=np.array([len(column) for column in terms], np.int64),
        idf=np.concatenate(idf),
    )
    return encoder, word_counts


def _fit_sparse(data: Dataset, scale: str, expand: int) -> Encoder:
    assert data.sparse is not None
    matrix = data.sparse
    if data.weights is not None and not data.weights.all():
        matrix = matrix[np.flatnonzero(data.weights)]
    if scale == "auto":
        largest = max(matrix.data.max(initial=0), -matrix.data.min(initial=0))
        scale = "none" if largest <= SMALL_RANGE else "maxabs"
    cells = len(data) * matrix.shape[1]
    if scale in ("standard", "minmax") or expand > 1 or matrix.nnz >= DENSE_SHARE * cells:
        option = "--expand" if expand > 1 else f"--scale {scale}"
        Control().require_memory(
            32 * cells,
            f"Filling in the zeros of this sparse table for {option}",
            "Use --scale auto without --expand, which keeps it sparse.",
        )
        dense = replace(data, numbers=data.sparse.toarray(), sparse=None)
        return Encoder.of(data.schema, Summary.of(dense), sorted_medians(dense), scale, expand)
    nothing = magnitudes = np.empty(0)
    if scale == "maxabs":
        magnitudes = np.zeros(matrix.shape[1])
        np.maximum.at(magnitudes, matrix.indices, np.abs(matrix.data))
        magnitudes[magnitudes == 0] = 1
    return Encoder(data.schema, scale, nothing, nothing, nothing, magnitudes=magnitudes)
