"""Rows of CSV. Python's csv module defines how they are cut; two faster readers go first.

Those give up on anything irregular, and so never decide what a file means or word an error.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import USUAL_GAPS, Words, has_padding, plain_numbers
from svmcli.io.names import counted
from svmcli.io.sources import MAX_LINE, Lines
from svmcli.io.table import Split
from svmcli.kernels.features import Array

PANDAS_CHARACTERS = 2**24  # from this much text on, pandas repays the time of its import
PANDAS_COLUMNS = 200  # beyond these, its work for each column makes it slower than NumPy

Record = list[str]


@dataclass
class Layout:
    """What the blocks of one file share."""

    name: str
    delimiter: str
    width: int
    required: int  # cells in a row: unnamed columns at the end may be missing
    size: int = 0  # of the file, or of as much as was read
    keep_empty: bool = False  # rows of empty cells are rows, unless the file ends with them
    irregular: set[int] = field(default_factory=set)  # numeric columns seen with gaps or signs
    integers: bool = True  # no other number was seen yet, and NumPy reads these twice as fast
    empty_rows: int = 0  # skipped
    kept_rows: int = 0  # of empty cells


def cut(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    csv.field_size_limit(MAX_LINE)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def read_blocks(lines: Lines, layout: Layout) -> Iterator[TextBlock]:
    read = 0
    while text := lines.take():
        read += len(text)
        layout.size = max(layout.size, read)
        yield TextBlock(text, lines, layout)
    if layout.empty_rows:
        notices.info("%s: skipped %s.", layout.name, counted(layout.empty_rows, "empty row"))
    if layout.kept_rows:
        rows = counted(layout.kept_rows, "row")
        notices.warning("%s: answered %s of nothing but gaps.", layout.name, rows)


class TextBlock:
    def __init__(self, text: str, source: Lines, layout: Layout) -> None:
        self._text, self._layout, self._source = text, layout, source
        self._count = text.count("\n")
        self._first = source.number - self._count
        self._plain: dict[int, Array | None] = {}  # the head is split more than once
        self._quoted = '"' in text
        self._records: tuple[list[Sequence[str]], list[int]] | None = None
        if self._quoted and (' "' in text or any(line.count('"') % 2 for line in self._lines)):
            self._cut()  # now, since its last cell may run on into lines not yet taken

    def text(self, column: int) -> Sequence[str]:
        return self._cut()[0][column]

    def padded(self, columns: Sequence[int]) -> list[int]:
        if not columns:
            return []
        # A look at the bytes spares cutting the text, in all but the rare block that has one.
        text = np.frombuffer(b"\n" + self._text.encode(), np.uint8)
        delimiter, width = self._layout.delimiter.encode()[-1], self._layout.width
        found = text[1:-1] == ord("0")  # after white space, a quote or a delimiter; before a digit
        found &= (text[:-2] <= ord('"')) | (text[:-2] == delimiter)
        if not len(zeros := np.flatnonzero(found & (text[2:] - ord("0") < 10))):
            return []
        cells = np.flatnonzero((text == delimiter) | (text == ord("\n")))[1:]
        if self._records is None and len(cells) == self._count * width:
            suspects = set((cells.searchsorted(zeros, "right") % width).tolist())
            columns = [column for column in columns if column in suspects]
        return [column for column in columns if has_padding(self.text(column))]

    def place(self, row: int) -> str:
        return f"{self._layout.name}, line {self._cut()[1][row]}"

    def split(self, numeric: Sequence[int], textual: Sequence[int]) -> Split:
        if self._records is None and self._count and self._layout.width > 1:
            for reader in (self._split_by_pandas, self._split_by_numpy):
                with suppress(ValueError):
                    if (split := reader(numeric, set(textual))) and self._is_whole(*split):
                        return split
        columns, lines = self._cut()
        words = {column: Words.of(columns[column]) for column in textual}
        numbers = np.full((len(numeric), len(lines)), np.nan)
        for values, column in zip(numbers, numeric, strict=True):
            if column in words:
                continue
            if column not in self._plain:
                self._plain[column] = plain_numbers(columns[column])
            if (plain := self._plain[column]) is not None:
                values[:] = plain
            else:
                words[column] = Words.of(columns[column])
                self._layout.irregular.add(column)
        return numbers.T.copy(), words

    def _is_whole(self, numbers: Any, words: dict[int, Words]) -> bool:
        """Whether each line gave a row, and none of those can be an empty one."""
        empty = np.flatnonzero(np.isnan(numbers[:, :1]).all(axis=1))
        empty = empty[np.isnan(numbers[empty]).all(axis=1)]
        for column in words.values():
            if len(empty):
                blank = np.array([not value.strip() for value in column.values])
                empty = empty[blank[column.codes[empty]]]
        return len(numbers) == self._count and not len(empty)

    def _split_by_pandas(self, numeric: Sequence[int], textual: set[int]) -> Split | None:
        layout = self._layout
        if layout.size < PANDAS_CHARACTERS or layout.width > PANDAS_COLUMNS or self._quoted:
            return None
        if len(self._text) < PANDAS_CHARACTERS // 64:  # a pipe's small pieces, as a rule
            return None
        # pandas pads a short row in silence, but refuses the long one that would even the count.
        if self._text.count(layout.delimiter) != self._count * (layout.width - 1):
            return None
        import pandas as pd

        plain = set(numeric) - textual
        types: dict[int, np.dtype[Any]] = dict.fromkeys(range(layout.width), np.dtype("S1"))
        types |= dict.fromkeys(plain, np.dtype(float))
        types |= dict.fromkeys(textual, np.dtype(object))  # "category" would read 01 as 1
        frame = pd.read_csv(
            io.BytesIO(self._text.encode()),
            sep=layout.delimiter,
            header=None,
            dtype=types,
            keep_default_na=False,
            na_values={column: list(USUAL_GAPS) for column in plain},
            engine="c",
            low_memory=False,
        )  # it rounds as Python does only since pandas 3.1
        if frame.shape[1] != layout.width:
            return None
        numbers = np.full((len(frame), len(numeric)), np.nan)
        for position, column in enumerate(numeric):
            if column in plain:
                numbers[:, position] = values = frame[column].to_numpy()
                if self._may_be_truths(values):
                    return None
        coded = {column: pd.factorize(frame[column].to_numpy()) for column in textual}
        return numbers, {j: Words(values.tolist(), codes) for j, (codes, values) in coded.items()}

    def _may_be_truths(self, values: Array) -> bool:
        """pandas reads a column of nothing but True, False and gaps as numbers."""
        if ((values == 0) | (values == 1) | np.isnan(values)).all():
            return "true" in self._lowered or "false" in self._lowered
        return False

    @cached_property
    def _lowered(self) -> str:
        return self._text.lower()

    def _split_by_numpy(self, numeric: Sequence[int], textual: set[int]) -> Split | None:
        layout = self._layout
        if layout.delimiter == " " or self._text.isspace():
            return None
        textual = textual | layout.irregular.intersection(numeric)
        if layout.integers:
            with suppress(ValueError):
                return self._load(numeric, textual, "i8")
            layout.integers = False
        return self._load(numeric, textual, "f8")

    def _load(self, numeric: Sequence[int], textual: set[int], number_type: str) -> Split:
        layout = self._layout
        types = dict.fromkeys(numeric, number_type) | dict.fromkeys(textual, "O")
        by_type = groupby(range(layout.width), lambda column: types.get(column, "U1"))
        runs = [(kind, list(columns)) for kind, columns in by_type]
        table = np.loadtxt(
            self._lines,
            [("", kind, (len(columns),)) for kind, columns in runs],
            comments=None,
            delimiter=layout.delimiter,
            quotechar='"',
            ndmin=1,
        )
        numbers = np.full((len(table), layout.width), np.nan)
        words: dict[int, Words] = {}
        for name, (kind, columns) in zip(table.dtype.names or (), runs, strict=True):
            if kind == number_type:
                numbers[:, columns[0] : columns[-1] + 1] = table[name]
            elif kind == "O":
                words.update(zip(columns, map(Words.of, table[name].T.tolist()), strict=True))
        return numbers.take(np.array(numeric, np.intp), axis=1), words

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")[:-1]

    def _cut(self) -> tuple[list[Sequence[str]], list[int]]:
        """The cells by column, and the line on which each row starts."""
        if self._records is not None:
            return self._records
        # One flat list, because the garbage collector would visit a list for each row many times.
        cells: list[str] = []
        layout = self._layout
        width, starts, done, filled = layout.width, [], 0, 0
        reader = cut(self._running_lines(), layout.delimiter)
        try:
            while done < self._count:
                record = next(reader)
                if record and (record[0].strip() or "".join(record).strip()):
                    cells += record if len(record) == width else self._fitted(record, done)
                    starts.append(self._first + done)
                    filled = len(starts)
                elif layout.keep_empty and (len(record) > 1 or '"' in self._lines[done]):
                    cells += [""] * width
                    starts.append(self._first + done)
                    layout.kept_rows += 1
                else:
                    layout.empty_rows += len(record) > 1 or width == 1
                done = reader.line_num
        except csv.Error:
            raise SvmError(
                f"{layout.name}, line {self._first + done}: a quote is opened but not closed "
                'at the end of its cell. Close it, and write a quote within quotes as "".'
            ) from None
        self._source.give_back(self._lines[done:])
        unused = len(starts) - filled  # a spreadsheet saves such rows below a table
        if unused and width > 1 and self._source.ends_in(layout.delimiter + ' \t\n"'):
            del cells[filled * width :], starts[filled:]
            layout.kept_rows -= unused
            layout.empty_rows += unused
        self._records = [cells[column::width] for column in range(width)], starts
        return self._records

    def _running_lines(self) -> Iterator[str]:
        lines = self._lines
        while lines:
            yield from (line + "\n" for line in lines)
            lines = self._source.take().split("\n")[:-1]
            self._lines += lines

    def _fitted(self, record: Record, line: int) -> Record:
        layout = self._layout
        if len(record) >= layout.required and not "".join(record[layout.width :]).strip():
            return (record + [""] * layout.width)[: layout.width]
        long = len(record) > layout.width
        advice = (
            "Quote any cell that holds the separator" if long else "Give each gap an empty cell"
        )
        raise SvmError(
            f"{layout.name}, line {self._first + line} has {counted(len(record), 'cell')}, but the "
            f"table has {layout.width:,}. {advice}, remove the line, or set --delimiter."
        )
