"""The kind of each column, the choice of target, and labels."""

import pandas as pd
import pytest

from svmcli.table.labels import find_class

N = 40


def table(cells, name="c", rows=N):
    cells = [cells[i % len(cells)] for i in range(rows)]
    return f"{name},x,label\n" + "".join(
        f"{c},{i % 7},{'ab'[i % 2]}\n" for i, c in enumerate(cells)
    )


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("c", ["1", "", "NA", "n/a", "NaN", "NULL", "?", "2.5"], "numeric"),
        ("c", ["5%", "7.5 %", ""], "numeric"),
        ("c", ["red", "green", ""], "categorical"),
        ("c", ["01234", "10115"], "categorical"),
        ("c", ["True", "False"], "categorical"),
        ("c", ["A", "B", "C", "1"], "categorical"),
        ("c", [f"Person {i}" for i in range(N)], "--text"),
        ("c", ["2024-01-31", "2024-02-01 10:00"], "dates"),
        ("c", ["31.01.2024", "1/2/24", "5 Mar 2024"], "dates"),
        ("order_date", ["45292", "45300"], "dates"),
        ("c", [""], "empty"),
        ("customerId", [i * 7 % 50 for i in range(N)], "identifier"),
        ("", range(N), "identifier"),
        ("store_id", [1, 2, 3], "numeric"),
        ("paid", range(N), "numeric"),
        ("body_mass_index", range(N), "numeric"),
    ],
)
def test_kinds(read, name, cells, kind):
    schema = read(table(list(cells), name)).schema
    if kind in ("numeric", "categorical"):
        assert name in getattr(schema, kind)
    else:
        assert schema.columns == ("x",)
        assert kind in read.notices


@pytest.mark.parametrize(
    "cells", [["1", "2", "3", "-", "x"], [*range(N - 1), "4 kg"], [*range(12), *"-" * 28]]
)
def test_a_bad_cell_never_makes_a_column_categorical(read, cells):
    assert "is not a number" in read.error(table(cells))
    assert read(table(cells), categorical=("c",)).schema.categorical == ("c",)


@pytest.mark.parametrize("form", ["{} kg", "'{}.5", "<{}", "{}.0D+00"])
def test_measurements_that_are_read_as_categories_are_pointed_out(read, form):
    text = table([form.format(i) for i in range(12)])
    read(text, categorical=("c",))
    assert "plain numbers" not in read.notices
    read(text)
    assert "12 categories" in read.notices


def test_options_force_a_kind(read):
    assert read(table(range(N), "id"), numeric=("ID",)).schema.numeric == ("id", "x")
    assert read(table(["007", "010"]), numeric=("c",)).numbers[:2, 0].tolist() == [7, 10]
    assert read(table(["a b"]), text=("c",)).texts[0][0] == "a b"
    assert read(table(["007"]), id=("c",)).ids["c"][0] == "007"
    assert read(table([1]), ignore=("1",)).schema.columns == ("x",)
    assert "both --text and --ignore" in read.error(table([1]), text=("c",), ignore=("c",))
    assert "both --target" in read.error(table([1]), target="c", ignore=("c",))


def test_a_frames_categories_stay_categories(read):
    frame = pd.DataFrame({"c": pd.Categorical([1, 2, None]), "label": [1, None, 2]})
    assert read.plain(read(frame)) == [["1", "1"], ["", "2"]]


def test_the_first_rows_do_not_have_the_last_word(read, small_blocks):
    small_blocks()
    assert read(table([""] * 500 + ["3"], rows=501)).schema.numeric == ("c", "x")
    late_text = read(table(["1.0"] * 300 + list("uvwxyz") * 100, rows=900))
    assert late_text.schema.levels == (("1.0", *"uvwxyz"),)
    assert "line 502" in read.error(table(["1"] * 500 + ["x"], rows=501))
    assert "mostly numbers" in read.error(table(["-"] * 300 + ["1", "2"] * 300, rows=900))


