"""A parsed table: typed, but with nothing yet learnt from its values."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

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
