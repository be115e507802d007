"""Reading a block of regular CSV in one call to NumPy, several times faster than the csv module.

It needs each column's type, which the blocks before have shown. It gives up on a block that does
not fit them, and so never decides what a file means or words an error.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from svmcli.io.cells import Words
from svmcli.io.table import Split
from svmcli.kernels.features import Array

FLOAT = "f8"
# Integers are read twice as fast, but NumPy before 2.3 would take 1.5 for the integer 1.
INTEGER = "i8" if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else FLOAT
LONGEST_PACKED = 32  # characters; longer cells are cheaper as Python strings
UNREAD = "U1"
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # odd, with well-mixed bits


class ColumnTypes:
    """What the blocks that the csv module read have shown of each column."""

    def __init__(self) -> None:
        self._numbers: dict[int, str] = {}
        self._longest: dict[int, int] = {}  # cell of each column that is read as words
        self._trust_integers = True

    def saw_numbers(self, column: int, cells: Sequence[str], numbers: Array) -> None:
        whole = "".join(cells).replace("-", "").isdigit() and np.abs(numbers).max() < 2**62
        if not whole and self._numbers.get(column) == INTEGER:
            self._trust_integers = False  # or each such column could cost a block
        self._numbers[column] = INTEGER if whole else FLOAT

    def saw_words(self, column: int, words: Words) -> None:
        longest = max(map(len, words.values), default=0)
        self._longest[column] = max(longest, self._longest.get(column, 0))

    def of_numbers(self, column: int, ascii_only: bool) -> str:
        if column in self._longest:  # it has gaps or signs
            return self.of_words(column, ascii_only)
        return self._numbers.get(column, FLOAT) if self._trust_integers else FLOAT

    def of_words(self, column: int, ascii_only: bool) -> str:
        longest = self._longest.get(column, LONGEST_PACKED)
        if longest >= LONGEST_PACKED:
            return "O"
        room = (longest // 8 + 1) * 8  # whole 64-bit words, and a spare place to show a longer cell
        return f"S{room}" if ascii_only else f"U{room}"


def has_plain_quotes(text: str, delimiter: str) -> bool:
    """Whether all quotes enclose whole cells within a line. NumPy reads others its own way."""
    content = np.frombuffer(f"\n{text}".encode(), np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if (quotes.searchsorted(np.flatnonzero(content == ord("\n"))) % 2).any():
        return False
    outside = np.concatenate([content[quotes[::2] - 1], content[quotes[1::2] + 1]])
    return bool(np.isin(outside, list(f'"\n{delimiter}'.encode())).all())


def load(text: str, delimiter: str, types: Sequence[str], numeric: Sequence[int]) -> Split | None:
    """What `Block.split` gives, if each line is a row of these types."""
    aligned = delimiter == " " and ("  " in text or "\n " in "\n" + text)
    if aligned or text.isspace():
        return None
    lines = text.split("\n")[:-1]
    # Neighbours of one type share a field, so a wide table costs nothing for each column.
    runs = [
        (kind, list(columns)) for kind, columns in groupby(range(len(types)), types.__getitem__)
    ]
    fields = np.dtype([("", kind, (len(columns),)) for kind, columns in runs])
    try:
        table = np.loadtxt(lines, fields, None, delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    numbers = np.empty((len(table), len(types)))
    words: dict[int, Words] = {}
    for name, (kind, columns) in zip(fields.names or (), runs, strict=True):
        if kind in (INTEGER, FLOAT):
            numbers[:, columns[0] : columns[-1] + 1] = table[name]
        elif kind != UNREAD:
            for column, cells in zip(columns, table[name].T, strict=True):
                if (found := _words(cells)) is None:
                    return None
                words[column] = found
    surely_filled = INTEGER in types or FLOAT in types  # an empty cell is no number
    if len(table) < len(lines) or (not surely_filled and _has_blank_row(words, len(table))):
        return None
    return numbers.take(np.array(numeric, np.intp), axis=1), words


def _words(cells: Array) -> Words | None:
    """Makes a Python string only of each different cell. None if a cell may have been cut short."""
    if cells.dtype == object:
        return Words.of(cells.tolist())
    packed = np.ascontiguousarray(cells).view(np.uint64).reshape(len(cells), -1)
    hashes = packed[:, 0]
    for more in packed.T[1:]:
        hashes = hashes * HASH_FACTOR + more
    different, codes = np.unique(hashes, return_inverse=True)
    examples = np.empty(len(different), np.intp)
    examples[codes] = np.arange(len(cells))
    values = cells[examples].astype(str)
    if np.char.str_len(values).max() == values.itemsize // np.dtype("U1").itemsize:
        return None
    if packed.shape[1] > 1 and (packed.take(examples[codes], axis=0) != packed).any():
        return Words.of(cells.astype(str).tolist())  # two cells had one hash
    return Words(values.tolist(), codes)


def _has_blank_row(words: dict[int, Words], count: int) -> bool:
    blank = np.ones(count, bool)
    for column in words.values():
        if blank.any():
            blank &= np.array([not value.strip() for value in column.values])[column.codes]
    return bool(blank.any())
