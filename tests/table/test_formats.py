"""What people have in place of CSV is read as the CSV would be."""

import bz2
import datetime
import errno
import io
import lzma
import os
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

from svmcli.io.formats import open_table
from svmcli.io.sources import open_bytes
from svmcli.runtime import Control
from svmcli.settings import ReadOptions
from svmcli.table import chunks
from svmcli.table.dataset import Dataset
from svmcli.training.stores import DiskStore

CSV = "a,c,label\n1.5,u,yes\n,v,no\n3,u,no\n"
ROWS = [[1.5, "u", "yes"], [None, "v", "no"], [3, "u", "no"]]
CELLS = [["a", "c", "label"], *ROWS]
FRAME = pd.read_csv(io.StringIO(CSV))
ARFF = """% Made by hand, for 'tests'
@RELATION 'a toy'

@ATTRIBUTE 'size in cm' REAL
@attribute code{1, 2}
@attribute town string
@attribute class {p,'q r'}
@DATA
% 1,2,3
1,1,Köln,p
?, 2, 'St John\\'s, "NL"' , 'q r'
3,?,Köln,"q r"
"""


def xlsx(**sheets):
    import openpyxl

    book, file = openpyxl.Workbook(), io.BytesIO()  # its own first sheet stays empty
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def ods(rows):
    def cell(value):
        if isinstance(value, str):
            content = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{content}</table:table-cell>'
        number = "" if value is None else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}/>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{body}</table:table>')
    return file.getvalue()


def arrow(**columns):
    file = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


