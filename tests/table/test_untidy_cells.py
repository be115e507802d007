"""Stray quotes, words for gaps, and what shows only in later rows."""

import csv
import io
import random

import pytest

from svmcli.table.reader import read_point

STRAYS = ['"fine she said', 'it is 5"', '"ok" he said', 'a "b" c', '"', "plain", '""x']


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize("header", [True, False])
def test_stray_quotes_are_text(read, small_blocks, delimiter, header):
    rng = random.Random(0)
    for size in (100, 2**20) * 8:
        small_blocks(size)
        rows = [(str(i), rng.choice(STRAYS), rng.choice(STRAYS), "ab"[i % 2]) for i in range(30)]
        text = "".join(
            delimiter.join(row) + "\n" for row in [("n", "s", "t", "label")] * header + rows
        )
        data = read(text, text=("2", "3"))
        for result in (data, read.score(text, data.schema)):
            assert list(zip(*result.texts, strict=True)) == [row[1:3] for row in rows]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("size", [40, 2**20])
def test_a_properly_quoted_tsv_keeps_its_cells(read, small_blocks, quoting, size):
    small_blocks(size)
    cells = [*STRAYS, "two\nlines", "a\ttab", "ends\n", "one\n\nblank", "x\ny\tz\nw"] * 3
    file = io.StringIO()
    rows = [("label", "text"), *(("ab"[i % 2], cell) for i, cell in enumerate(cells))]
    csv.writer(file, delimiter="\t", quoting=quoting, lineterminator="\n").writerows(rows)
    assert read(file.getvalue(), text=("text",)).texts[0].tolist() == cells


@pytest.mark.parametrize("size", [30, 2**20])
@pytest.mark.parametrize(
    ("delimiter", "cell"),
    [*((delimiter, '"Al Roe"  ') for delimiter in ",;\t|"), (",", '"Al" Roe'), (";", '"Al" Roe')],
)
def test_what_follows_a_closing_quote(read, small_blocks, size, delimiter, cell):
    small_blocks(size)
    text = ("a,c,label\n" + f"1,{cell},p\n2,Bo,q\n" * 9).replace(",", delimiter)
    data, rows = read(text), [[1, "Al Roe", "p"], [2, "Bo", "q"]] * 9
    assert read.plain(data) == read.plain(read.score(text, data.schema, labelled=True)) == rows


def test_two_open_quotes_do_not_swallow_the_rows_between_them(read):
    assert "line 2: a quote" in read.error('a,c,label\n1,"u,p\n2,v,q\n3,"w,p\n4,v,q\n')


def test_na_beside_empty_cells_is_a_category(read):
    text = "continent,label\n" + "NA,y\nEU,n\n,n\n" * 2
    schema = read(text).schema
    assert schema.levels == (("", "EU", "NA"),)
    assert read.plain(read.score('continent\nNA\n""\nnull\neu\n', schema)) == [
        ["NA"],
        [""],
        [""],
        ["EU"],
    ]
    assert read.plain(read_point("continent=", schema)) == [[""]]
    assert read(text, na=("NA",)).schema.levels == (("", "EU"),)


def test_the_only_word_for_a_gap_is_the_gap(read):
    schema = read("c,label\n?,y\nu,n\nu,y\n").schema
    assert schema.levels == (("", "u"),)
    assert read.plain(read.score("c,x\n,1\nNA,1\n?,1\n", schema)) == [[""]] * 3


@pytest.mark.parametrize("word", ["$null$", "-999", "inf", "-"])
@pytest.mark.parametrize("header", ["a,c,label\n", ""])
def test_the_users_own_word_for_a_gap(read, small_blocks, word, header):
    small_blocks(100)
    text = header + f"{word},u,p\n2,{word},q\n3,u,p\n" * 20
    data = read(text, na=(word,))
    rows = [[None, "u", "p"], [2, "", "q"], [3, "u", "p"]] * 20
    assert read.plain(data) == read.plain(read.score(text, data.schema, labelled=True)) == rows
    assert "is not a number" in read.error(text + "x,u,p\n", data.schema)


