import json

import numpy as np
import pytest
from pytest import approx

MODEL = "model.joblib"
FOUR = "x1,x2,label\n2,0.5,a\n1,1.5,a\n0.2,0.1,c\n0,1,b\n"
PENGUINS = ["Adelie", "Chinstrap", "Gentoo"]
THREE_PLANES = ["--weights", "a=1,0", "--weights", "b=0,1", "--weights", "c=-1,-1"]


def test_each_place_of_a_typed_hyperplane(svm):
    data = svm.file("x,label\n-3,no\n1,yes\n0.75,yes\n2,no\n")
    typed = ["loss", data, "--weights", 2, "--bias", -1]
    rows = svm.csv(*typed)
    assert list(rows[0]) == ["row", "label", "predicted", "margin", "loss", "status"]
    assert [row["status"] for row in rows] == ["outside", "on", "inside", "misclassified"]
    assert [float(row["margin"]) for row in rows] == [7, 1, 0.5, -3]
    report = svm.json(*typed, "-C", 10, "--gradient")
    assert (report["total_loss"], report["mean_loss"]) == (4.5, 1.125)
    assert (report["penalty"], report["objective"]) == (2, 47)
    assert (report["gradient"], report["bias_gradient"]) == ([[2 - 0.75]], [0])
    assert svm.json(*typed, "--lambda", 0.125)["objective"] == 6.5


def test_typed_multiclass_loss_and_gradient(svm):
    typed = ["loss", svm.file(FOUR), *THREE_PLANES]
    report = svm.json(*typed, "--gradient")
    assert [row["loss"] for row in report["samples"]] == approx([0, 1.5, 2.9, 0])
    assert np.array(report["gradient"]) == approx(
        np.array([[-0.8, -1.4], [1.2, 1.6], [-0.4, -0.2]])
    )
    assert svm.json(*typed, "--delta", 2)["total_loss"] == approx(8.9)
    assert svm.json(*typed, "--multiclass", "crammer-singer")["total_loss"] == approx(3)
    assert svm.json(*typed, "--bias", "c=10")["samples"][2]["loss"] == 0


def test_typed_classes_need_not_all_be_in_the_file(svm):
    one_row = svm.file("x1,x2,label\n1,1.5,a\n")
    assert svm.json("loss", one_row, *THREE_PLANES)["total_loss"] == approx(1.5)
    assert svm.json("loss", one_row, *THREE_PLANES[:4])["total_loss"] == approx(1.5)
    assert svm.json("loss", one_row, "--weights", "0.5,0", "--positive", "a")["total_loss"] == 0.5
    negative = svm.file("x1,x2,label\n1,1.5,-1\n")
    assert svm.json("loss", negative, "--weights", "0.5,0")["total_loss"] == 1.5


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        ("", 2, "MODEL"),
        ("--weights 1,2", 1, "3 classes"),
        ("--weights a=1,2 --weights b=1,2", 1, "c="),
        ("--weights a=1 --weights b=1 --weights c=1", 1, "'x1', 'x2'"),
        ("--weights 1,x", 2, "'x'"),
        ("--weights 1,nan", 2, "finite"),
        ("--weights 1,2 --weights 3,4", 2, "CLASS"),
        ("--weights 1,2 --bias a=1", 2, "--bias"),
        ("--weights 1,2 --cv 2", 2, "--cv"),
        ("--weights 1,2 --gradient --format csv", 2, "json"),
        ("data.csv --time-limit 3", 2, "--cv"),
        ("data.csv -C 3", 2, "--weights"),
    ],
)
def test_what_cannot_be_reported_is_named(svm, options, code, named):
    assert named in svm("loss", svm.file(FOUR), *options.split(), code=code).stderr


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("breast_cancer", "--class-weight balanced"),
        ("breast_cancer", "--kernel rbf --positive benign"),
        ("breast_cancer", "--loss squared-hinge"),
        ("breast_cancer", "--penalty l1"),
        ("breast_cancer", "--nu 0.3"),
        ("breast_cancer", "--task one-class --kernel rbf --nu 0.2"),
        ("penguins", ""),
        ("iris", "--multiclass ovo --weight petal_width"),
        ("iris", "--multiclass ovr"),
        ("concrete", "--task regress"),
    ],
)
def test_the_training_file_gives_the_objective_of_the_fit(svm, name, options):
    fit = svm.json("train", svm.sample(name), *options.split())
    report = svm.json("loss", MODEL, svm.sample(name))
    assert report["objective"] == approx(fit["objective"], rel=1e-6)
    assert report["total_loss"] == approx(sum(row["loss"] for row in report["samples"]))
    assert "Objective" in svm("loss", MODEL, svm.sample(name), terminal=True).stdout


