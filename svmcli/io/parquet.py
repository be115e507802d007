"""Parquet files, with the columns that partitioned writers keep in the names of folders."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from svmcli.errors import SvmError, missing_extra
from svmcli.io.frames import block_height, table_of_frames
from svmcli.io.table import Table

FOLDER_OF_GAPS = "__HIVE_DEFAULT_PARTITION__"


def folder_cells(path: Path) -> dict[str, str]:
    """The `key=value` folders above a file."""
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {
        unquote(key): "" if value == FOLDER_OF_GAPS else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def open_parquet(file: Any, name: str, path: Path | None) -> Table:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("Reading Parquet", "pyarrow") from None
    import pandas as pd

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except pyarrow.ArrowException, OSError, ValueError:
            raise SvmError(f"{name} is a damaged Parquet file. Write or copy it again.") from None

    def exact_integers(kind: Any) -> Any:
        """NumPy's integers cannot hold a gap, and its floats would round long ids."""
        return pd.ArrowDtype(kind) if pyarrow.types.is_integer(kind) else None

    with reading():
        content = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        stored = content.schema_arrow.names
        index = (content.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    folders = folder_cells(path) if path else {}
    added = {key: value for key, value in folders.items() if key not in stored}

    def frames() -> Iterator[Any]:
        with reading():
            batches = content.iter_batches(block_height(len(stored)), use_threads=False)
            for batch in batches if content.metadata.num_rows else [content.read()]:
                frame = batch.to_pandas(
                    ignore_metadata=True, use_threads=False, types_mapper=exact_integers
                )
                for key, value in added.items():
                    frame[key] = value
                yield frame

    return replace(
        table_of_frames(frames(), name),
        index=frozenset(column for column, title in enumerate(stored) if title in index),
        from_folders=frozenset(range(len(stored), len(stored) + len(added))),
    )