def test_a_number_for_a_gap_spares_weights_and_asks_about_labels(read):
    data = read("a,w,label\n0.0,0,p\n2,1,q\n", na=("0",), weight="w")
    assert (read.plain(data), data.weights.tolist()) == ([[None, "p"], [2, "q"]], [0, 1])
    assert "--na-label" in read.error("a,label\n1,0\n2,1\n", na=("0",))
    assert read.plain(read.score("a\n-1\n", data.schema, na=("-1",))) == [[None]]


@pytest.mark.parametrize(
    ("header", "usual", "rare", "options", "number"),
    [
        ("a,label,", "1,{},", "7,p,a remark", {}, 7),
        ("a,kind,", "1,{},", "7,p,a remark", {}, 7),
        ("", "1,{},", "7,p,a remark", {}, 7),
        ("a,label", "0,{}", "$4.99,p", {}, 4.99),
        ("a,label", "3,{}", "$4.99,p", {"numeric": ("a",)}, 4.99),
        ("a,label", "0,{}", "5%,p", {}, 5),
        ("a,label", '"1,234",{}', '"1,234.5",p', {}, 1234.5),
        ("a;label", "1.234;{}", "0,5;p", {}, 0.5),
        ("a;label", "1;{}", "1.5;p", {}, 1.5),
    ],
)
def test_the_order_of_rows_does_not_matter(
    read, small_blocks, header, usual, rare, options, number
):
    small_blocks(300)
    rows, results = [usual.format("pq"[i % 2]) for i in range(400)], []
    for place in (2, 400):
        text = "\n".join([header, *rows[:place], rare, *rows[place:]])
        data = read(text, **options)
        assert data.numbers[place, 0] == number
        assert read.plain(read.score(text, data.schema, labelled=True)) == read.plain(data)
        results.append(sorted((row[0], row[-1]) for row in read.plain(data)))
    assert results[0] == results[1]


def test_a_late_sign_in_the_target_of_a_regression(read, small_blocks):
    small_blocks()
    assert read("x,y\n" + "1,0\n" * 300 + "2,$5\n", "regress").labels[-1] == 5


def test_a_late_thousands_point_is_not_taken_for_a_whole_number(read, small_blocks):
    small_blocks()
    assert "--decimal" in read.error("a;label\n" + "1;p\n2;q\n" * 200 + "1.000;p\n")


def test_a_shifted_row_cannot_hide_in_an_unnamed_column(read):
    assert "line 4 has 4 cells" in read.error("a,label,\n1,p,\n2,q,\n1,5,p,\n3,p,\n4,q,\n")


@pytest.mark.parametrize("title", ["|title line", "# made, by, hand, and, machine", "Survey,,,"])
def test_scoring_skips_the_titles_that_training_does(read, title):
    text = f"{title}\n1, red, 5, no\n2, blue, 6, no\n8, red, 1, yes\n9, blue, 2, yes\n"
    data = read(text)
    assert len(data) == 4
    assert read.plain(read.score(text, data.schema, labelled=True)) == read.plain(data)


@pytest.mark.parametrize("header", ["", "text,spam\n", "How did you like it,verdict\n"])
def test_a_first_row_of_prose_is_not_a_header(read, header):
    rows = "".join(f"the tea was number {i},{('ham', 'spam')[i % 2]}\n" for i in range(20))
    assert len(read(header + rows)) == 20


def test_headerless_rows_of_new_categories_are_scored(read):
    schema = read("u,s,p\nv,t,q\n" * 3).schema
    assert len(read.score("y,z\n" * 4, schema)) == 4


@pytest.mark.parametrize("size", [60, 300])
def test_bulk_reading_keeps_every_cell_whole(read, small_blocks, size):
    small_blocks(size)
    rng = random.Random(0)
    words = ["u", "DNA", "NA", ""] * 50 + [
        rng.choice("aé") * rng.randrange(1, 45) for _ in range(300)
    ]
    numbers = (
        ["1"] * 100
        + ["", "NA"] * 100
        + [rng.choice(["2", "1.5", "1e3", "9" * 25, ""]) for _ in range(200)]
    )
    text = "c,a,label\n" + "".join(f"{c},{a},x\n" for c, a in zip(words, numbers, strict=True))
    expected = [
        [None if a in ("", "NA") else float(a), c, "x"] for c, a in zip(words, numbers, strict=True)
    ]
    assert read.plain(read(text)) == expected