def test_a_models_gradient_is_that_of_its_shown_weights(svm):
    fit = svm.json("train", svm.worked("two_clusters"), "--scale", "standard", "-C", 0.001)
    other = svm.file("x1,x2,label\n3,1,-1\n-4,2,1\n0.5,7,1\n")
    typed = ["--weights", ",".join(map(repr, fit["weights"][0])), "--bias", fit["bias"][0]]
    expected = svm.json("loss", other, *typed, "--gradient")["gradient"][0]
    assert svm.json("loss", MODEL, other, "--gradient")["gradient"] == [approx(expected)]


def test_the_worst_rows_come_first(svm, monkeypatch):
    monkeypatch.setattr("svmcli.model.model.SCORE_CELLS", 50)
    data = svm.sample("breast_cancer")
    svm("train", data)
    ranked = sorted(svm.csv("loss", MODEL, data), key=lambda row: -float(row["loss"]))
    assert svm.csv("loss", MODEL, data, "--top", 5) == ranked[:5]
    screen = svm("loss", MODEL, data, "--top", 5, terminal=True).stdout
    assert screen.splitlines()[1].split()[0] == ranked[0]["row"]
    assert "451 more rows" in screen


def test_regression_loses_outside_its_tube(svm):
    line = svm.file("x,label\n0,0.5\n1,1.5\n2,2.5\n3,3.5\n")
    svm("train", line, "--task", "regress", "--epsilon", 0.25, "-C", 100)
    rows = svm.json("loss", MODEL, svm.file("x,label\n1.5,2\n3,3.5\n1.5,0\n"))["samples"]
    assert [row["status"] for row in rows] == ["inside", "on", "outside"]
    assert (rows[2]["margin"], rows[2]["loss"]) == approx((-2, 1.75), abs=1e-6)


def test_out_of_fold_loss_exposes_a_memorised_label(svm):
    lines = svm.sample("iris").read_text().splitlines()
    wrong = next(row for row, line in enumerate(lines) if line.endswith("setosa"))
    lines[wrong] = lines[wrong].replace("setosa", "virginica")
    data = svm.file("\n".join(lines))
    svm("train", data, "--scale", "standard", "--kernel", "rbf", "--gamma", 5, "-C", 100)
    assert svm.json("loss", MODEL, data)["samples"][wrong - 1]["loss"] < 0.01
    report = svm.json("loss", MODEL, data, "--cv", 5, "--top", 3)
    assert wrong in [row["row"] for row in report["samples"]]
    assert report["objective"] is None


def test_a_typed_hyperplane_on_a_long_table_is_streamed_to_the_same_report(svm, monkeypatch):
    weights = [f"--weights={name}={size},0,0,0,0,1,2,3,4,5,6" for size, name in enumerate(PENGUINS)]
    typed = ["loss", svm.sample("penguins"), *weights, "--lambda", 0.1, "--gradient"]
    whole = svm.json(*typed)
    monkeypatch.setattr("svmcli.api.scoring.REPORT_MEMORY", 1)
    monkeypatch.setattr("svmcli.api.scoring.read_training", None)
    assert svm.json(*typed) == whole


def test_a_gradient_goes_into_a_pipe_as_json(svm):
    done = svm("loss", svm.file("x,label\n2,-1\n3,1\n"), "--weights", 1, "--gradient")
    assert json.loads(done.stdout)["gradient"] == [[2]]


@pytest.mark.parametrize("options", ["--weight n", "--class-weight b=0 --ignore n"])
def test_a_class_of_weight_zero_is_left_out_of_reports(svm, options):
    data = svm.file("x,n,label\n9,0,b\n-1,3,a\n1,3,c\n8,0,b\n3,1,a\n2,1,c\n")
    fit = svm.json("train", data, *options.split())
    report = svm.json("loss", MODEL, data)
    assert report["objective"] == approx(fit["objective"])
    rows = [(row["row"], row["label"]) for row in report["samples"]]
    assert rows == [(2, "a"), (3, "c"), (5, "a"), (6, "c")]
    assert svm.json("evaluate", MODEL, data)["rows"] == 4
    assert "2 rows" in svm("evaluate", MODEL, data).stderr
    assert "'typo'" in svm("evaluate", MODEL, svm.file("x,n,label\n1,1,typo\n"), code=1).stderr


def test_a_typed_hyperplane_needs_a_row_with_weight(svm):
    data = svm.file("a,b,w,label\n1,2,0,yes\n2,1,0,no\n")
    done = svm("loss", data, "--weights", "1,2", "--weight", "w", code=1)
    assert "No row has a weight above 0" in done.stderr
