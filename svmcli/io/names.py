"""Finding columns by name, whatever their case, order, spaces or underscores."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from svmcli.errors import SvmError

LABEL_NAMES = ("label", "target", "class", "outcome")
SUGGESTED_FROM = 5000  # names; comparing a misspelt one with more would take seconds
_INVISIBLE = str.maketrans("", "", "\u200b\ufeff")


def fold(name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name).translate(_INVISIBLE)
    return " ".join(name.casefold().split())


def _key(name: str) -> str:
    return fold(name.replace("_", " "))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """Names for columns that have none, made on demand: a sparse file may have millions."""

    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        found = self.numbers[index]
        return tuple(Numbered(found)) if isinstance(found, range) else f"x{found}"


def complete(header: Sequence[str]) -> tuple[str, ...]:
    """A name for each column: x1, x2, ... if none has one."""
    if not any(header):
        return tuple(Numbered(range(1, len(header) + 1)))
    return tuple(name or f"column {number}" for number, name in enumerate(header, 1))


class Names:
    def __init__(self, names: Sequence[str], source: str) -> None:
        self.names, self.source = names, source
        self._exact = {name: column for column, name in enumerate(names)}
        self._repeated = {name for name, count in Counter(names).items() if count > 1}

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            columns.setdefault(_key(name), []).append(column)
        return columns

    def __contains__(self, name: str) -> bool:
        return name in self._exact or _key(name) in self._folded

    def find(self, name: str) -> int | None:
        if name in self._exact and name not in self._repeated:
            return self._exact[name]
        found = self._folded.get(_key(name), [])
        if len(found) > 1:
            raise SvmError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self.source} are both named "
                f"{quoted(name)}. Rename one, or use --no-header if that line is data."
            )
        return found[0] if found else None

    def require(self, name: str, option: str = "") -> int:
        """The column that an option names, or numbers from 1."""
        if (column := self.find(name)) is not None:
            return column
        if re.fullmatch(r"\d{1,8}", name) and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise SvmError(f"{option}: {self.source} has no column {quoted(name)}. {self.hint(name)}")

    def hint(self, name: str) -> str:
        if near := difflib.get_close_matches(_key(name), list(self._folded)[:SUGGESTED_FROM], 1):
            return f"Did you mean {quoted(self.names[self._folded[near[0]][0]])}?"
        return f"Its columns are {listing(self.names, 12)}."
