"""Reading rows for a model: by name, in the training types, and without waiting."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from svmcli.errors import SvmError
from svmcli.settings import ReadOptions
from svmcli.table.reader import read_point, read_scoring

TRAINING = "a,zip,b,label\n1.5,01,5%,1\n2,02,6%,-1\n3,01,7%,1\n"


@pytest.fixture
def schema(read):
    schema = read(TRAINING).schema
    read.caplog.clear()
    return schema


def test_columns_are_matched_by_name_and_keep_their_type(read, schema):
    data = read.score(" B ,note,ZIP,a\n5%,hello,2,\n6,,01,$4\n", schema)
    assert read.plain(data) == [[None, 5, "02"], [4, 6, "01"]]
    assert read.notices == ""


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("a,zip,c\n1,01,2\n", "lacks 'b'"),
        ("p,q,r\n1,01,2\n", "lacks 'a'"),
        ("a,zip,b,a\n1,01,2,3\n", "both named"),
        ("a,zip,b\n1,01,2\nx,01,2\n", "line 3"),
        ("a,zip,b\n1e200,01,2\n", "1e200"),
        ("a,zip,b\n50%,01,2\n", "sign %"),
        (np.ones((2, 2)), "needs 3"),
    ],
)
def test_refusals(read, schema, content, named):
    assert named in read.error(content, schema)


def test_a_wrong_header_is_not_a_title(read):
    assert "lacks 'x'" in read.error("z\n1\n", read("x,label\n1,a\n2,b\n").schema)


def test_an_unseen_category_gets_one_warning_with_its_count(read, schema, small_blocks):
    small_blocks()
    data = read.score("a,zip,b\n" + "".join(f"1,z{i},2\n1,01,2\n" for i in range(300)), schema)
    assert data.codes[:, 0].tolist() == [-1, 0] * 300
    (warning,) = read.caplog.messages
    assert "300 rows" in warning


def test_labels(read, schema):
    text = "a,zip,b,label\n1,01,1,+1\n1,01,1,\n1,01,1,-1.0\n"
    data = read.score(text, schema, labelled=True)
    assert (data.rows.tolist(), data.labels.tolist()) == ([1, 3], [1, 0])
    assert len(read.score(text, schema)) == 3
    assert "line 5: '7'" in read.error(text + "1,01,1,7\n", schema, labelled=True)
    renamed = text.replace("label", "truth")
    assert "--target" in read.error(renamed, schema, labelled=True)
    assert len(read.score(renamed, schema, labelled=True, target="truth")) == 2


def test_ids_stay_text(read, schema):
    data = read.score("id,a,zip,b\n00123,1.50,01,2\n", schema, id=("id", "a"))
    assert {name: list(column) for name, column in data.ids.items()} == {
        "id": ["00123"],
        "a": ["1.50"],
    }


def test_all_columns_are_carried_as_written(read, schema):
    def carried(source):
        chunks = read_scoring(source, schema, ReadOptions(), labelled=False, all_columns=True)
        return [[(name, *cells) for name, cells in chunk.ids.items()] for chunk in chunks]

    first = read.file('n,a,zip,b,n\n007,1.50,01,5%," NA "\n', "1.csv")
    row = [("n", "007"), ("a", "1.50"), ("zip", "01"), ("b", "5%"), ("n (column 5)", " NA ")]
    assert carried([first, read.file('n,b,zip,a,n\n007,5%,01,1.50," NA "\n')]) == [row, row]
    with pytest.raises(SvmError, match="differ in 'n'"):
        carried([first, read.file("a,zip,b\n1,01,2\n")])


def test_a_header_alone_is_no_rows(read, schema):
    assert read.score("a,zip,b\n", schema).numbers.shape == (0, 2)


@pytest.mark.parametrize("text", ["-1,02,3", "b=3, a=-1, ZIP=02"])
def test_point(read, schema, text):
    assert read.plain(read_point(text, schema)) == [[-1, 3, "02"]]


@pytest.mark.parametrize(("text", "named"), [("1,2", "needs 3"), ("x,01,2", "--point, column 'a'")])
def test_bad_point(schema, text, named):
    with pytest.raises(SvmError, match=named):
        read_point(text, schema)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (b"a,zip,b\n1.5,01,2\n", b"3,02,4\n"),
        (b"Title\nb;zip;a\r\n2;01;1,5\r\n", b"4;02;3\r\n"),
        (b'"a" "zip" "b"\n"1" 1.5 "01" 2\n', b'"2" 3 "02" 4\n'),
        (b"1.5,01,2\n", b'3,"02",4\n'),
    ],
)
def test_an_open_pipe_is_answered_row_by_row(read, schema, monkeypatch, first, second):
    out, into = os.pipe()
    with open(out) as stdin, ThreadPoolExecutor(1) as pool, open(into, "wb", 0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        chunks = read_scoring("-", schema, ReadOptions(), labelled=False)
        for sent, row in ((first, [1.5, 2, "01"]), (second, [3, 4, "02"])):
            pipe.write(sent)
            assert read.plain(pool.submit(next, chunks).result(60)) == [row]


def test_an_open_pipe_with_other_names_is_refused_at_its_first_row(schema, monkeypatch):
    out, into = os.pipe()
    with open(out) as stdin, ThreadPoolExecutor(1) as pool, open(into, "wb", 0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        pipe.write(b"Title\np,q,r\n1,01,2\n")
        chunks = read_scoring("-", schema, ReadOptions(), labelled=False)
        assert "lacks 'a'" in str(pool.submit(next, chunks).exception(60))


def test_a_small_file_needs_no_heavy_library(read):
    script = (
        "import sys; from svmcli.table import reader, learning; from svmcli.settings import *;"
        "data = reader.read_training('-', ReadOptions()); "
        "learning.learn_and_encode(data, Settings());"
        "reader.read_point('1,01,2', data.schema);"
        "print({'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=TRAINING, capture_output=True, text=True
    )
    assert done.stdout == "set()\n", done.stderr


def test_bulk_reading_changes_no_code_and_reads_no_word_as_a_number(read, schema, small_blocks):
    small_blocks()
    data = read.score("id,a,zip,b\n" + "007,1,01,2\n" * 100, schema, id=("id",))
    assert set(data.ids["id"]) == {"007"}
    assert "'True' is not a number" in read.error("a,zip,b\n,01,2\nTrue,01,2\n", schema)


@pytest.mark.parametrize("size", [1, 7, 2**20])
def test_a_row_of_empty_cells_is_answered_unless_the_file_ends_so(read, schema, small_blocks, size):
    small_blocks(size)
    text = "a,zip,b,label\n,,,\n1,01,2,1\n\n,,,\n,,,\n3,02,4,1\n,,,\n,,,\n\n"
    gaps = [None, None, None]
    assert read.plain(read.score(text, schema)) == [gaps, [1, 2, "01"], gaps, gaps, [3, 4, "02"]]
    assert "answered 3 rows" in read.notices and "skipped 2 empty rows" in read.notices
    assert read.score(text, schema, labelled=True).rows.tolist() == [1, 2]


def test_a_report_on_a_one_class_model_numbers_rows_as_training_did(read):
    text = "a,b\n1,1\n,\n2,5\n"
    data = read(text, "one-class")
    assert read.plain(read.score(text, data.schema, labelled=True)) == [[1, 1], [2, 5]]


def test_a_table_of_one_column(read):
    schema = read("a;label\n1,5;x\n2;y\n").schema
    saved = pd.DataFrame({"a": [None, 1, None]}).to_csv(index=False, decimal=",", sep=";")
    assert read.plain(read.score(saved, schema)) == [[None], [1], [None]]
    assert read.plain(read.score("1,5\n\n2,5\n", schema)) == [[1.5], [2.5]]
    assert "skipped 1 empty row" in read.notices


def test_the_first_row_of_a_file_without_a_header_is_never_lost(read, schema):
    assert len(read.score("NA,NA,NA\n1,01,2\n", schema)) == 2
    assert "line 1" in read.error("7\n1,01,2\n", schema)


def test_a_share_in_a_column_of_percentages_is_pointed_out(read, schema):
    read.score("a,zip,b\n1,01,0.5%\n1,01,0\n", schema)
    assert read.notices == ""
    read.score("a,zip,b\n1,01,0.05\n", schema)
    assert "'b' is in percent" in read.notices


def test_every_tokeniser_rounds_correctly(read, small_blocks):
    small_blocks()
    rng = np.random.default_rng(0)
    cells = ["0.000000000000000000123", *map(repr, rng.lognormal(0, 5, 200).tolist())]
    data = read("a,label\n" + "".join(f"{cell},x\n" for cell in cells * 2))
    assert data.numbers[:, 0].tolist() == list(map(float, cells * 2))
