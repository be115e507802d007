"""Reading a block of regular CSV in one call to NumPy, several times faster than the csv module.

It needs each column's type, which the blocks before have shown. It gives up on a block that does
not fit them, and so never decides what a file means or words an error.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from svmcli.io.cells import Words, plain_numbers
from svmcli.io.table import Split
from svmcli.kernels.features import Array

FLOAT = "f8"
INTEGER = "i8"  # which is read twice as fast
LONGEST_PACKED = 32  # characters; longer cells are cheaper as Python strings
ROWS_TO_KNOW_LENGTH = 3000
SPARE_CHARACTERS = 6  # a later cell that fills them all costs its block the fast way
LARGEST_INTEGER = 2**62
UNREAD = "U1"
# NumPy reads no gap as a number, so the two commonest are respelt, in ways that no program writes.
AS_NAN = {"": "+nAn", "NA": "+nAN"}
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # odd, with well-mixed bits


class ColumnTypes:
    """What earlier blocks have shown of each column."""

    def __init__(self) -> None:
        self._numbers: dict[int, str] = {}
        self._longest: dict[int, int] = {}  # cell of each column that is read as words
        self._rows: Counter[int] = Counter()  # in which those were seen
        self._trust_integers = True
        self.gaps: set[str] = set()  # the spellings seen among numbers

    def read_numbers(self, column: int, cells: Sequence[str]) -> Array | None:
        """The numbers, if each cell is a plain one or a common gap. Notes their type."""
        numbers = plain_numbers(cells)
        if numbers is None:
            numbers = plain_numbers(list(map(AS_NAN.get, cells, cells, strict=False)))
            if numbers is None:
                return None
            self.gaps.update(gap for gap in AS_NAN if gap in cells)
        digits_only = "".join(cells).replace("-", "").isdigit()
        whole = digits_only and np.abs(numbers).max() < LARGEST_INTEGER  # never so with a NaN
        if not whole and self._numbers.get(column) == INTEGER:
            self._trust_integers = False  # or each such column could cost a block
        self._numbers[column] = INTEGER if whole else FLOAT
        return numbers

    def saw_words(self, column: int, words: Words) -> None:
        self._rows[column] += len(words.codes)
        longest = max(map(len, words.values), default=0)
        self._longest[column] = max(longest, self._longest.get(column, 0))

    def of_numbers(self, column: int, ascii_only: bool) -> str:
        if column in self._longest:  # it has signs, or other words for a gap
            return self.of_words(column, ascii_only)
        return self._numbers.get(column, FLOAT) if self._trust_integers else FLOAT

    def of_words(self, column: int, ascii_only: bool) -> str:
        longest = self._longest.get(column, 0)
        if longest >= LONGEST_PACKED or self._rows[column] < ROWS_TO_KNOW_LENGTH:
            return "O"
        room = math.ceil((longest + SPARE_CHARACTERS) / 8) * 8  # whole 64-bit words
        return f"S{room}" if ascii_only else f"U{room}"


def has_plain_quotes(text: str, delimiter: str) -> bool:
    """Whether all quotes enclose whole cells within a line. NumPy reads others its own way."""
    content = np.frombuffer(f"\n{text}".encode(), np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if (quotes.searchsorted(np.flatnonzero(content == ord("\n"))) % 2).any():
        return False
    outside = np.concatenate([content[quotes[::2] - 1], content[quotes[1::2] + 1]])
    return bool(np.isin(outside, list(f'"\n{delimiter}'.encode())).all())


def load(
    text: str, delimiter: str, types: Sequence[str], numeric: Sequence[int], gaps: set[str]
) -> Split | None:
    """What `Block.split` gives, if each line is a row of these types."""
    aligned = delimiter == " " and ("  " in text or "\n " in "\n" + text)
    if aligned or text.isspace():
        return None
    respell = gaps and delimiter in ",;|\t " and "+nA" not in text
    lines = (_with_nans(text, delimiter, gaps) if respell else text).split("\n")[:-1]
    # Neighbours of one type share a field, so a wide table costs nothing for each column.
    runs = [
        (kind, list(columns)) for kind, columns in groupby(range(len(types)), types.__getitem__)
    ]
    fields = np.dtype([("", kind, (len(columns),)) for kind, columns in runs])
    try:
        table = np.loadtxt(lines, fields, None, delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    numbers = np.full((len(table), len(types)), np.nan)
    words: dict[int, Words] = {}
    for name, (kind, columns) in zip(fields.names or (), runs, strict=True):
        if kind in (INTEGER, FLOAT):
            numbers[:, columns[0] : columns[-1] + 1] = table[name]
        elif kind != UNREAD:
            for column, cells in zip(columns, table[name].T, strict=True):
                if (found := _words(cells)) is None:
                    return None
                words[column] = _without_nans(found) if respell else found
    if len(table) < len(lines) or _may_have_blank_row(numbers, words):
        return None
    return numbers.take(np.array(numeric, np.intp), axis=1), words


def _with_nans(text: str, delimiter: str, gaps: set[str]) -> str:
    if "NA" in gaps:
        text = text.replace("NA", AS_NAN["NA"])
    content = np.frombuffer(text.encode(), np.uint8)
    ends_cell = (content == ord(delimiter)) | (content == ord("\n"))
    empty = np.flatnonzero(ends_cell & np.roll(ends_cell, 1))  # the text ends in a line break
    nan = np.frombuffer(AS_NAN[""].encode(), np.uint8)
    return np.insert(content, empty.repeat(len(nan)), np.tile(nan, len(empty))).tobytes().decode()


def _without_nans(words: Words) -> Words:
    values = [value.replace(AS_NAN[""], "").replace(AS_NAN["NA"], "NA") for value in words.values]
    return Words(values, words.codes)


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


def _may_have_blank_row(numbers: Array, words: dict[int, Words]) -> bool:
    rows = np.flatnonzero(np.isnan(numbers).all(axis=1))
    for column in words.values():
        if len(rows):
            blank = np.array([not value.strip() for value in column.values])
            rows = rows[blank[column.codes[rows]]]
    return len(rows) > 0
