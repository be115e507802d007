"""Paths, globs, pipes and gzip, down to numbered lines of text."""

from __future__ import annotations

import codecs
import glob
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmcli.errors import SvmError, UsageError

Source = Any  # a path, a glob, "-", a DataFrame, a 2-d array or a SciPy sparse matrix

MAX_LINE = 2**25  # characters
PEEK_CHARACTERS = 2**23
READ_BYTES = 2**20
STDIN = "standard input"
# How they start: zip and xlsx, xls, xz, bzip2, zstd.
ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zX", b"BZh9", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class Held:
    """All that a pipe gave, so that it can be read twice."""

    name: str
    content: bytes


def paths_of(source: Source) -> list[Path]:
    """The files that a source names, in reading order; none for a pipe or a table in memory."""
    if _is_list_of_paths(source):
        return [path for item in source for path in paths_of(item)]
    if not isinstance(source, str | os.PathLike) or str(source) == "-":
        return []
    pattern = os.fspath(source)
    if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return [Path(pattern)]
    matches = sorted(path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path))
    if not matches:
        raise SvmError(f"No file matches {pattern}. Check the pattern.")
    return [Path(path) for path in matches]


def _is_list_of_paths(source: Source) -> bool:
    is_list = isinstance(source, list | tuple) and len(source) > 0
    return is_list and all(isinstance(item, str | os.PathLike) for item in source)


def parts_of(source: Source) -> list[Source]:
    if _is_list_of_paths(source):
        return [part for item in source for part in parts_of(item)]
    if isinstance(source, str | os.PathLike):
        return list(paths_of(source)) or ["-"]
    return [source]


def is_file(part: Source) -> bool:
    return isinstance(part, str | Path | Held)


def name_of(part: Source) -> str:
    if isinstance(part, Held):
        return part.name
    return "the table" if not is_file(part) else STDIN if part == "-" else str(part)


def rereadable(part: Source) -> Source:
    if isinstance(part, str) or (isinstance(part, Path) and not os.path.isfile(part)):
        with open_bytes(part) as (file, _):
            return Held(name_of(part), file.read())
    return part


@contextmanager
def open_bytes(part: Source) -> Iterator[tuple[Any, bool]]:
    """The bytes, unzipped if need be, and whether more of them may be yet to arrive."""
    name = name_of(part)
    try:
        with ExitStack() as stack:
            file: Any
            if isinstance(part, Path):
                file = stack.enter_context(part.open("rb"))
            else:
                file = io.BytesIO(part.content) if isinstance(part, Held) else _standard_input()
                if not hasattr(file, "peek"):
                    file = io.BufferedReader(io.BytesIO(file.read()))
            live = not file.seekable()
            if file.peek(4)[:4] in ARCHIVES:
                raise SvmError(f"{name} is a workbook or an archive. Save the table as CSV.")
            if file.peek(2)[:2] == b"\x1f\x8b":
                file = stack.enter_context(gzip.open(file))
            yield file, live
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise SvmError(f"{name} is a damaged or incomplete gzip file. Copy it again.") from None
    except IsADirectoryError:
        raise SvmError(f"{name} is a folder. Name a file, or quote '{name}/*.csv'.") from None
    except OSError as error:
        raise SvmError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from None


def _standard_input() -> Any:
    if sys.stdin is None:
        raise SvmError("Standard input is closed. Name a file.")
    return sys.stdin.buffer


class Lines:
    """Decoded text, handed out in whole lines. A live pipe is never asked for more than needed."""

    def __init__(self, file: Any, name: str, encoding: str, live: bool) -> None:
        try:
            b"    ".decode(encoding, "ignore")
            decoder = codecs.getincrementaldecoder(encoding)()
        except (LookupError, ValueError):
            raise UsageError(
                f"--encoding {encoding} is not known. Try utf-8, cp1252 or utf-16."
            ) from None
        self.name, self.live = name, live
        self.number = 1  # of the next line
        self._read = file.read1 if live else file.read
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._ready = self._unfinished = ""
        self._ended = False

    def peek(self, count: int) -> list[str]:
        """The next lines, without their ends; fewer if the text ends or they are very long."""
        while (held := self._ready.count("\n")) < count:
            if (held > 2 and len(self._ready) > PEEK_CHARACTERS) or not self._fill():
                break
        return self._ready.split("\n", count)[:-1]

    def skip(self, count: int) -> None:
        self._ready = self._ready.split("\n", count)[-1]
        self.number += count

    def take(self) -> str:
        """The lines at hand, at least one; "" at the end."""
        while not self._ready and self._fill():
            pass
        text, self._ready = self._ready, ""
        self.number += text.count("\n")
        return text

    def ends_in(self, filler: str) -> bool:
        """Whether only these characters are left. Never so on a pipe, which may bring more."""
        while not (self.live or self._ready.strip(filler) or len(self._ready) > MAX_LINE):
            if not self._fill():
                return True
        return False

    def give_back(self, lines: list[str]) -> None:
        self._ready = "\n".join([*lines, self._ready])
        self.number -= len(lines)

    def _fill(self) -> bool:
        if self._ended:
            return False
        content = self._read(READ_BYTES)
        self._ended = not content
        text = self._decode(content)
        if self._ended and (text or self._unfinished) and not text.endswith("\n"):
            text += "\n"
        if len(self._unfinished) + (text.find("\n") if "\n" in text else len(text)) > MAX_LINE:
            raise SvmError(
                f"{self._place('')} is longer than the limit of {MAX_LINE:,} characters. "
                "Check that this is a table."
            )
        if end := text.rfind("\n") + 1:
            self._ready += self._unfinished + text[:end]
            self._unfinished = ""
        self._unfinished += text[end:]
        return True

    def _decode(self, content: bytes) -> str:
        try:
            text = self._decoder.decode(content, final=not content)
        except UnicodeError as error:
            before = content[: getattr(error, "start", 0)].decode("latin-1")
        else:
            if "\0" not in text:
                return text
            before = text[: text.index("\0")]
        raise SvmError(
            f"{self._place(before)} is not text in the expected encoding. "
            "Name the file's own: --encoding cp1252 (Excel) or utf-16."
        )

    def _place(self, before: str) -> str:
        ends = (self._ready + before).count("\n")
        return f"{self.name}, line {self.number + ends}"
