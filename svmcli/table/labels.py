"""Labels and categories are text. This is when two spellings may mean the same one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property

from svmcli.errors import SvmError
from svmcli.io.cells import is_gap
from svmcli.io.names import fold, quoted

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")


def meaning(name: str) -> Decimal | str:
    """Equal for `Yes`, `yes` and `yes.`, and for `1`, `+1` and `1.0`."""
    folded = fold(name).replace("\u2212", "-")
    return Decimal(folded) if _NUMBER.fullmatch(folded) else folded.removesuffix(".") or folded


class Spellings:
    """Finds a name among known ones: as it is written, or else by its one possible meaning."""

    def __init__(self, known: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(known)}

    def find(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        return self._by_meaning.get(meaning(name), -1)

    def find_level(self, name: str) -> int:
        """A word for a gap is a gap, unless training knew it as a category of its own."""
        return self.find("" if is_gap(name) and name not in self._exact else name)

    @cached_property
    def _by_meaning(self) -> dict[Decimal | str, int]:
        found: dict[Decimal | str, int] = {}
        for name, position in self._exact.items():
            key = meaning(name)
            found[key] = -1 if key in found else position
        return found


def find_class(name: str, classes: Sequence[str]) -> int | None:
    position = Spellings(classes).find(name.strip())
    return None if position < 0 else position


def sort_classes(names: Iterable[str]) -> tuple[str, ...]:
    ordered = sorted(names)
    if all(isinstance(meaning(name), Decimal) for name in ordered):
        ordered.sort(key=meaning)
    return tuple(ordered)


def settle_spellings(counts: Counter[str], column: str, choice: str | None) -> list[str]:
    """The names to keep. Merging keeps the most frequent spelling of each."""
    if choice == "keep":
        return list(counts)
    kept: dict[Decimal | str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        other = kept.setdefault(meaning(name), name)
        # An accent can be stored in two ways that look the same, which no user could tell apart.
        if choice is None and len({unicodedata.normalize("NFC", n) for n in (name, other)}) > 1:
            raise SvmError(
                f"Column {quoted(column)} holds both {quoted(other)} and {quoted(name)}. Use "
                "--spellings merge if they are the same, or --spellings keep if they differ."
            )
    return list(kept.values())
