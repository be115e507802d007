"""From paths, globs, folders and pipes to bytes, unpacked if they are compressed.

A source is what the user names. Its parts are the files that together make its table. A pipe or a
table in memory is a source of one part.
"""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmcli.errors import SvmError

Source = Any  # a path, a glob, "-", a list of those, a DataFrame, a 2-d array or a sparse matrix

STDIN = "standard input"
# Formats are known by their first bytes.
SIGNATURE_BYTES = 10
PARQUET = b"PAR1\x15"
COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2, rb"\xfd7zXZ": lzma}


@dataclass(frozen=True)
class Held:
    """All that a pipe gave, so that it can be read twice."""

    name: str
    content: bytes


def parts_of(source: Source) -> list[Source]:
    """In reading order. Each is a Path, "-", or a table in memory."""
    if isinstance(source, str | os.PathLike):
        return _named_parts(os.fspath(source))
    is_list = isinstance(source, list | tuple) and len(source) > 0
    if is_list and all(isinstance(item, str | os.PathLike) for item in source):
        return [part for item in source for part in parts_of(item)]
    return [source]


def paths_of(source: Source) -> list[Path]:
    """The parts that are files."""
    return [part for part in parts_of(source) if isinstance(part, Path)]


def _named_parts(pattern: str) -> list[Source]:
    if pattern == "-":
        return [pattern]
    if os.path.isdir(pattern):
        return _parquet_parts(Path(pattern))
    if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return [Path(pattern)]
    matches = sorted(path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path))
    if not matches:
        raise SvmError(f"No file matches {pattern}. Check the pattern.")
    return [Path(path) for path in matches]


def _parquet_parts(folder: Path) -> list[Path]:
    """Writers keep their own records under names that start with a point or an underscore."""
    parts = []
    for path in sorted(folder.rglob("*")):
        names = path.relative_to(folder).parts
        if path.is_file() and not any(name[0] in "._" and "=" not in name for name in names):
            with reading(str(path)), path.open("rb") as file:
                if path.suffix == ".parquet" or file.read(len(PARQUET)) == PARQUET:
                    parts.append(path)
    if not parts:
        raise SvmError(
            f"{folder} is a folder without Parquet files. Name a file, or quote '{folder}/*.csv'."
        )
    return parts


def is_file(part: Source) -> bool:
    return isinstance(part, str | Path | Held)


def name_of(part: Source) -> str:
    if isinstance(part, Held):
        return part.name
    if not is_file(part):
        return "the table"
    return STDIN if part == "-" else str(part)


def can_be_read_once_only(part: Source) -> bool:
    return isinstance(part, str) or (isinstance(part, Path) and not os.path.isfile(part))


def rereadable(part: Source) -> Source:
    if not can_be_read_once_only(part):
        return part
    with open_bytes(part) as (file, _), reading(name_of(part)):
        return Held(name_of(part), file.read())


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Words the failures of input. Put it around nothing else, or the input takes the blame."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 raise it without a number
            raise SvmError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        raise SvmError(
            f"{name} is a damaged or incomplete gzip, bzip2 or xz file. Copy it again."
        ) from None


@contextmanager
def open_bytes(part: Source) -> Iterator[tuple[Any, bool]]:
    """The bytes, unpacked if need be, and whether more of them may be yet to arrive."""
    with ExitStack() as stack:
        with reading(name_of(part)):
            file: Any
            if isinstance(part, Path):
                file = stack.enter_context(part.open("rb"))
            else:
                file = io.BytesIO(part.content) if isinstance(part, Held) else _standard_input()
            if not hasattr(file, "peek"):
                file = io.BufferedReader(io.BytesIO(file.read()))
            live, start = _is_live(file), file.peek(SIGNATURE_BYTES)
            for signature, library in COMPRESSIONS.items():
                if re.match(signature, start):
                    file = stack.enter_context(library.open(file))
        yield file, live


def _is_live(file: Any) -> bool:
    """Goes by the kind of file, because a pipe on Windows claims to be seekable."""
    try:
        return not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except io.UnsupportedOperation:  # bytes in memory
        return False


def _standard_input() -> Any:
    if sys.stdin is None:
        raise SvmError("Standard input is closed. Name a file.")
    return sys.stdin.buffer
