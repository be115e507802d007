"""Finding out whether a table's decimal mark is a point or a comma."""

from collections.abc import Sequence

from svmcli.errors import SvmError
from svmcli.io.cells import find_decimal, readings, split_sign
from svmcli.io.names import complete, quoted
from svmcli.io.table import Block, Table

SAMPLE_COLUMNS, SAMPLE_CELLS = 200, 20_000
MARKS = {".": "point", ",": "comma"}
UNCLEAR = "may have a decimal {mark} or a thousands {mark}. Use --decimal . or --decimal , to say."


def decimal_of(
    table: Table, block: Block, columns: Sequence[int], assumed: str | None = None
) -> str | None:
    """The mark that a block shows in these columns, else the assumed one.

    If one of its cells could be read with either, the rest of the file is searched.
    """
    not_plain = block.split(columns, [])[1]
    cells = (cell for words in not_plain.values() for cell in words.values)
    has_marks = any("," in cell or cell.count(".") > 1 for cell in cells)
    european = table.delimiter == ";"  # where 1.234 is as likely to be 1234
    if not (assumed or european or has_marks):
        return None
    sampled = [*not_plain, *(j for j in columns if j not in not_plain)][:SAMPLE_COLUMNS]
    rows = SAMPLE_CELLS // max(len(sampled), 1)
    if decimal := find_decimal(_marked(block, j)[:rows] for j in sampled) or assumed:
        return decimal
    unclear = _unclear_cell(table, block, columns, marks=".," if european else ",")
    if unclear is None:
        return None
    for other in table.again() if table.again else [block]:
        if decimal := find_decimal(_marked(other, j) for j in columns):
            return decimal
    raise SvmError(unclear)


def _marked(block: Block, column: int) -> list[str]:
    return [cell for cell in dict.fromkeys(block.text(column)) if "." in cell or "," in cell]


def _unclear_cell(table: Table, block: Block, columns: Sequence[int], marks: str) -> str | None:
    """What to tell the user about the first cell that has two readings, if there is one."""
    for column in columns:
        for cell in _marked(block, column):
            mark = "," if "," in cell else "."
            if mark in marks and len(readings(split_sign(cell)[1])) == 2:
                place = block.place(block.text(column).index(cell))
                name = complete(table.header)[column]
                problem = UNCLEAR.format(mark=MARKS[mark])
                return f"{place}, column {quoted(name)}: {quoted(cell.strip())} {problem}"
    return None
