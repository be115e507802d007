"""Blocks of CSV rows. The csv module reads the first and any irregular one, and NumPy the rest."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import Words, has_padding
from svmcli.io.csv import bulk
from svmcli.io.csv.records import Record, Records
from svmcli.io.lines import Lines
from svmcli.io.names import counted
from svmcli.io.table import Split
from svmcli.kernels.features import Array


@dataclass(frozen=True)
class Purpose:
    """How rows are handed out. The defaults suit training."""

    keep_empty: bool = False  # rows of empty cells are rows, unless the file ends with them
    head_characters: int | None = None  # fewer than usual, where the kinds of columns are known


@dataclass
class Layout:
    """What the blocks of one file share."""

    name: str
    delimiter: str
    width: int
    required: int  # cells in a row: unnamed columns at the end may be missing
    purpose: Purpose
    types: bulk.ColumnTypes = field(default_factory=bulk.ColumnTypes)
    empty_rows: int = 0  # skipped
    kept_rows: int = 0  # of empty cells
    stray_quotes: int = 0  # lines


def read_blocks(lines: Lines, layout: Layout) -> Iterator[TextBlock]:
    """At least one block, even if it has no rows."""
    yield TextBlock(lines, layout, first=True)
    while (block := TextBlock(lines, layout)).line_count:
        yield block
    if layout.empty_rows:
        notices.info("%s: skipped %s.", layout.name, counted(layout.empty_rows, "empty row"))
    if layout.stray_quotes:
        strays = counted(layout.stray_quotes, "line")
        notices.info(
            "%s: the quotes of %s enclose no cell, and count as text.", layout.name, strays
        )
    if layout.kept_rows:
        rows = counted(layout.kept_rows, "row")
        notices.warning("%s: answered %s of nothing but gaps.", layout.name, rows)


class TextBlock:
    """The lines at hand. They are cut into cells only when something needs those."""

    def __init__(self, source: Lines, layout: Layout, first: bool = False) -> None:
        self._source, self._layout = source, layout
        self._first_line = source.number
        self._text = source.take(layout.purpose.head_characters if first else None)
        self.line_count = source.number - self._first_line
        self._columns: list[Sequence[str]] | None = None
        self._row_lines: list[int] = []  # on which each row starts
        self._plain: dict[int, Array | None] = {}  # the first block is split more than once
        quoted = '"' in self._text
        if first or (quoted and not bulk.has_plain_quotes(self._text, layout.delimiter)):
            self._cut()  # now, since its last cell may run on into lines not yet taken

    def __len__(self) -> int:
        return len(self.text(0))

    def text(self, column: int) -> Sequence[str]:
        return self._cut()[column]

    def may_hold(self, character: str) -> bool:
        return character in self._text

    def place(self, row: int) -> str:
        self._cut()
        return f"{self._layout.name}, line {self._row_lines[row]}"

    def padded(self, columns: Sequence[int]) -> list[int]:
        if not columns:
            return []
        # A look at the bytes spares cutting the text, in all but the rare block that has one.
        text = np.frombuffer(b"\n" + self._text.encode(), np.uint8)
        before, at, after = text[:-2], text[1:-1], text[2:]
        delimiter = self._layout.delimiter.encode()[-1]
        width = self._layout.width
        starts_cell = (before == delimiter) | (before <= ord('"'))  # a quote or white space
        digit_follows = (after >= ord("0")) & (after <= ord("9"))
        zeros = np.flatnonzero(starts_cell & (at == ord("0")) & digit_follows)
        if not len(zeros):
            return []
        cell_ends = np.flatnonzero((text == delimiter) | (text == ord("\n")))[1:]
        if self._columns is None and len(cell_ends) == self.line_count * width:
            suspects = set((cell_ends.searchsorted(zeros, "right") % width).tolist())
            columns = [column for column in columns if column in suspects]
        return [column for column in columns if has_padding(self.text(column))]

    def split(self, numeric: Sequence[int], textual: Sequence[int]) -> Split:
        bulk = self._split_in_bulk(numeric, textual) if self._columns is None else None
        numbers, words = bulk or self._split_cells(numeric, textual)
        for column, found in words.items():
            self._layout.types.saw_words(column, found)
        return numbers, words

    def _split_cells(self, numeric: Sequence[int], textual: Sequence[int]) -> Split:
        columns = self._cut()
        words = {column: Words.of(columns[column]) for column in textual}
        numbers = np.empty((len(numeric), len(self)))
        for values, column in zip(numbers, numeric, strict=True):
            if column in words:
                continue
            if (plain := self._plain_numbers(column)) is not None:
                values[:] = plain
            else:
                words[column] = Words.of(columns[column])
        return numbers.T.copy(), words

    def _plain_numbers(self, column: int) -> Array | None:
        if column not in self._plain:
            self._plain[column] = self._layout.types.read_numbers(column, self.text(column))
        return self._plain[column]

    def _split_in_bulk(self, numeric: Sequence[int], textual: Sequence[int]) -> Split | None:
        layout, ascii_only = self._layout, self._text.isascii()
        types = [bulk.UNREAD] * layout.width
        for column in numeric:
            types[column] = layout.types.of_numbers(column, ascii_only)
        for column in textual:
            types[column] = layout.types.of_words(column, ascii_only)
        return bulk.load(self._text, layout.delimiter, types, numeric, layout.types.gaps)

    def _cut(self) -> list[Sequence[str]]:
        """The cells by column."""
        if self._columns is None:
            cells, width = self._cells(), self._layout.width
            self._columns = [cells[column::width] for column in range(width)]
        return self._columns

    def _cells(self) -> list[str]:
        """One flat list, as the garbage collector would visit a list for each row many times."""
        layout, width = self._layout, self._layout.width
        lines = self._text.split("\n")[:-1]
        records = Records(lines, layout.delimiter, width, more=self._next_lines)
        cells: list[str] = []
        empty_at_end = 0
        try:
            for record, start in records:
                # The first cell nearly always spares joining them all.
                if record and (record[0].strip() or "".join(record).strip()):
                    cells += record if len(record) == width else self._fitted(record, start)
                    self._row_lines.append(self._first_line + start)
                    empty_at_end = 0
                elif layout.purpose.keep_empty and (len(record) > 1 or '"' in lines[start]):
                    cells += [""] * width
                    self._row_lines.append(self._first_line + start)
                    layout.kept_rows += 1
                    empty_at_end += 1
                elif len(record) > 1 or width == 1:  # else it is only a blank line
                    layout.empty_rows += 1
        except csv.Error:
            raise SvmError(
                f"{layout.name}, line {self._first_line + records.done}: a quote is opened but not "
                'closed at the end of its cell. Close it, and write a quote within quotes as "".'
            ) from None
        layout.stray_quotes += records.stray_quotes
        self._source.give_back(lines[records.done :])
        # A spreadsheet saves rows of empty cells below a table.
        if empty_at_end and width > 1 and self._source.ends_in(layout.delimiter + ' \t\n"'):
            del cells[-empty_at_end * width :], self._row_lines[-empty_at_end:]
            layout.kept_rows -= empty_at_end
            layout.empty_rows += empty_at_end
        return cells

    def _next_lines(self) -> list[str]:
        return self._source.take().split("\n")[:-1]

    def _fitted(self, record: Record, start: int) -> Record:
        """A record may lack unnamed cells, or end in empty ones, but never holds shifted cells."""
        layout = self._layout
        if len(record) > layout.width:
            if not "".join(record[layout.required :]).strip():
                return record[: layout.width]
            advice = "Quote any cell that holds the separator"
        elif len(record) >= layout.required:
            return record + [""] * (layout.width - len(record))
        else:
            advice = "Give each gap an empty cell"
        raise SvmError(
            f"{layout.name}, line {self._first_line + start} has {counted(len(record), 'cell')}, "
            f"but the table has {layout.width:,}. {advice}, remove the line, or set --delimiter."
        )
