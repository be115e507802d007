"""However a table was saved, it is read as the clean one, or refused with the cause."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

CLEAN = "a,b,label\n1.5,-2,yes\n2000.25,1,yes\n0.5,0.5,no\n0.25,3,no\n"
ROWS = [[1.5, -2, "yes"], [2000.25, 1, "yes"], [0.5, 0.5, "no"], [0.25, 3, "no"]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.read_csv(io.StringIO(CLEAN))

FORMS = {
    "excel": "\ufeff" + GERMAN.replace("\n", "\r\n") + ";;\r\n",
    "german-thousands": GERMAN.replace("2000", "2.000"),
    "french-thousands": GERMAN.replace("2000", "2\u202f000"),
    "english-thousands": CLEAN.replace("2000.25", '"2,000.25"'),
    "quoted-decimal-commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces": CLEAN.replace(",", " , "),
    "old-mac": CLEAN.replace("\n", "\r"),
    "no-last-newline": CLEAN.strip(),
    "blank-lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "trailing-comma": CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
    "empty-columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": "Export of 2 January,,\n,,\n" + CLEAN,
    "title-with-comma": "Sales, by region\nYear,2024\n\n" + CLEAN,
    "comment": "# made by hand, twice\n" + CLEAN,
    "savetxt": "# " + CLEAN,
    "sep-line": "sep=;\n" + CLEAN.replace(",", ";"),
    "no-header": CLEAN.split("\n", 1)[1],
    "german-no-header": GERMAN.split("\n", 1)[1],
    "pandas-index": FRAME.to_csv(),
    "r": FRAME.set_axis(list("1234")).to_csv(quoting=2),
    "r-table": FRAME.set_axis(list("1234")).to_csv(sep=" ", quoting=2, index_label=False),
    "r-unquoted": FRAME.set_axis(list("pqrs")).to_csv(sep="\t", index_label=False),
    "joined-index": FRAME.set_axis([0, 1, 0, 1]).to_csv(),
    "unicode-minus": CLEAN.replace("-", "\u2212"),
    "full-width": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "accounting": CLEAN.replace("-2", "(2)"),
    "trailing-minus": CLEAN.replace("-2", "2-"),
    "currency": re.sub(r"\n(\d)", r"\n$\1", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": FRAME.to_parquet(),
    "parquet-index": FRAME.set_axis([7, 3, 9, 1]).to_parquet(),
    "frame": FRAME,
    "array": FRAME.to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_training_and_scoring_its_own_file(read, form):
    data = read(FORMS[form])
    assert read.plain(data) == ROWS
    assert data.rows.tolist() == [1, 2, 3, 4]
    assert read.plain(read.score(FORMS[form], data.schema, labelled=True)) == ROWS


@pytest.mark.parametrize("form", FORMS)
def test_scoring_with_the_model_of_the_clean_file(read, form):
    assert read.plain(read.score(FORMS[form], read(CLEAN).schema, labelled=True)) == ROWS


def test_anything_unusual_is_stated(read):
    read("Report\n" + GERMAN + ";;\n")
    for words in ("semicolons", "decimal commas", "1 line above", "1 empty row", "'label'"):
        assert words in read.notices


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (CLEAN + "#DIV/0!,1,no\n", ["line 6", "'a'", "#DIV/0!"]),
        ("Title\n\n" + CLEAN + '1,1,"two\nlines"\n\n1,x,no\n', ["line 11", "'b'"]),
        (CLEAN + "1_0,1,no\n", ["1_0"]),
        (CLEAN + "10²,1,no\n", ["10²"]),
        (CLEAN + "inf,1,no\n", ["line 6", "inf"]),
        (CLEAN + "1e200,1,no\n", ["line 6", "1e200"]),
        (CLEAN + "5%,1,no\n", ["line 6", "5%"]),
        (CLEAN + "1,2,3,no\n", ["line 6", "4 cells"]),
        (CLEAN + "1,no\n", ["line 6", "2 cells"]),
        (CLEAN + '1,2,"no\n1,2,no\n', ["line 6", "quote"]),
        (CLEAN + "a,b,label\n", ["line 6"]),
        (CLEAN.replace("a,b", "a,a"), ["both named 'a'"]),
        (CLEAN.replace("0.5,no", "0.5,né").encode("cp1252"), ["line 4", "--encoding"]),
        (CLEAN.encode("utf-16"), ["--encoding"]),
        (gzip.compress(CLEAN.encode())[:-9], ["gzip"]),
        (FRAME.to_parquet()[:-9], ["Parquet"]),
        ("a;label\n1,234;x\n2,500;y\n", ["line 2", "1,234", "--decimal"]),
        ("a;label\n980;x\n2.500;y\n", ["line 3", "2.500", "--decimal"]),
        ('who,a,label\n"Ann",1,5,x\n"Bob",2,5,y\n', ["line 2", "4 cells"]),
        ("a\tb\n5\t2\tx\n7\t3\ty\n", ["line 2", "3 cells"]),
        ("2019,2020,2021\n" + "1,2,0\n3,4,1\n" * 6, ["--header"]),
        (b"PK\x03\x04\x14\0", ["workbook"]),
        (GERMAN + "1.5;1;no\n", ["line 6", "1.5", "--decimal"]),
        ("400,410,kind\n" + "1,2,a\n3,4,b\n" * 6, ["--header"]),
        ("x,1,no\n" + CLEAN.split("\n", 1)[1], ["line 1", "'x'"]),
        ("", ["empty"]),
        ("\n \n", ["empty"]),
        ("a,b,label\n", ["empty"]),
        (np.zeros(3), ["rows and columns"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_is_named(read, content, named):
    message = read.error(content)
    assert all(words in message for words in named), message


def test_options_settle_what_is_ambiguous(read):
    assert read("a;label\n1,234;x\n2,500;y\n", decimal=",").numbers[0] == 1.234
    assert read("a;label\n1,234;x\n2,500;y\n", decimal=".").numbers[0] == 1234
    assert read("400,410,kind\n" + "1,2,a\n3,4,b\n" * 6, header=True).schema.numeric == (
        "400",
        "410",
    )
    assert read.plain(read(CLEAN.encode("utf-16"), encoding="utf-16")) == ROWS
    assert read.plain(read(CLEAN.replace(",", "~"), delimiter="~")) == ROWS


def test_another_column_settles_the_decimal_mark(read):
    assert read("a;b;label\n1.234;0,5;x\n2.500;1,25;y\n").numbers[:, 0].tolist() == [1234, 2500]


def test_a_decimal_mark_that_first_shows_late(read, small_blocks):
    small_blocks(256)
    whole = "a;b;label\n" + "1;2;x\n" * 500
    assert read(whole + "1.234;0,5;y\n").numbers[-1].tolist() == [1234, 0.5]
    assert read(whole + "1.234;0.5;y\n").numbers[-1].tolist() == [1.234, 0.5]
    assert read(whole + "1;0,5;y\n").schema.decimal == ","  # which a pipe then goes by
    assert "line 502" in read.error(whole + "1.234;5;y\n")


def test_a_url_is_only_a_file_name(read):
    assert "Cannot read" in read.error(type(read.folder)("file://" + str(read.file(CLEAN))))


def test_a_glob_is_one_table(read):
    read.file(CLEAN, "part1.csv")
    read.file("label,B,a\nmaybe,8,9\n", "part2.csv")
    data = read(read.folder / "part*.csv")
    assert read.plain(data) == [*ROWS, [9, 8, "maybe"]]
    assert data.rows.tolist() == [1, 2, 3, 4, 5]
    read.file("a,c,label\n1,2,no\n", "part3.csv")
    assert "part3.csv" in read.error(read.folder / "part*.csv")
    assert "No file matches" in read.error(read.folder / "other*.csv")


def test_limits(read, monkeypatch):
    assert "2,000 classes" in read.error(
        "x,label\n" + "".join(f"1,c{i}\n" * 2 for i in range(2001))
    )
    assert "1,000,000 columns" in read.error("1," * 10**6 + "1\n")
    assert "line 2 is longer" in read.error(b"a,label\n" + b"1" * (2**25 + 1))


def test_a_first_row_of_gaps_is_not_a_title(read):
    assert read.plain(read(",,no\n" + FORMS["no-header"])) == [[None, None, "no"], *ROWS]
