"""What a training column is: numbers, categories, or something to leave out."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmcli.io.cells import (
    Style,
    Words,
    has_padding,
    is_date,
    is_gap,
    is_numeral,
    is_sentence,
    split_sign,
)
from svmcli.io.table import Table
from svmcli.kernels.features import Array

NEARLY_ALL = 0.9
MANY_VALUES = 10  # more different numbers than this are measurements, however few cells hold them
STRAY_SHARE, STRAY_KINDS = 0.05, 3  # so few cells, or kinds of cell, among numbers are mistakes
SMALLEST_DATE = 10_000  # as a spreadsheet's count of days, or as 20240131
SAMPLED_CELLS = 1000
LONGEST_NAME, LONGEST_MEASUREMENT = 100, 40  # characters that a pattern is tried on
FEWEST_COUNTED = 10  # rows, before a count from 0 or 1 is no chance

_INDEX_NAME = re.compile(r"|Unnamed: 0|__index_level_0__")
_ID_NAME = re.compile(
    r"(?i:|#|index|idx|key|row|rowid|row.?names?|unnamed: \d+|__index_level_\d+__"
    r"|(?:.*[ _.-])?(?:id|no\.?|nr\.?)|id[ _.-].*|(?:row|record|case|serial).?(?:num|number))"
    r"|.*[a-z](?:Id|ID)|(?i:(?:user|customer|patient|order|item|sample|subject)id)"
)
_MEASUREMENT = re.compile(r"['<>~≈]? ?[-+]?[\d.,]*\d(?:[dD][-+]\d+| ?[^\W\d]{1,4})?")
_ZERO = re.compile(r" *0([.,]0*)? *")
_DATE_NAME = re.compile(r"(?i:(?:^|[ _.-])(?<!to[ _.-])date(?:$|[ _.-]))|[a-z](?<!To)Date$")


@dataclass(frozen=True)
class Kind:
    role: Literal["numeric", "categorical", "text", "left out"]
    sign: str = ""
    reason: str = ""  # for leaving it out, with the way to keep it


NUMERIC, CATEGORICAL, TEXT = Kind("numeric"), Kind("categorical"), Kind("text")
IDENTIFIER = Kind("left out", reason="probably an identifier; --numeric keeps it")
DISTINCT = Kind("left out", reason="nearly all different; --text or --categorical keeps it")
LABEL = Kind("left out", reason="named like a label; --numeric or --categorical keeps it")
DAY_NUMBERS = Kind("left out", reason="probably dates; --numeric keeps it")
DATES = Kind("left out", reason="dates or times; --categorical keeps it")
INDEX = Kind("left out", reason="the index that pandas saved; --numeric or --categorical keeps it")
REMARKS = Kind("left out", reason="unnamed and mostly empty; --numeric or --categorical keeps it")
SAME_FOLDER = Kind("left out", reason="from a folder's name, and the same for all files")


def column_kinds(
    table: Table,
    columns: list[int],
    roles: Mapping[int, str],
    known: Mapping[int, Kind],
    gap_words: Collection[str],
) -> dict[int, Kind]:
    """By the options' `roles`, else as `known` from all rows, else by the first rows."""
    numbers, words = table.head.split(columns, [])
    words |= {j: Words.of(table.head.text(j)) for j in table.head.padded(columns)}
    named, found = any(table.header), {}
    for column, values in zip(columns, numbers.T, strict=True):
        role = roles.get(column)
        cells = words[column].emptied(gap_words) if column in words else None
        if role == "categorical":
            kind = CATEGORICAL
        elif role == "numeric" and column in known:
            kind = Kind("numeric", known[column].sign)
        elif role == "numeric":
            kind = Kind("numeric", usual_sign(cells.counts())) if cells else NUMERIC
        elif column in table.index:
            kind = INDEX
        elif named and is_spare(table, column):
            kind = REMARKS
        elif column in known:
            kind = known[column]
        else:
            kind = kind_of_words(cells.counts()) if cells else NUMERIC
            if kind == NUMERIC:
                values = Style().read_all(cells.values)[cells.codes] if cells else values
                if named:
                    kind = _kind_of_numbers(table.header[column], values, first=column == 0)
                elif column == 0 and len(columns) > 1 and _counts_rows(values):
                    kind = IDENTIFIER
        found[column] = kind
    return found


