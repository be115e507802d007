"""What a training column is: numbers, categories, or something to leave out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmcli.data.cells import Words, is_date, is_gap, is_numeral, split_sign
from svmcli.features import Floats

NEARLY_ALL = 0.9

_PADDED = re.compile(r"\n *0\d")
_ID_NAME = re.compile(
    r"(?i:|#|index|idx|key|row|rowid|row.?names?|unnamed: \d+|__index_level_\d+__"
    r"|(?:.*[ _.-])?(?:id|no\.?|nr\.?)|id[ _.-].*|(?:row|record|case|serial).?(?:num|number))"
    r"|.*[a-z](?:Id|ID)|(?i:(?:user|customer|patient|order|item|sample|subject)id)"
)


@dataclass(frozen=True)
class Kind:
    role: Literal["numeric", "categorical", "text", "left out"]
    sign: str = ""
    reason: str = ""  # for leaving it out, with the way to keep it


NUMERIC, CATEGORICAL, TEXT = Kind("numeric"), Kind("categorical"), Kind("text")
IDENTIFIER = Kind("left out", reason="looks like an identifier; --numeric keeps it")
DISTINCT = Kind("left out", reason="differs in nearly every row; --text or --categorical keeps it")
DATES = Kind("left out", reason="holds dates or times; --categorical keeps it")


def kind_of_words(words: Words) -> Kind:
    """A column of mostly numbers is numeric, so that reading it stops at its first bad cell."""
    counts = Counter({cell: n for cell, n in words.stripped().counts().items() if not is_gap(cell)})
    others = Counter({cell: n for cell, n in counts.items() if not is_numeral(cell)})
    total = counts.total()
    few_others = others.total() < 0.05 * total or len(others) <= 3
    if 2 * others.total() <= total and few_others and not are_codes(list(counts)):
        return Kind("numeric", usual_sign(words))
    if sum(n for cell, n in others.items() if is_date(cell)) >= NEARLY_ALL * total:
        return DATES
    return DISTINCT if len(counts) >= max(3, NEARLY_ALL * len(words.codes)) else CATEGORICAL


def usual_sign(words: Words) -> str:
    signs: Counter[str] = Counter()
    for cell, times in words.counts().items():
        if not is_gap(cell):
            signs[split_sign(cell)[0]] += times
    return signs.most_common(1)[0][0] if signs else ""


def are_codes(cells: Sequence[str]) -> bool:
    """Whether some have leading zeros, as 00123 has, and none a sign or a decimal mark."""
    joined = "\n" + "\n".join(cells)
    return bool(_PADDED.search(joined)) and not any(mark in joined for mark in ".,+")


def is_identifier(name: str, numbers: Floats) -> bool:
    """Nearly distinct integers, unnamed or named like an identifier."""
    if len(name) > 100 or not _ID_NAME.fullmatch(name):
        return False
    numbers = numbers[np.isfinite(numbers)]
    distinct = len(set(numbers.tolist()))
    return distinct >= max(2, NEARLY_ALL * len(numbers)) and (numbers == numbers.round()).all()


def counts_rows(numbers: Floats) -> bool:
    """In a file without names, only a running count is surely not a measurement."""
    return len(numbers) >= 10 and numbers[0] in (0, 1) and (numbers[1:] == numbers[:-1] + 1).all()
