"""What a cell means: a gap, a number however it is spelt, a date, or plain text."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.kernels.features import Array

GAPS = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
LARGEST = 1e100  # sums of squares of such numbers stay finite
ANY_CURRENCY = "¤"
SENTENCE_WORDS = 4  # at least

_GAPS_AS_NAN = dict.fromkeys([*GAPS, *map(str.upper, GAPS), "NaN"], "nan")
_SIGN = re.compile(r"%|(?:US|R|A|C)?\$|[¢£¥\u20a0-\u20c0]|(?:EUR|USD|GBP|CHF)(?![a-zA-Z])")
_PADDED = re.compile(r"\n *0\d")
# The minus sign and full-width forms. Unicode's NFKC would also turn 10² into 102.
_TO_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_GROUPING = " '\u2019\u00a0\u2009\u202f"
_THOUSANDS = {".": "," + _GROUPING, ",": "." + _GROUPING}  # the marks that go with a decimal one
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{marks}]\d\d\d)+)(?:[{decimal}]\d*)?"
        rf"|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    )
    for decimal, marks in _THOUSANDS.items()
}
_TO_PLAIN = {decimal: str.maketrans(decimal, ".", marks) for decimal, marks in _THOUSANDS.items()}
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}}, )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|(?:19|20)\d\d-[01]\d|\d\d?\.?[ -]{_MONTH}[ ,-]+(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})"
    rf"(?:[t ,]+{_TIME})?|{_TIME}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Words:
    """A column of text, each different cell held once."""

    values: Sequence[str]
    codes: Array

    @staticmethod
    def of(cells: Sequence[str]) -> Words:
        place: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(place.__getitem__, cells), np.int32, len(cells))
        return Words(list(place), codes)

    def stripped(self) -> Words:
        clean = Words.of(list(map(str.strip, self.values)))
        return Words(clean.values, clean.codes[self.codes])

    def emptied(self, gap_words: Collection[str]) -> Words:
        """With an empty cell in place of each of these words."""
        if not gap_words:
            return self
        return Words(
            ["" if cell.strip() in gap_words else cell for cell in self.values], self.codes
        )

    def counts(self) -> Counter[str]:
        """How often each value occurs, spaces around it aside."""
        totals = np.bincount(self.codes, minlength=len(self.values)).tolist()
        counts: Counter[str] = Counter()
        for value, total in zip(self.values, totals, strict=True):
            if total:
                counts[value.strip()] += total
        return counts

    def cells(self) -> NDArray[Any]:
        return np.array(self.values, object)[self.codes]


@dataclass(frozen=True)
class Style:
    """How a column spells its numbers. Without a decimal mark, either is read where it is clear."""

    decimal: str | None = None
    sign: str = ""

    def read(self, cell: str) -> float:
        """The cell's number: NaN for a gap, and infinity if it is not one in this style."""
        if is_gap(cell):
            return math.nan
        sign, digits = split_sign(cell)
        allowed_currency = self.sign == ANY_CURRENCY and sign != "%"
        if sign not in ("", self.sign) and not allowed_currency:
            return math.inf
        values = readings(digits)
        if self.decimal:
            return values.get(self.decimal, math.inf)
        return math.inf if is_ambiguous(digits) else next(iter(values.values()), math.inf)

    def read_all(self, cells: Sequence[str]) -> Array:
        plain = cells
        if self.decimal == ",":  # an underscore sends a thousands point the slow way
            plain = "\0".join(cells).replace(".", "_").replace(",", ".").split("\0")
        numbers = plain_numbers(list(map(_GAPS_AS_NAN.get, plain, plain, strict=False)))
        if numbers is None or len(numbers) != len(cells):
            return np.array([self.read(cell) for cell in cells])
        return numbers


def plain_numbers(cells: Sequence[str]) -> Array | None:
    """The numbers, if each cell is one as a program would write it."""
    try:
        numbers = np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None
    return None if "_" in "".join(cells) else numbers  # Python reads 1_2 as 12


def is_gap(cell: str, gap_words: Collection[str] = ()) -> bool:
    """The usual words count in any case, and the user's own only as they were given."""
    cell = cell.strip()
    return cell.lower() in GAPS or cell in gap_words


def gap_numbers(gap_words: Iterable[str]) -> list[float]:
    """The numbers that stand for a gap, as -999 often does."""
    return [number for number in map(Style(".").read, gap_words) if math.isfinite(number)]


def has_padding(cells: Iterable[str]) -> bool:
    return bool(_PADDED.search("\n" + "\n".join(cells)))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def is_sentence(cell: str) -> bool:
    return len(cell.split()) >= SENTENCE_WORDS


def is_numeral(cell: str) -> bool:
    """Whether the cell is a number in some style."""
    digits = split_sign(cell)[1]
    return bool(readings(digits)) or digits.lower().lstrip("+-") in ("inf", "infinity")


def is_ambiguous(digits: str) -> bool:
    """Whether a comma may be either mark, as in 1,234."""
    return "," in digits and len(readings(digits)) == 2


def split_sign(cell: str) -> tuple[str, str]:
    """The currency or percent sign at either end of a cell, and the rest with a plain minus."""
    cell = cell.strip() if cell.isascii() else cell.strip().translate(_TO_ASCII)
    if cell[:1] == "(" and cell[-1] == ")":  # accountants write -5 as (5) or 5-
        cell = "-" + cell[1:-1]
    elif cell[-1:] == "-":
        cell = "-" + cell[:-1]
    if found := _SIGN.search(cell):
        before = cell[: found.start()].strip()
        after = cell[found.end() :].strip()
        if before in ("", "+", "-") or not after:
            return found[0], before + after
    return "", cell


def readings(digits: str) -> dict[str, float]:
    """The value under each decimal mark that makes sense of these digits."""
    return {
        decimal: float(digits.translate(_TO_PLAIN[decimal]))
        for decimal, pattern in _NUMBER.items()
        if pattern.fullmatch(digits)
    }


def find_decimal(columns: Iterable[Iterable[str]]) -> str | None:
    """The decimal mark that most columns of numbers show beyond doubt, if any does."""
    votes: Counter[str] = Counter()
    for column in columns:
        found = [readings(split_sign(cell)[1]) for cell in column if not is_gap(cell)]
        marks = Counter(next(iter(values)) for values in found if len(values) == 1)
        if marks and 2 * sum(map(bool, found)) > len(found):
            votes[marks.most_common(1)[0][0]] += 1
    return max(".,", key=votes.__getitem__) if votes else None