FORMS = {
    "bzip2": bz2.compress(CSV.encode(), 1),
    "xz": lzma.compress(CSV.encode()),
    "xlsx": xlsx(data=[["A title"], [], *CELLS]),
    "ods": ods(CELLS),
    "parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_from_a_file_and_from_a_pipe(read, monkeypatch, form):
    data = read(FORMS[form])
    assert read.plain(data) == ROWS
    out, into = os.pipe()
    os.write(into, FORMS[form])
    os.close(into)
    with open(out) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert read.plain(read.score(["-"], data.schema, labelled=True)) == ROWS


@pytest.mark.parametrize("form", FORMS)
def test_half_a_file_is_refused(read, form):
    assert "damaged" in read.error(FORMS[form][: len(FORMS[form]) // 2])


def test_na_and_empty_cells_differ_in_every_format(read):
    rows = [["NA", "p"], [None, "q"], ["EU", "p"]] * 2
    frame = pd.DataFrame(rows, columns=["c", "label"])
    forms = [frame, frame.to_csv(index=False), frame.to_parquet(), xlsx(s=[["c", "label"], *rows])]
    expected = [["NA", "p"], ["", "q"], ["EU", "p"]] * 2
    for form in forms:
        assert read.plain(read(form)) == expected
        assert read.plain(read.score(form, read(frame).schema, labelled=True)) == expected


def test_a_sheet_must_be_chosen_among_several(read):
    book = xlsx(notes=[["see over"]], Data=CELLS)
    assert "'notes', 'Data'. Choose one with --sheet" in read.error(book)
    assert read.plain(read(book, sheet="data")) == ROWS
    assert "no sheet 'other'" in read.error(book, sheet="other")
    assert "--sheet is for workbooks" in read.error(CSV, sheet="data")


def test_the_cells_of_a_workbook(read):
    day = datetime.date(2024, 1, 31)
    rows = [["a", "when", "ok", "label"], [1.234, day, True, 1.0], ["0,5", day, False, 2]]
    assert read.plain(read(xlsx(s=rows), decimal=",")) == [
        [1.234, "TRUE", "1"],
        [0.5, "FALSE", "2"],
    ]
    assert "line 5, column 'a': '#DIV/0!'" in read.error(xlsx(s=[*CELLS, ["#DIV/0!", "u", "no"]]))


@pytest.mark.parametrize("size", [5, 2**20])
def test_arff(read, small_blocks, size):
    schema = read(ARFF).schema
    assert schema.columns == ("size in cm", "code", "town")
    small_blocks(size)
    assert read.plain(read.score(ARFF, schema, labelled=True)) == [
        [1, "1", "Köln", "p"],
        [None, "2", 'St John\'s, "NL"', "q r"],
        [3, "", "Köln", "q r"],
    ]


def test_bad_arff(read):
    assert "line 13 has 5 cells" in read.error(ARFF + "1,1,x,p,p\n")
    assert "no @data" in read.error(ARFF.partition("@DATA")[0])
    assert "sparse ARFF" in read.error(ARFF.partition("% 1")[0] + "{0 1, 3 p}\n")


@pytest.mark.parametrize("index", [[0, 1, 0], ["p", "p", "q"], pd.Index([5, 5, 6], name="shop")])
def test_a_saved_index_is_neither_the_target_nor_a_feature(read, index):
    saved = FRAME.rename(columns={"label": "kind"}).set_axis(index).to_parquet()
    assert read.plain(read(saved)) == ROWS


def test_parquet_values_keep_their_digits(read):
    saved = arrow(
        uid=[1234567890123456789, None], n=[None, 2], label=pyarrow.array([0.1, 0.7], "float32")
    )
    data = read(saved, id=("uid",))
    assert data.ids["uid"].tolist() == ["1234567890123456789", ""]
    assert read.plain(data) == [[None, "0.1"], [2, "0.7"]]


def test_a_nested_column_can_be_ignored(read):
    saved = arrow(tags=[[1], [2, 3]], x=[1, 2], kind=["a", "b"])
    assert "'tags'" in read.error(saved) and "--ignore" in read.error(saved)
    assert read.plain(read(saved, ignore=("tags",))) == [[1, "a"], [2, "b"]]


def test_a_folder_of_parts_has_its_partition_columns(read):
    folder = read.folder / "run=3" / "table"
    frame = pd.DataFrame({"x": [1, 2, 3], "region": ["a/b", "us", None], "kind": list("pqp")})
    frame.to_parquet(folder, partition_cols=["region"])
    (folder / "_SUCCESS").touch()
    (folder / "region=0").mkdir()
    frame[["x", "kind"]][:0].to_parquet(folder / "region=0" / "empty.parquet")
    expected = [[3, "", "p"], [1, "a/b", "p"], [2, "us", "q"]]
    for source in (folder, folder / "**" / "*.parquet"):
        data = read(source)
        assert (data.schema.columns, read.plain(data)) == (("x", "region"), expected)
    (one_part,) = (folder / "region=us").iterdir()
    assert read.plain(read.score(one_part, data.schema)) == [[2, "us"]]


def test_several_files_of_any_format_are_one_table(read):
    contents = ["a,c,label\n", FORMS["xlsx"], FRAME.set_axis([4, 4, 9]).to_parquet(), CSV]
    paths = [read.file(content, str(number)) for number, content in enumerate(contents)]
    assert read.plain(read(paths)) == ROWS * 3


def test_parts_of_any_format_can_be_streamed(read):
    contents = ["a,c,label\n", *FORMS.values()]
    paths = [read.file(content, str(number)) for number, content in enumerate(contents)]
    options = ReadOptions(target="a")
    with closing(DiskStore(Control())) as store:
        chunks.fill(store, paths, options, "regress")
        streamed = Dataset.concat(store.each(lambda data: data))
    assert read.plain(streamed) == [["u", "yes", 1.5], ["u", "no", 3]] * len(FORMS)


def test_a_folder_of_other_files_is_refused(read):
    read.file(CSV)
    assert "/*.csv" in read.error(read.folder)


def test_the_input_is_not_blamed_for_a_failure_of_its_reader(read):
    with pytest.raises(OSError, match="No space"), open_table(read.file(CSV), ReadOptions()):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_pipe_that_claims_to_be_seekable_is_still_a_pipe(monkeypatch):
    class WindowsPipe(io.BufferedReader):
        def seekable(self):
            return True

    out, into = os.pipe()
    os.write(into, CSV.encode())
    with io.TextIOWrapper(WindowsPipe(io.FileIO(out))) as stdin, open(into, "wb"):
        monkeypatch.setattr("sys.stdin", stdin)
        with open_bytes("-") as (_, live):
            assert live


def test_a_callers_matrix_is_read_right_and_left_alone(read):
    from scipy.sparse import csr_matrix

    for training in ("1 1:1 3:2\n-1 2:1\n", "a,b,c,label\n1,2,3,x\n4,5,6,y\n"):
        for dtype in (int, float):
            matrix = csr_matrix((np.array([1, 2, 4], dtype), [2, 0, 2], [0, 3]))
            data = read.score(matrix, read(training).schema)
            if data.sparse is None:
                assert data.numbers.tolist() == [[2, 0, 5]]
            else:
                assert (data.sparse.indices.tolist(), data.sparse.data.tolist()) == ([0, 2], [2, 5])
            assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 0, 2], [1, 2, 4])
