"""Opening one part of a table, in whichever format it is."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from svmcli.errors import SvmError, UsageError
from svmcli.io import sources
from svmcli.io.arff import is_arff, open_arff
from svmcli.io.csv import dialect
from svmcli.io.csv.rows import Purpose
from svmcli.io.frames import open_frame
from svmcli.io.libsvm import SparseTable, is_libsvm, open_libsvm
from svmcli.io.lines import Lines
from svmcli.io.parquet import open_parquet
from svmcli.io.sources import Source
from svmcli.io.table import Block, Table
from svmcli.io.workbooks import WORKBOOKS, sheet_as_csv
from svmcli.settings import ReadOptions

ZSTANDARD = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a table beforehand. Training knows nothing; a model knows much."""

    find_start: Callable[[Lines, list[str], ReadOptions], dialect.Start] = dialect.recognise
    sparse: bool = False  # a line with only a label is then a LIBSVM row of zeros
    purpose: Purpose = field(default_factory=Purpose)


UNKNOWN = Expected()


@contextmanager
def open_table(
    part: Source, options: ReadOptions, expected: Expected = UNKNOWN
) -> Iterator[Table | SparseTable]:
    with _open(part, options, expected) as table:
        if isinstance(table, Table) and not sources.can_be_read_once_only(part):
            table = replace(table, again=partial(_blocks_again, part, options, expected))
        yield table


def _blocks_again(part: Source, options: ReadOptions, expected: Expected) -> Iterator[Block]:
    with _open(part, options, expected) as table:
        assert isinstance(table, Table)
        yield from table.blocks()


@contextmanager
def _open(part: Source, options: ReadOptions, expected: Expected) -> Iterator[Table | SparseTable]:
    name = sources.name_of(part)
    if not sources.is_file(part):
        yield open_frame(part, name)
        return
    path = part if isinstance(part, Path) else None
    with sources.open_bytes(part) as (file, live):
        with sources.reading(name):
            signature = file.peek(sources.SIGNATURE_BYTES)
            if live and signature.startswith((sources.PARQUET, *WORKBOOKS)):
                file, live = io.BytesIO(file.read()), False  # these are read from the end
        if signature.startswith(ZSTANDARD):
            raise SvmError(f"{name} is packed with Zstandard. Unpack it, or pipe it from zstdcat.")
        if signature.startswith(WORKBOOKS):
            file = sheet_as_csv(file, name, options)
            options = replace(options, delimiter=",", encoding="utf-8")
        elif options.sheet:
            raise UsageError(f"--sheet is for workbooks, and {name} is not one.")
        if signature.startswith(sources.PARQUET):
            yield open_parquet(file, name, path)
            return
        lines = Lines(file, name, options.encoding, live)
        if not lines.peek(1):
            raise SvmError(f"{name} is empty. It needs a row for each example.")
        if not options.delimiter and is_arff(lines):
            yield open_arff(lines, expected.purpose)
        elif not options.delimiter and is_libsvm(lines, expected.sparse):
            yield open_libsvm(lines, path.stat().st_size if path else 0)
        else:
            delimiters = dialect.allowed_delimiters(lines, options.delimiter)
            start = expected.find_start(lines, delimiters, options)
            yield dialect.open_delimited(lines, start, options, expected.purpose)
