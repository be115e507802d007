"""What a training column is: numbers, categories, or something to leave out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmcli.io.cells import has_padding, is_date, is_gap, is_numeral, split_sign
from svmcli.kernels.features import Array

NEARLY_ALL = 0.9
MANY_VALUES = 10  # more different numbers than this are measurements, however few cells hold them

_INDEX_NAME = re.compile(r"|Unnamed: 0|__index_level_0__")
_ID_NAME = re.compile(
    r"(?i:|#|index|idx|key|row|rowid|row.?names?|unnamed: \d+|__index_level_\d+__"
    r"|(?:.*[ _.-])?(?:id|no\.?|nr\.?)|id[ _.-].*|(?:row|record|case|serial).?(?:num|number))"
    r"|.*[a-z](?:Id|ID)|(?i:(?:user|customer|patient|order|item|sample|subject)id)"
)
_MEASUREMENT = re.compile(r"['<>~≈]? ?[-+]?[\d.,]*\d(?:[dD][-+]\d+| ?[^\W\d]{1,4})?")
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


def kind_of_words(cells: Counter[str]) -> Kind:
    """A column of mostly numbers is numeric, so that reading it stops at its first bad cell."""
    counts = Counter({cell: times for cell, times in cells.items() if not is_gap(cell)})
    others = Counter({cell: times for cell, times in counts.items() if not is_numeral(cell)})
    total = counts.total()
    few_others = others.total() < 0.05 * total or len(others) <= 3
    mostly = 2 * others.total() <= total or len(counts) - len(others) > MANY_VALUES
    if mostly and few_others and not are_codes(list(counts)):
        return Kind("numeric", usual_sign(counts))
    if sum(times for cell, times in others.items() if is_date(cell)) >= NEARLY_ALL * total:
        return DATES
    return DISTINCT if len(counts) >= max(3, NEARLY_ALL * cells.total()) else CATEGORICAL


def kind_of_numbers(name: str, numbers: Array, first: bool) -> Kind:
    """Numbers are measurements, unless both their name and their values say otherwise."""
    identifies, dates = _ID_NAME.fullmatch(name[-100:]), _DATE_NAME.search(name)
    if not (identifies or dates) or not len(numbers := numbers[np.isfinite(numbers)]):
        return NUMERIC
    if dates and numbers.min() > 10_000:  # a spreadsheet's count of days, or 20240131
        return DAY_NUMBERS
    distinct = len(set(numbers.tolist())) >= max(2, NEARLY_ALL * len(numbers))
    # pandas' index starts again for each table that was joined to make this one.
    index = (first or name) and _INDEX_NAME.fullmatch(name)
    whole = (numbers == numbers.round()).all()
    return IDENTIFIER if identifies and (distinct or index) and whole else NUMERIC


def spoilt_number(levels: Sequence[str]) -> str | None:
    """An example, if most of many levels are numbers with a unit, a bound or a stray mark."""
    measured = [level for level in levels[:1000] if _MEASUREMENT.fullmatch(level[:40])]
    if len(measured) <= max(MANY_VALUES, len(levels[:1000]) / 2) or are_codes(levels):
        return None
    return next(
        (level for level in measured + list(levels) if level and not is_numeral(level)), None
    )


def usual_sign(cells: Counter[str]) -> str:
    signs: Counter[str] = Counter()
    for cell, times in cells.items():
        if not is_gap(cell):
            signs[split_sign(cell)[0]] += times
    return signs.most_common(1)[0][0] if signs else ""


def are_codes(cells: Sequence[str]) -> bool:
    """Whether some have leading zeros, as 00123 has, and none a sign or a decimal mark."""
    return has_padding(cells) and not re.search("[.,+]", "".join(cells))


def counts_rows(numbers: Array) -> bool:
    """In a file without names, only a running count is surely not a measurement."""
    return len(numbers) >= 10 and numbers[0] in (0, 1) and (numbers[1:] == numbers[:-1] + 1).all()
