"""Excel and ODS workbooks. A sheet becomes CSV, so that the same rules apply to both."""

import csv
import io
from typing import Any

from svmcli.errors import SvmError
from svmcli.io.names import fold, listing, quoted
from svmcli.settings import ReadOptions

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how they start: xlsx and ods, then xls


def sheet_as_csv(file: Any, name: str, options: ReadOptions) -> io.BytesIO:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, options.sheet)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError:
        raise SvmError(
            f"{name} is an archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the table again."
        ) from None

    def spell(cell: Any) -> Any:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", options.decimal or ".")
        if isinstance(cell, bool):
            return str(cell).upper()
        return cell.value if isinstance(cell, CellError) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(spell, row) for row in rows)
    return io.BytesIO(text.getvalue().encode())


def _choose_sheet(book: Any, name: str, asked: str | None) -> Any:
    titles = [title for title in book.sheet_names if asked is None or fold(title) == fold(asked)]
    if asked and not titles:
        raise SvmError(
            f"{name} has no sheet {quoted(asked)}, only {listing(book.sheet_names, 20)}."
        )
    sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise SvmError(f"{name} is empty. It needs a row for each example.")
    if len(filled) > 1:
        shown = listing((sheet.name for sheet in filled), 20)
        raise SvmError(f"{name} has several sheets: {shown}. Choose one with --sheet.")
    return filled[0]
