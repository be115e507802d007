"""A parsed table: typed, but with nothing yet learnt from its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.io.names import Numbered
from svmcli.kernels.features import Array, Sparse


@dataclass(frozen=True)
class Schema:
    """The columns that a model reads, and its classes. Plain values, so that it saves as JSON."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()  # of each categorical column, sorted; "" is a gap
    text: tuple[str, ...] = ()
    sparse_width: int = 0  # columns of a LIBSVM file
    target: str | None = None
    classes: tuple[str, ...] = ()  # sorted, but for a model's two: there the positive is second
    weight: str | None = None
    header: tuple[str, ...] = ()  # every column of the training file, in order
    signs: tuple[str, ...] = ()  # each numeric column's currency or percent sign, if any has one
    target_sign: str = ""
    decimal: str = "."
    first_index: int = 1  # of a LIBSVM file's columns; some programs count from 0
    gap_words: tuple[str, ...] = ()  # from --na, beside the usual ones

    @cached_property
    def columns(self) -> Sequence[str]:
        """The input columns, in the training file's order."""
        if self.sparse_width:
            return Numbered(range(self.first_index, self.first_index + self.sparse_width))
        place = {name: position for position, name in enumerate(self.header)}
        names = self.numeric + self.categorical + self.text
        return tuple(sorted(names, key=lambda name: place.get(name, 0)))


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema
    rows: Array  # each row's number in its file, counted from 1
    numbers: Array  # rows x numeric columns, NaN for a gap
    codes: Array  # rows x categorical columns, int32: positions in schema.levels, -1 if unseen
    texts: tuple[NDArray[Any], ...] = ()
    sparse: Sparse | None = None
    labels: Array | None = None  # positions in schema.classes, or regression targets
    weights: Array | None = None
    groups: Array | None = None
    ids: dict[str, NDArray[Any]] = field(default_factory=dict)  # --id columns, as text

    @staticmethod
    def of_sparse(schema: Schema, matrix: Sparse) -> Dataset:
        count = matrix.shape[0]
        numbers = np.empty((count, 0))
        codes = np.empty((count, 0), np.int32)
        return Dataset(schema, np.arange(1, count + 1), numbers, codes, sparse=matrix)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array | slice) -> Dataset:
        names = ("rows", "numbers", "codes", "sparse", "labels", "weights", "groups")
        columns = {name: getattr(self, name) for name in names}
        return replace(
            self,
            texts=tuple(text[index] for text in self.texts),
            ids={name: column[index] for name, column in self.ids.items()},
            **{name: column[index] for name, column in columns.items() if column is not None},
        )

    def where(self, wanted: Array) -> Dataset:
        """The rows that a mask marks. They are copied only if it leaves any out."""
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def every(self, step: int) -> Dataset:
        """Evenly spaced rows, as a copy that keeps the others from being held."""
        return self if step == 1 else self.take(np.arange(0, len(self), step))

    def with_weight(self) -> Dataset:
        """The rows of a weight above 0. Nothing is ever learnt from the others."""
        return self if self.weights is None else self.where(self.weights > 0)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def class_totals(self) -> Array:
        """The weight of each class. Rows without classes count as one class."""
        if self.labels is None or not self.schema.classes:
            return self.row_weights.sum(keepdims=True)
        return np.bincount(self.labels, self.row_weights, len(self.schema.classes))

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        """The same rows, labelled by position in another list of classes; -1 if it lacks one."""
        if self.labels is None or tuple(classes) == self.schema.classes:
            return self
        labels = positions(self.schema.classes, classes)[self.labels].astype(np.intp)
        return replace(self, schema=replace(self.schema, classes=tuple(classes)), labels=labels)

    def with_levels(self, levels: tuple[tuple[str, ...], ...]) -> Dataset:
        """The same rows, coded by position in other lists of levels; -1 if one lacks a level."""
        if levels == self.schema.levels:
            return self
        codes = np.empty(self.codes.shape, np.int32)
        for column, (ours, theirs) in enumerate(zip(self.schema.levels, levels, strict=True)):
            codes[:, column] = positions(ours, theirs)[self.codes[:, column]]
        return replace(self, schema=replace(self.schema, levels=levels), codes=codes)

    @staticmethod
    def concat(chunks: Iterable[Dataset]) -> Dataset:
        """Join chunks of the same columns. Levels and classes that differ are united by name."""
        # A bytearray grows in place, so the numbers are never held twice.
        numbers, kept, width = bytearray(), [], 0
        for chunk in chunks:
            numbers.extend(np.ascontiguousarray(chunk.numbers, float).data)
            kept.append(replace(chunk, numbers=np.empty((len(chunk), 0))))
            width = chunk.numbers.shape[1]
        first = kept[0]
        levels = tuple(map(_unite, zip(*(chunk.schema.levels for chunk in kept), strict=True)))
        classes = _unite(chunk.schema.classes for chunk in kept)
        decimal = "," if any(chunk.schema.decimal == "," for chunk in kept) else "."
        kept = [chunk.with_classes(classes).with_levels(levels) for chunk in kept]
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(chunk, name) for chunk in kept])
            for name in ("rows", "codes", "labels", "weights", "groups")
            if getattr(first, name) is not None
        }
        if first.sparse is not None:
            from scipy.sparse import vstack

            matrices: list[Sparse] = [chunk.sparse for chunk in kept]
            widest = max(matrix.shape[1] for matrix in matrices)
            joined["sparse"] = vstack([widened(matrix, widest) for matrix in matrices], "csr")
        return Dataset(
            replace(kept[0].schema, decimal=decimal),
            numbers=np.frombuffer(numbers).reshape(len(joined["rows"]), width),
            texts=tuple(map(np.concatenate, zip(*(chunk.texts for chunk in kept), strict=True))),
            ids={name: np.concatenate([chunk.ids[name] for chunk in kept]) for name in first.ids},
            **joined,
        )


def widened(matrix: Sparse, width: int) -> Sparse:
    return type(matrix)((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))


def _unite(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def positions(names: Iterable[str], among: Sequence[str]) -> Array:
    """A table that turns codes of `names` into codes of `among`. Unknown and -1 give -1."""
    place = {name: position for position, name in enumerate(among)}
    return np.array([*(place.get(name, -1) for name in names), -1], np.int32)
