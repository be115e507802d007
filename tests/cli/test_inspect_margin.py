import numpy as np
from pytest import approx

MODEL = "model.joblib"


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


def test_only_the_training_file_supplies_the_values_that_were_not_kept(svm):
    def noise(seed, name):
        values = np.random.default_rng(seed).normal(size=1300).round(3)
        svm.file("x,label\n" + "".join(f"{x},{i % 2}\n" for i, x in enumerate(values)), name)
        return values

    values, _ = noise(0, "data.csv"), noise(1, "other.csv")
    svm("train", "data.csv")
    for data in ([], ["other.csv"]):
        vectors = svm.json("inspect-margin", MODEL, *data)["support_vectors"]
        assert sum(vector["values"] is not None for vector in vectors) == 1000 < len(vectors)
    vectors = svm.json("inspect-margin", MODEL, "data.csv")["support_vectors"]
    assert all(vector["values"] == [values[vector["row"] - 1]] for vector in vectors)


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
