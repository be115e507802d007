import os
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

MODEL = "model.joblib"
GAPPY = "c,x,y,label\nu,0,50,a\nv,,70,b\nu,0.3,60,b\nv,20,55,a\n"
ALL_SUPPORT = "-C", 0.01
GAPPY_VALUES = {1: ["u", 0, 50], 2: ["v", None, 70], 3: ["u", 0.3, 60], 4: ["v", 20, 55]}


def test_support_vectors_need_no_data_and_keep_the_files_units(svm):
    svm("train", svm.worked("eleven_points"), "--scale", "standard", "-C", 1e5)
    vectors = svm.json("inspect-margin", MODEL)["support_vectors"]
    values = {vector["row"]: vector["values"] for vector in vectors}
    assert values == {3: [1, -1], 6: [-2, -2.5], 11: [1, 2]}
    assert sum(float(vector["label"]) * vector["alpha"] for vector in vectors) == approx(
        0, abs=1e-6
    )
    rows = svm.csv("inspect-margin", MODEL, "--format", "csv")
    assert list(rows[0]) == ["row", "label", "alpha", "x1", "x2"]
    assert [float(row["x2"]) for row in rows] == [-1, -2.5, 2]


def test_with_data_it_counts_where_rows_fall(svm):
    data = svm.worked("eleven_points")
    svm("train", data)
    counts = svm.json("inspect-margin", MODEL, data)["status_counts"]
    assert counts == {"outside": 8, "on": 3, "inside": 0, "misclassified": 0}


def values_of(svm, *data):
    vectors = svm.json("inspect-margin", MODEL, *data)["support_vectors"]
    return {vector["row"]: vector["values"] for vector in vectors}


def test_a_linear_model_takes_values_only_from_its_unchanged_training_file(svm):
    svm("train", svm.file(GAPPY, "./data.csv"), *ALL_SUPPORT)
    assert values_of(svm) == GAPPY_VALUES
    assert svm.json("inspect-margin", MODEL)["training_files"][0]["path"] == "./data.csv"
    svm.file(GAPPY, "copy.csv")
    svm.file(GAPPY.replace("0.3", "0.4"))
    for data in ([], ["data.csv"]):
        assert values_of(svm, *data) == dict.fromkeys(GAPPY_VALUES)
    assert "./data.csv" in svm("inspect-margin", MODEL).stderr
    assert values_of(svm, "copy.csv") == GAPPY_VALUES


def test_the_training_file_is_read_as_it_was_in_training(svm):
    Path("a.csv").write_text("größe,label\n1,a\n2,\n", "cp1252")
    Path("b.csv").write_text("größe,label\n3,b\n", "cp1252")
    svm("train", "*.csv", "--encoding", "cp1252")
    assert values_of(svm) == {1: [1], 3: [3]}


def test_after_training_on_a_pipe_the_rows_must_match(svm):
    svm("train", "-", *ALL_SUPPORT, stdin=GAPPY)
    assert values_of(svm, svm.file(GAPPY)) == GAPPY_VALUES
    assert values_of(svm, svm.file(GAPPY.replace("0.3", "7"))) == dict.fromkeys(GAPPY_VALUES)


def test_other_rows_without_a_loss_are_not_taken_for_the_piped_ones(svm):
    """They give the same objective, since only the penalty counts."""
    svm("train", "-", "-C", 100, stdin="x,label\n0,a\n2,b\n")
    assert values_of(svm, svm.file("x,label\n0,a\n2,b\n")) == {1: [0], 2: [2]}
    assert values_of(svm, svm.file("x,label\n-5,a\n7,b\n")) == {1: None, 2: None}


def test_a_pipe_at_the_recorded_path_is_never_opened(svm):
    svm("train", svm.file(GAPPY), *ALL_SUPPORT)
    os.remove("data.csv")
    os.mkfifo("data.csv")
    assert values_of(svm) == dict.fromkeys(GAPPY_VALUES)


def test_a_huge_training_file_is_read_only_when_named(svm, monkeypatch):
    svm("train", svm.file(GAPPY), *ALL_SUPPORT)
    monkeypatch.setattr("svmcli.model.origin.READ_UNASKED", 10)
    assert values_of(svm) == dict.fromkeys(GAPPY_VALUES)
    assert values_of(svm, "data.csv") == GAPPY_VALUES


@pytest.mark.parametrize("scale", ["standard", "rank"])
def test_a_kernel_model_never_shows_a_filled_gap_as_a_value(svm, scale):
    svm("train", svm.file(GAPPY), "--kernel", "rbf", "--scale", scale)
    assert values_of(svm) == GAPPY_VALUES
    os.remove("data.csv")
    assert values_of(svm) == GAPPY_VALUES


def test_weights_are_ranked_by_their_effect_on_the_training_rows(svm):
    """One mansion has the largest weight, but moves one row of 200."""
    sizes = np.random.default_rng(0).normal(size=200)
    lines = [f"{size},house,{size}" for size in sizes[1:]]
    data = svm.file("\n".join(["size,kind,price", "0,mansion,5", *lines]))
    screen = svm("train", data, "--task", "regress", "-C", 100, "--top", 1).stdout
    assert [line.split()[0] for line in screen.split("feature")[1].splitlines()[1:3]] == [
        "size",
        "(bias)",
    ]


def test_a_margin_that_holds_most_rows_is_explained(svm):
    rng = np.random.default_rng(0)
    data = svm.file(
        "x,label\n" + "".join(f"{x},{i % 10 == 0}\n" for i, x in enumerate(rng.normal(size=300)))
    )
    assert "270 of the 300 rows lie exactly on the margin" in svm("train", data).stderr
    assert "--loss squared-hinge" in svm("inspect-margin", MODEL, data).stderr
    assert "Most rows lie" in svm("inspect-margin", MODEL).stderr
    assert "on the margin" not in svm("train", svm.sample("breast_cancer")).stderr


def test_relevance_is_given_for_each_of_the_files_columns(svm):
    options = "--kernel", "laplace", "--learn-relevance"
    assert "relevance" in svm("train", svm.sample("penguins"), *options).stdout
    columns = svm.sample("penguins").read_text().splitlines()[0].split(",")
    assert set(svm.json("inspect-margin", MODEL)["relevance"]) == set(columns) - {"species"}


def test_very_wide_sparse_rows_are_given_by_their_non_zero_values(svm):
    svm("train", svm.file("1 3:50 20000:1\n-1 7:20\n", "data.svm"))
    vectors = svm.json("inspect-margin", MODEL)["support_vectors"]
    assert [vector["values"] for vector in vectors] == [{"x3": 50, "x20000": 1}, {"x7": 20}]
    assert "x7:20" in svm("inspect-margin", MODEL, terminal=True).stdout


def test_a_wide_table_is_cut_by_columns_not_within_values(svm):
    svm("train", svm.sample("wine"), "--kernel", "rbf")
    screen = svm("inspect-margin", MODEL, terminal=True).stdout
    assert "more columns" in screen
    assert "more support vectors" in screen
    assert max(map(len, screen.splitlines())) <= 80
