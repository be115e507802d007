"""Opening one part of a table, in whichever format it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svmcli.errors import SvmError
from svmcli.io.csv_dialect import open_delimited
from svmcli.io.frames import open_frame, open_parquet
from svmcli.io.libsvm import SparseTable, is_libsvm, open_libsvm
from svmcli.io.sources import Lines, Source, is_file, name_of, open_bytes
from svmcli.io.table import Table
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Schema


@contextmanager
def open_table(
    part: Source, options: ReadOptions, schema: Schema | None = None, keep_empty: bool = False
) -> Iterator[Table | SparseTable]:
    """With a model's schema, its columns are looked for; without, the layout is recognised."""
    name = name_of(part)
    if not is_file(part):
        yield open_frame(part, name)
        return
    with open_bytes(part) as (file, live):
        if file.peek(5)[:5] == b"PAR1\x15":
            yield open_parquet(file, name)
            return
        lines = Lines(file, name, options.encoding, live)
        if not lines.peek(1):
            raise SvmError(f"{name} is empty. It needs a row for each example.")
        size = part.stat().st_size if isinstance(part, Path) else 0
        if not options.delimiter and is_libsvm(lines, bool(schema and schema.sparse_width)):
            yield open_libsvm(lines, size)
        else:
            yield open_delimited(lines, options, schema, size, keep_empty)
