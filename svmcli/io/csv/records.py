"""Cutting lines into cells with Python's csv module. This defines what a CSV file means."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from svmcli.io.lines import MAX_LINE

# Text seldom holds these separators, so many programs that use them never quote a cell.
OFTEN_UNQUOTED = "\t|"
STRAY_QUOTE_LINES = 20  # so many whole rows after an open quote show that it opens no cell

_SPACES_AFTER_QUOTE = re.compile(r'" +(?=[\t|\n])')

Record = list[str]


def cut(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """Unless `strict`, what follows a closing quote joins its cell, as in a spreadsheet."""
    csv.field_size_limit(MAX_LINE)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


@dataclass
class Records:
    """The records that start on these lines, each with the index of its first line."""

    lines: list[str]
    delimiter: str
    width: int = 0  # of the table, once that is known
    strict: bool = True  # refuse a quote that runs past its line and is not properly closed
    more: Callable[[], list[str]] = list  # the next lines, for a quoted cell that runs on
    done: int = 0  # lines read so far
    stray_quotes: int = 0  # lines in which quotes were taken as text

    def __iter__(self) -> Iterator[tuple[Record, int]]:
        count, feed = len(self.lines), self._lines_from(0)
        reader = cut(feed, self.delimiter)
        may_stray = self.delimiter in OFTEN_UNQUOTED
        while (start := self.done) < count:
            quoted = '"' in self.lines[start]
            if quoted and may_stray and self._has_stray_quote(start):
                record = next(feed).removesuffix("\n").split(self.delimiter)
                self.stray_quotes += 1
            else:
                record = next(reader)
                if quoted and self.strict and "\n" in "".join(record):
                    next(cut(self._lines_from(start), self.delimiter, strict=True))
            self.done = reader.line_num + self.stray_quotes
            yield record, start

    def _lines_from(self, index: int) -> Iterator[str]:
        while True:
            if index == len(self.lines):
                self.lines.extend(self.more())
                if index == len(self.lines):
                    return
            yield self.lines[index] + "\n"
            index += 1

    def _has_stray_quote(self, start: int) -> bool:
        """Whether heeding its quotes would spoil or join lines that are whole rows as they are."""
        separators = self.lines[start].count(self.delimiter)
        if not separators or separators < self.width - 1:
            return False
        ahead = islice(self._lines_from(start), STRAY_QUOTE_LINES)
        unpadded = (_SPACES_AFTER_QUOTE.sub('"', line) for line in ahead)
        reader = cut(unpadded, self.delimiter, strict=True)
        try:
            if len(next(reader)) >= self.width and reader.line_num == 1:
                return False
        except csv.Error:
            pass
        spanned = self.lines[start : start + reader.line_num]
        return all(line.count(self.delimiter) == separators for line in spanned if line.strip())