def is_spare(table: Table, column: int) -> bool:
    """Whether it is what a separator at the end of each row makes, with a remark here and there."""
    if table.header[column] or any(table.header[column:]):  # the first test spares the copy
        return False
    cells = table.head.text(column)
    share = 0.5 if any(table.header) else NEARLY_ALL  # without a header, no column has a name
    return sum(1 for cell in cells if not cell.strip()) >= share * len(cells)


def lone_prose(table: Table, found: dict[int, Kind], roles: Mapping[int, str]) -> list[int]:
    """The columns of sentences, if there is nothing else to learn from."""
    prose = []
    for column, kind in found.items():
        guessed_words = kind in (CATEGORICAL, DISTINCT) and column not in roles
        if guessed_words and _is_prose(table.head.text(column)[:SAMPLED_CELLS]):
            prose.append(column)
        elif kind.role != "left out":
            return []
    return prose


def _is_prose(cells: Sequence[str]) -> bool:
    """Whether different sentences make up most of the cells, or most of many different ones."""
    sentences = len(set(filter(is_sentence, cells)))
    return sentences > len(cells) / 2 or sentences > max(MANY_VALUES, len(set(cells)) / 2)


def kind_of_words(cells: Counter[str]) -> Kind:
    """A column of mostly numbers is numeric, so that reading it stops at its first bad cell."""
    counts = Counter({cell: times for cell, times in cells.items() if not is_gap(cell)})
    others = Counter({cell: times for cell, times in counts.items() if not is_numeral(cell)})
    total = counts.total()
    few_others = others.total() < STRAY_SHARE * total or len(others) <= STRAY_KINDS
    mostly = others.total() <= total / 2 or len(counts) - len(others) > MANY_VALUES
    if mostly and few_others and not are_codes(list(counts)):
        return Kind("numeric", usual_sign(counts - others))
    if sum(times for cell, times in others.items() if is_date(cell)) >= NEARLY_ALL * total:
        return DATES
    return DISTINCT if len(counts) >= max(3, NEARLY_ALL * cells.total()) else CATEGORICAL


def _kind_of_numbers(name: str, numbers: Array, first: bool) -> Kind:
    """Numbers are measurements, unless both their name and their values say otherwise."""
    identifies = _ID_NAME.fullmatch(name[-LONGEST_NAME:])
    dates = _DATE_NAME.search(name)
    if not (identifies or dates) or not len(numbers := numbers[np.isfinite(numbers)]):
        return NUMERIC
    if dates and numbers.min() > SMALLEST_DATE:
        return DAY_NUMBERS
    # pandas' index starts again for each table that was joined to make this one.
    index = (first or name) and _INDEX_NAME.fullmatch(name) and (numbers == numbers.round()).all()
    return IDENTIFIER if identifies and (index or could_be_ids(numbers)) else NUMERIC


def could_be_ids(numbers: Array) -> bool:
    whole = (numbers == numbers.round()).all()
    return bool(whole) and len(set(numbers.tolist())) >= max(2, NEARLY_ALL * len(numbers))


def spoilt_number(levels: Sequence[str]) -> str | None:
    """An example, if most of many levels are numbers with a unit, a bound or a stray mark."""
    sample = levels[:SAMPLED_CELLS]
    measured = [level for level in sample if _MEASUREMENT.fullmatch(level[:LONGEST_MEASUREMENT])]
    if len(measured) <= max(MANY_VALUES, len(sample) / 2) or are_codes(levels):
        return None
    return next((level for level in [*measured, *levels] if not is_numeral(level)), None)


def usual_sign(cells: Counter[str]) -> str:
    """A bare number among prices is a price. But 0.5 may be 50%, so a percent sign must prevail."""
    signs: Counter[str] = Counter()
    for cell, times in cells.items():
        sign = split_sign(cell)[0]
        if sign or not (is_gap(cell) or _ZERO.fullmatch(cell)):
            signs[sign] += times
    bare = signs.pop("", 0)
    usual = max(sorted(signs), key=signs.__getitem__, default="")
    return "" if usual == "%" and bare > signs[usual] else usual


def are_codes(cells: Sequence[str]) -> bool:
    """Whether some have leading zeros, as 00123 has, and none a sign or a decimal mark."""
    return has_padding(cells) and not re.search("[.,+]", "".join(cells))


def _counts_rows(numbers: Array) -> bool:
    """In a file without names, only a running count is surely not a measurement."""
    counting = numbers[0] in (0, 1) and (numbers[1:] == numbers[:-1] + 1).all()
    return len(numbers) >= FEWEST_COUNTED and bool(counting)
