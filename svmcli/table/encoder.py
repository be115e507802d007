"""The step from a typed table to features, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features, Sparse
from svmcli.table.dataset import Dataset, Schema, positions
from svmcli.table.drift import Profile
from svmcli.table.transforms import tfidf
from svmcli.table.transforms.products import Product, list_products, multiply, name_product, unscale
from svmcli.table.transforms.ranks import even_out, restore

LARGEST_FEATURE = 1e150  # its square is still finite


@dataclass(frozen=True, eq=False)
class Encoder:
    """A number x becomes (x - center) / spread; `expand` multiplies those scaled numbers.

    A sparse file's columns either count as numeric ones, or stay sparse and have `magnitudes`.
    """

    schema: Schema
    scale: str  # none, standard, minmax, rank or maxabs
    medians: Array
    center: Array
    spread: Array
    expand: int = 1
    magnitudes: Array = field(default_factory=lambda: np.empty(0))  # divisors, under maxabs
    vocabulary: tuple[str, ...] = ()  # the words of all text columns, one column after another
    vocabulary_sizes: Array = field(default_factory=lambda: np.empty(0, np.int64))
    idf: Array = field(default_factory=lambda: np.empty(0))
    ngrams: int = 1
    whole_words: bool = True
    knots: Array | None = None  # this and `ranks` are the map of --scale rank
    ranks: Array | None = None
    means: Array = field(default_factory=lambda: np.empty(0))  # of each feature, if known
    deviations: Array = field(default_factory=lambda: np.empty(0))
    profile: Profile | None = None

    @cached_property
    def products(self) -> list[Product]:
        """For each dense feature, the numeric columns whose product it is."""
        return list_products(len(self.center), self.expand)

    @property
    def feature_names(self) -> Sequence[str]:
        schema = self.schema
        if schema.sparse_width and not len(self.center):
            return schema.columns  # perhaps millions, so not copied
        names = list(schema.columns if schema.sparse_width else schema.numeric)
        if self.scale == "rank":
            names = [f"rank({name})" for name in names]
        if self.expand > 1:
            names = [name_product(product, names) for product in self.products]
        for column, levels in zip(schema.categorical, schema.levels, strict=True):
            names += [f"{column}={level or '(gap)'}" for level in levels]
        for column, span in zip(schema.text, self._vocabulary_spans, strict=True):
            names += [f"{column}:{word}" for word in self.vocabulary[span]]
        return names

    @property
    def feature_columns(self) -> Array:
        """For each feature, its position in `schema.columns`; for a product, its first factor's."""
        schema = self.schema
        if schema.sparse_width and not len(self.center):
            return np.arange(schema.sparse_width)
        numeric = schema.columns if schema.sparse_width else schema.numeric
        places = positions((*numeric, *schema.categorical, *schema.text), schema.columns)[:-1]
        dense = places[[product[0] for product in self.products]]
        widths = np.array([*map(len, schema.levels), *self.vocabulary_sizes], np.intp)
        return np.append(dense, places[len(numeric) :].repeat(widths))

    def encode(self, data: Dataset, word_counts: Sequence[Sparse] = ()) -> Features:
        """The features may share memory with the data. Words are counted unless given."""
        numbers, sparse = data.numbers, data.sparse
        if sparse is not None and len(self.center):
            numbers, sparse = sparse.toarray(), None
        elif sparse is not None and len(self.magnitudes):
            values = sparse.data / self.magnitudes[sparse.indices]
            sparse = type(sparse)((values, sparse.indices, sparse.indptr), sparse.shape)
        elif self.vocabulary:
            idf = [self.idf[span] for span in self._vocabulary_spans]
            columns = zip(self._counters, data.texts, strict=True)
            word_counts = word_counts or [counter.transform(texts) for counter, texts in columns]
            sparse = tfidf.weigh_words(word_counts, idf)
        dense = self.dense_features(numbers, data.rows)
        return Features(dense, self._indicators(data), self._level_starts[-1], sparse)

    def dense_features(self, numbers: Array, rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            dense = self.standardised(numbers)
            if self.knots is not None and self.ranks is not None:
                dense = even_out(dense, self.knots, self.ranks)
            if self.expand > 1:
                dense = multiply(dense, self.products)
            self._refuse_overflow(dense, rows)
        return dense

    def in_file_units(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The same functions (one in each row of `weights`) of the unscaled columns.

        A function of ranks is not linear in the file's units, so it stays as it is.
        """
        if self.scale in ("none", "rank"):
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
        numbers = self.unscaled(features.dense[:, : len(self.center)])
        if schema.sparse_width:
            return numbers.tolist()
        levels = np.array([level for column in schema.levels for level in column] + [""], object)
        words = [self._words(features.sparse, span) for span in self._vocabulary_spans]
        table = np.column_stack([numbers.astype(object), levels[features.codes], *words])
        stored = schema.numeric + schema.categorical + schema.text
        return table[:, positions(schema.columns, stored)[:-1]].tolist()

    def standardised(self, numbers: Array) -> Array:
        """With gaps filled, centred and divided."""
        gaps = np.isnan(numbers) if np.isnan(numbers.sum()) else None
        if self.scale != "none" or gaps is not None:
            numbers = numbers - self.center
            if gaps is not None:
                np.copyto(numbers, self.medians - self.center, where=gaps)
            numbers /= self.spread
        return np.ascontiguousarray(numbers)

    def unscaled(self, scaled: Array) -> Array:
        """Scaled numeric columns in the file's units."""
        if self.scale == "none":
            return scaled
        if self.knots is not None and self.ranks is not None:
            scaled = restore(scaled, self.knots, self.ranks)
        numbers = scaled * self.spread + self.center
        # Scaling there and back disturbs the last digits: 0.3 should not return as 0.29999...
        size = np.abs(numbers) + np.abs(self.center)
        digits = 14 - np.ceil(np.log10(np.where(size > 0, size, 1))).astype(int)
        return np.frompyfunc(round, 2, 1)(numbers, digits).astype(float) + 0.0

    def _refuse_overflow(self, dense: Array, rows: Array) -> None:
        if np.vdot(dense, dense) < LARGEST_FEATURE**2:
            return
        if len(huge := np.argwhere(~(np.abs(dense) < LARGEST_FEATURE))):
            row, column = huge[0]
            raise SvmError(
                f"Row {rows[row]}: {self.feature_names[column]!r} is so large that it overflows. "
                "Check that row, or train with --scale standard."
            )

    def _indicators(self, data: Dataset) -> Array:
        codes = data.with_levels(self.schema.levels).codes
        return np.where(codes < 0, codes, codes + np.array(self._level_starts[:-1], np.int32))

    def _words(self, sparse: Sparse, span: slice) -> Array:
        words = self.vocabulary[span]
        rows = sparse[:, span].tolil().rows
        return np.array([" ".join(words[index] for index in row) for row in rows], object)

    @cached_property
    def _level_starts(self) -> list[int]:
        return np.cumsum([0, *map(len, self.schema.levels)]).tolist()

    @property
    def _vocabulary_spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.vocabulary_sizes]).tolist())]

    @cached_property
    def _counters(self) -> list[Any]:
        vocabularies = (self.vocabulary[span] for span in self._vocabulary_spans)
        return [tfidf.make_counter(self.ngrams, self.whole_words, each) for each in vocabularies]