@pytest.mark.parametrize("late", ["01234", '"01234"', " 01234"])
def test_late_leading_zeros_make_codes(read, small_blocks, late):
    small_blocks()
    text = "x,c,label\n" + "1,10115,a\n2,80331,b\n" * 300 + f"3,{late},a\n"
    assert read(text).schema.levels == (("01234", "10115", "80331"),)
    assert read(text, numeric=("c",)).numbers[-1, 1] == 1234
    assert read(text.replace("80331", "8.5")).numbers[-1, 1] == 1234


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ("a,b,c", "c"),
        ("Class,b,c", "Class"),
        ("y,b,c", "y"),
        ("y,x,c", "c"),
        ("a,OUTCOME,c", "OUTCOME"),
    ],
)
def test_target(read, header, target):
    assert read(header + "\n1,1,1\n2,2,2\n").schema.target == target
    assert repr(target) in read.notices


def test_an_unclear_target_stops_with_candidates(read):
    assert "'label', 'class'" in read.error("label,class,x\n1,1,1\n2,2,2\n")
    gappy = read.error("survived,age,port\n1,22,S\n0,38,C\n1,26,\n0,35,S\n")
    assert "'survived'" in gappy and "--target" in gappy
    assert "Did you mean 'label'" in read.error(table([1]), target="lable")
    continuous = "x,price\n" + "".join(f"{i},{i}.5\n" for i in range(N))
    assert "--task regress" in read.error(continuous)
    assert "--task regress" in read.error(continuous, target="price")
    assert read(continuous, "regress").labels[:2].tolist() == [0.5, 1.5]
    assert len(read(continuous, target="price", categorical=("price",)).schema.classes) == N


def test_one_class_has_no_target(read):
    data = read(table([1, 2]), "one-class")
    assert (data.schema.columns, data.labels) == (("c", "x"), None)
    assert "'label'" in read.notices


def test_labels_stay_as_written_and_sort_by_value(read):
    assert read("x,label\n1,None\n2,01\n3,[/b]\n").schema.classes == ("01", "None", "[/b]")
    assert read("x,label\n1,10\n2,+2\n3,-1\n").schema.classes == ("-1", "+2", "10")


def test_missing_labels(read):
    text = "x,c,label\n1,u,a\n2,v,\n3,w,NA\n4,u,b\n"
    assert "--na-label" in read.error(text)
    assert read(text, na_label="class").rows.tolist() == [1, 3, 4]
    dropped = read(text, na_label="drop")
    assert (dropped.rows.tolist(), dropped.schema.levels) == ([1, 4], (("u",),))
    assert "2 rows without a label" in read.notices


@pytest.mark.parametrize(
    ("usual", "other"), [("yes", "Yes"), ("1", "1.0"), ("a b", "a  b"), ("u", "u\u200b")]
)
def test_spellings(read, usual, other):
    text = f"x,label\n1,{other}\n2,{usual}\n3,{usual}\n4,z\n"
    assert all(words in read.error(text) for words in (repr(usual), repr(other), "--spellings"))
    assert read(text, spellings="merge").labels.tolist() == [0, 0, 0, 1]
    assert read(text, spellings="merge").schema.classes == (usual, "z")
    assert len(read(text, spellings="keep").schema.classes) == 3
    assert "--spellings" in read.error(table([usual, other, "z", "z", "z"]))


def test_find_class():
    assert [find_class(name, ("-1", "1")) for name in ("+1", "1.0", "-1", "2")] == [1, 1, 0, None]
    assert find_class("YES", ("Yes", "yes")) is None
    assert find_class("9007199254740993", ("9007199254740992",)) is None


def test_weights_and_groups(read):
    data = read("x,n,who,label\n1,0,p,a\n2,2.5,q,b\n3,1,p,b\n", weight="n", group="who")
    assert data.schema.columns == ("x",)
    assert (data.weights.tolist(), data.groups.tolist()) == ([0, 2.5, 1], [0, 1, 0])
    for weight in ("-1", ""):
        assert "line 3" in read.error(f"x,n,label\n1,1,a\n2,{weight},b\n", weight="n")


def test_a_row_of_totals_is_pointed_out(read):
    read("x,y\n" + "1,2\n" * 6 + "6,12\n", "regress")
    assert "Row 7 is the sum" in read.notices


def test_a_class_of_one_row_is_pointed_out(read):
    read(table([1]) + "1,1,bb\n")
    assert "Only one row has the label 'bb'" in read.notices
