"""Tables whose columns already have types: DataFrames and arrays."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.cells import Words, has_padding
from svmcli.io.names import quoted
from svmcli.io.table import Split, Table, check_width

BLOCK_CELLS = 2**18
BLOCK_ROWS = 200  # at least


class FrameBlock:
    def __init__(self, frame: Any, name: str, first: int) -> None:
        self._frame, self._name, self._first = frame, name, first

    def __len__(self) -> int:
        return len(self._frame)

    def split(self, numeric: Sequence[int], textual: Sequence[int]) -> Split:
        kinds = [dtype.kind for dtype in self._frame.dtypes]
        as_text = set(textual)
        as_text.update(column for column in numeric if kinds[column] not in "iuf")
        plain = [position for position, column in enumerate(numeric) if column not in as_text]
        numbers = np.empty((len(self._frame), len(numeric)))
        columns = self._frame.iloc[:, [numeric[position] for position in plain]]
        numbers[:, plain] = columns.to_numpy(float, na_value=np.nan)
        return numbers, {column: self._words(column) for column in as_text}

    def text(self, column: int) -> Sequence[str]:
        try:
            return self._words(column).cells().tolist()
        except SvmError:  # lists and records can still be shown
            return ["" if cell is None else str(cell) for cell in self._frame.iloc[:, column]]

    def may_hold(self, character: str) -> bool:
        return True

    def padded(self, columns: Sequence[int]) -> list[int]:
        kinds = [dtype.kind for dtype in self._frame.dtypes]
        return [j for j in columns if kinds[j] == "O" and has_padding(self._words(j).values)]

    def place(self, row: int) -> str:
        return f"{self._name}, row {self._first + row + 1}"

    def _words(self, column: int) -> Words:
        try:
            codes, values = self._frame.iloc[:, column].factorize()
        except TypeError, NotImplementedError:
            raise SvmError(
                f"Column {quoted(str(self._frame.columns[column]))} of {self._name} holds lists or "
                "records. Give each value a column of its own, or leave it out with --ignore."
            ) from None
        if values.dtype.name == "category":
            values = values.astype(values.categories.dtype)
        if values.dtype.kind == "f":
            values = values.to_numpy()  # pandas would widen a float32, and 0.1 would gain digits
        return Words([*map(_spell, values), ""], np.where(codes < 0, len(values), codes))


def _spell(value: Any) -> str:
    """A gap turns a column of integers into floats, which must not rename its labels."""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def open_frame(table: Any, name: str) -> Table:
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        try:
            array = np.asarray(table, object if isinstance(table, list | tuple) else None)
        except ValueError:
            array = np.empty(0)
        if array.ndim != 2:
            raise SvmError("Give a path, a DataFrame, or an array of rows and columns.")
        table = pd.DataFrame(array, copy=False).infer_objects()
    height = block_height(table.shape[1])
    starts = range(0, len(table) or 1, height)
    return table_of_frames((table.iloc[start : start + height] for start in starts), name)


def block_height(width: int) -> int:
    return max(BLOCK_ROWS, BLOCK_CELLS // max(width, 1))


def table_of_frames(frames: Iterator[Any], name: str) -> Table:
    first = next(frames)
    check_width(name, first.shape[1])
    unnamed = list(first.columns) == list(range(first.shape[1]))
    header = tuple("" if unnamed else " ".join(str(column).split()) for column in first.columns)
    coded = frozenset(j for j, dtype in enumerate(first.dtypes) if dtype.name == "category")

    def blocks() -> Iterator[FrameBlock]:
        done = 0
        for frame in chain([first], frames):
            yield FrameBlock(frame, name, done)
            done += len(frame)

    rest = blocks()
    return Table(name, header, next(rest), rest, categorical=coded)
