"""One row, typed on the command line."""

import csv
import io

from svmcli.errors import SvmError
from svmcli.io.csv.records import cut
from svmcli.io.names import Names, counted, listing
from svmcli.io.sources import Held
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.reader.scoring import read_scoring
from svmcli.table.reader.sparse_rows import reads_indices

NAME = "--point"


def read_point(text: str, schema: Schema, all_columns: bool = False) -> Dataset:
    """One typed row: `1,2` in the order of the model's columns, `a=1,b=2`, or `1:0.5 7:2`."""
    line = " ".join(text.splitlines())
    if reads_indices(schema) and ":" in line:
        return _read_typed(line, schema, ReadOptions(), all_columns)
    lone_text = len(schema.columns) == 1 and schema.text
    cells = [line] if lone_text else next(cut([line], ","), [])
    names = schema.columns
    known = Names(schema.columns, "the model")
    if cells and all("=" in cell and cell.partition("=")[0] in known for cell in cells):
        names, _, cells = zip(*(cell.partition("=") for cell in cells), strict=True)
    elif len(cells) != len(names):
        raise SvmError(
            f"--point has {counted(len(cells), 'value')}, but the model needs {len(names):,}, "
            f"separated by commas: {listing(names, 12)}."
        )
    table = io.StringIO()
    # One more cell keeps a row of gaps from being skipped as empty.
    csv.writer(table).writerows([[*names, NAME], [*map(str.strip, cells), "filled"]])
    try:
        options = ReadOptions(delimiter=",", header=True)
        return _read_typed(table.getvalue(), schema, options, all_columns)
    except SvmError as error:
        raise SvmError(str(error).replace("--point, line 2", "--point")) from None


def _read_typed(text: str, schema: Schema, options: ReadOptions, all_columns: bool) -> Dataset:
    typed = Held(NAME, text.encode(errors="replace"))
    chunks = read_scoring(typed, schema, options, labelled=False, all_columns=all_columns)
    data = Dataset.concat(chunks)
    data.ids.pop(NAME, None)
    return data
