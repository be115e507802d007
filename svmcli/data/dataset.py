"""A parsed table: typed, but with nothing yet learnt from its values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.features import Floats, Ints, Sparse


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
    decimal: str = "."

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The input columns, in the training file's order."""
        if self.sparse_width:
            return numbered(self.sparse_width)
        place = {name: position for position, name in enumerate(self.header)}
        names = self.numeric + self.categorical + self.text
        return tuple(sorted(names, key=lambda name: place.get(name, 0)))


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema
    rows: Ints  # each row's number in its file, counted from 1
    numbers: Floats  # rows x numeric columns, NaN for a gap
    codes: Ints  # rows x categorical columns, int32: positions in schema.levels, -1 if unseen
    texts: tuple[NDArray[Any], ...] = ()
    sparse: Sparse | None = None
    labels: Floats | None = None  # positions in schema.classes, or regression targets
    weights: Floats | None = None
    groups: Ints | None = None
    ids: dict[str, NDArray[Any]] = field(default_factory=dict)  # --id columns, as text

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Ints | slice) -> Dataset:
        names = ("rows", "numbers", "codes", "sparse", "labels", "weights", "groups")
        columns = {name: getattr(self, name) for name in names}
        return replace(
            self,
            texts=tuple(text[index] for text in self.texts),
            ids={name: column[index] for name, column in self.ids.items()},
            **{name: column[index] for name, column in columns.items() if column is not None},
        )

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        """The same rows, labelled by position in another list of classes; -1 if it lacks one."""
        if self.labels is None or tuple(classes) == self.schema.classes:
            return self
        labels = positions(self.schema.classes, classes)[self.labels].astype(np.intp)
        return replace(self, schema=replace(self.schema, classes=tuple(classes)), labels=labels)

    @staticmethod
    def concat(parts: Iterable[Dataset]) -> Dataset:
        """Join chunks that share a schema."""
        parts = list(parts)
        first = parts[0]
        if len(parts) == 1:
            return first
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("rows", "numbers", "codes", "labels", "weights", "groups")
            if getattr(first, name) is not None
        }
        if first.sparse is not None:
            from scipy.sparse import vstack

            joined["sparse"] = vstack([part.sparse for part in parts], format="csr")
        texts = zip(*(part.texts for part in parts), strict=True)
        ids = {name: np.concatenate([part.ids[name] for part in parts]) for name in first.ids}
        return replace(first, texts=tuple(map(np.concatenate, texts)), ids=ids, **joined)


def numbered(count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"x{number}" for number in range(1, count + 1))


def positions(names: Iterable[str], among: Sequence[str]) -> Ints:
    """A table that turns codes of `names` into codes of `among`. Unknown and -1 give -1."""
    place = {name: position for position, name in enumerate(among)}
    return np.array([*(place.get(name, -1) for name in names), -1], np.int32)
