"""Results for programs: CSV and JSON on standard output, streamed and exact."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from svmcli.cli.messages import printable
from svmcli.errors import UsageError

Format = Literal["table", "csv", "json"]
Columns = Mapping[str, Any]  # some rows of a table, as a NumPy array or a list for each column

BATCH_CELLS = 2**17  # turned into Python objects at a time
_FORMULA_STARTS = tuple("=+-@\t\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Output:
    """How the user wants the result."""

    format: Format | None = None
    top: int | None = None
    all: bool = False
    no_escape: bool = False

    def __post_init__(self) -> None:
        if self.all and self.top:
            raise UsageError("Give either --top or --all.")

    @property
    def format_for_rows(self) -> Format:
        """A result with a row for each input row goes into a pipe as CSV."""
        return self.format or ("table" if sys.stdout.isatty() else "csv")

    def limit(self, usual: int) -> int:
        """How many rows of a long list to show."""
        return sys.maxsize if self.all else self.top or usual

    def write_csv(self, chunks: Iterable[Columns]) -> None:
        """Each chunk is flushed, so that a row on an open pipe is answered at once."""
        for position, columns in enumerate(chunks):
            if not position:
                self._write_lines([[name] for name in columns])
            for batch in _batches(columns):
                self._write_lines(batch)
            sys.stdout.flush()

    def write_figures(self, document: Mapping[str, Any]) -> None:
        """A nested result as CSV: one line for each value, keyed by its path."""
        keys, values = zip(*_leaves("", _plain(document)), strict=True)
        self.write_csv([{"key": keys, "value": values}])

    def _write_lines(self, columns: list[list[Any]]) -> None:
        text = io.StringIO()
        rows = zip(*map(self._as_text, columns), strict=True)
        csv.writer(text, lineterminator="\n").writerows(rows)
        sys.stdout.write(text.getvalue())

    def _as_text(self, cells: list[Any]) -> list[Any]:
        if str not in set(map(type, cells)):
            return cells
        terminal, changed = sys.stdout.isatty(), {}
        for cell in set(cells):
            if isinstance(cell, str):
                safe = printable(cell) if terminal else cell
                if not self.no_escape and _is_formula(safe):
                    safe = f"'{safe}"
                if safe != cell:
                    changed[cell] = safe
        return [changed.get(cell, cell) for cell in cells] if changed else cells


def write_json(document: Any) -> None:
    print(json.dumps(_plain(document)), flush=True)


def write_json_rows(chunks: Iterable[Columns], opening: str = "") -> None:
    """`opening`, then a list with an object for each row. An early error leaves no output."""
    separator = f"{opening}["
    for columns in chunks:
        for batch in _batches(columns):
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*batch, strict=True)]
            try:
                text = json.dumps(rows, allow_nan=False)
            except ValueError:
                text = json.dumps(_plain(rows))
            sys.stdout.write(separator + text[1:-1])
            separator = ",\n"
        sys.stdout.flush()
    sys.stdout.write("]" if separator == ",\n" else f"{separator}]")


def json_members(document: Mapping[str, Any]) -> str:
    """The keys and values of an object, without its braces."""
    return json.dumps(_plain(document))[1:-1]


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(_FORMULA_STARTS) and not (
        text in ("+", "-") or _SIGNED_NUMBER.fullmatch(text)
    )


def _batches(columns: Columns) -> Iterator[list[list[Any]]]:
    height = max(1, BATCH_CELLS // len(columns))
    for start in range(0, len(next(iter(columns.values()))), height):
        parts = (column[start : start + height] for column in columns.values())
        yield [part.tolist() if hasattr(part, "tolist") else list(part) for part in parts]


def _plain(value: Any) -> Any:
    """Built-in types only, with None for what is not finite."""
    if hasattr(value, "tolist"):
        if value.dtype.kind == "f" and (abs(value) < math.inf).all():
            return value.tolist()  # millions of weights need no look at each
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}.{key}" if path else str(key), item)
    else:
        yield path, json.dumps(value) if isinstance(value, bool) else value
