"""ONNX Runtime must give the answers of `svm predict`."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import svmcli

onnxruntime = pytest.importorskip("onnxruntime")


def run_exported(svm, table):
    svm("export", "model.joblib", "-o", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    feeds = {
        column.name: table[column.name].to_numpy(float)
        if column.type == "tensor(double)"
        else table[column.name].fillna("").to_numpy(object)
        for column in session.get_inputs()
    }
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_agrees(svm, table, *flags):
    table.to_csv("new.csv", index=False)
    expected = pd.DataFrame(svm.json("predict", "model.joblib", "new.csv", *flags))
    outputs = run_exported(svm, table)
    if "--scores" not in flags:
        np.testing.assert_allclose(outputs["prediction"], expected["prediction"], rtol=1e-10)
        return
    assert list(outputs["prediction"]) == list(expected["prediction"])
    np.testing.assert_allclose(outputs["scores"], expected.filter(regex="^score"), atol=1e-9)
    if "--probability" in flags:
        np.testing.assert_allclose(
            outputs["probabilities"], expected.filter(regex="^p_"), atol=1e-9
        )


def awkward_penguins(svm):
    """With gaps, an unseen category, and shuffled columns that make rows hard to classify."""
    table, rng = pd.read_csv(svm.sample("penguins")), np.random.default_rng(0)
    table = table.apply(lambda column: rng.permutation(column.to_numpy()))
    table.loc[::7, "bill_length_mm"] = np.nan
    table.loc[::5, "island"] = "Atlantis"
    table.loc[::9, "sex"] = None
    return table


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--multiclass ovr --scale minmax",
        "--multiclass ovo --expand 3",
        "--kernel rbf",
        "--kernel laplace",
        "--kernel laplace --scale rank --learn-relevance",
        "--kernel rbf --learn-relevance",
        "--scale rank --expand 2",
        "--kernel laplace --learn-relevance --cell-size 25",
        "--kernel rbf --multiclass ovr --cell-size 100",
        "--kernel poly --cell-size 100",
        "--cell-size 100",
        "--kernel poly --coef0 1 --gamma 0.123456789",
        "--kernel sigmoid --gamma 0.01",
        "--kernel rbf --multiclass weston-watkins",
        "--target island --kernel rbf --gamma 3 -C 100",
        "--task one-class --kernel rbf --ignore species",
    ],
)
def test_classifiers_with_gaps_and_categories(svm, options):
    svm("train", svm.sample("penguins"), *options.split())
    assert_agrees(svm, awkward_penguins(svm), "--scores")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("sample", ["breast_cancer", "iris"])
def test_probabilities(svm, sample, kernel):
    svm("train", svm.sample(sample), "--kernel", kernel, "--probability")
    assert_agrees(svm, pd.read_csv(svm.sample(sample, "test")), "--scores", "--probability")


@pytest.mark.parametrize(
    "options",
    [
        "--target island --class-weight balanced --probability",
        "--miss-cost Chinstrap=20 --kernel rbf",
        "--target sex --na-label drop --threshold 0.15",
    ],
)
def test_the_prediction_obeys_the_operating_point(svm, options):
    svm("train", svm.sample("penguins"), *options.split())
    table = awkward_penguins(svm)
    assert_agrees(svm, table, "--scores", "--probability")
    outputs = run_exported(svm, table)
    classes = np.array(svmcli.load("model.joblib").classes)
    assert (classes[outputs["probabilities"].argmax(axis=1)] != outputs["prediction"]).any()


@pytest.mark.parametrize("name", ["calibrated", "calibrated_kernel"])
def test_a_model_of_format_1_keeps_its_capped_probabilities(svm, name):
    shutil.copy(Path(__file__).parent / "format_1" / f"{name}.joblib", "model.joblib")
    encoder, rng = svmcli.load("model.joblib").encoder, np.random.default_rng(0)
    numbers = rng.normal(encoder.medians, encoder.spread, (300, len(encoder.medians)))
    table = pd.DataFrame(numbers, columns=encoder.schema.numeric)
    for column, levels in zip(encoder.schema.categorical, encoder.schema.levels, strict=True):
        table[column] = rng.choice(levels, len(table))
    assert_agrees(svm, table, "--scores", "--probability")


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplace"])
def test_regression(svm, kernel):
    svm("train", svm.sample("concrete", "test"), "--task", "regress", "--kernel", kernel)
    assert_agrees(svm, pd.read_csv(svm.sample("concrete")))


def test_tied_votes_go_the_same_way(svm):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["u", "v"])
    table.head(40).assign(label=list("abcde") * 8).to_csv("noise.csv", index=False)
    svm("train", "noise.csv", "--kernel", "rbf", "-C", 10)
    assert_agrees(svm, table, "--scores")


def test_large_offsets_lose_no_digits(svm):
    table = pd.DataFrame({"time": 1.7e9 + np.arange(8), "label": list("aabbbbaa")})
    table.to_csv("times.csv", index=False)
    svm("train", "times.csv", "--kernel", "rbf", "--gamma", 0.3, "--scale", "none")
    assert_agrees(svm, table, "--scores")


def test_a_table_of_categories_alone_and_its_spellings_of_a_gap(svm):
    svm("train", svm.file("colour,label\n" + "red,a\nblue,b\n,b\ngreen,a\n" * 3))
    table = pd.DataFrame({"colour": ["red", "", "NA", "n/A", "?", "pink"], "other": 1})
    assert_agrees(svm, table, "--scores")


def test_gap_words_are_those_of_predict(svm):
    rows = "red,1,a\nNA,2,a\n,3,b\nblue,-999,b\nunsure,7,b\n" * 3
    svm("train", svm.file("colour,size,label\n" + rows), "--na", "unsure", "--na", "-999")
    colours = ["red", "NA", "", "n/A", "unsure", "Unsure"]
    assert_agrees(svm, pd.DataFrame({"colour": colours, "size": [1, -999] * 3}), "--scores")


@pytest.mark.parametrize("options", ["--kernel laplace", "--kernel rbf --cell-size 40"])
def test_a_graph_that_goes_row_by_row_takes_any_number_of_rows(svm, options):
    svm("train", svm.sample("iris"), *options.split())
    table = pd.read_csv(svm.sample("iris"))
    assert_agrees(svm, table.head(1), "--scores")
    assert run_exported(svm, table.head(0))["scores"].shape == (0, 3)


def test_a_sparse_file_has_an_input_for_each_numbered_column(svm):
    svm("train", svm.file("+1 1:50\n-1 2:30\n+1 1:20 5:1\n-1 4:70\n", "data.svm"))
    expected = svm.json("predict", "model.joblib", svm.file("+1 1:9 4:3\n", "new.svm"), "--scores")
    outputs = run_exported(
        svm, pd.DataFrame([[9, 0, 0, 3, 0]], columns=["x1", "x2", "x3", "x4", "x5"])
    )
    assert outputs["scores"][0, 0] == pytest.approx(expected[0]["score"], abs=1e-12)


def test_columns_may_bear_the_names_of_the_graphs_own_values(svm):
    svm("train", svm.file("scores,constant_0,label\n1,2,no\n3,1,yes\n"), "--positive", "no")
    outputs = run_exported(svm, pd.read_csv("data.csv"))
    assert list(outputs) == ["prediction", "scores_"]
    assert list(outputs["prediction"]) == ["no", "yes"]
    metadata = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert json.loads(metadata["classes"]) == ["yes", "no"]


@pytest.mark.parametrize(
    "table, options, named",
    [
        ("review,label\n" + "very good,a\nvery bad,b\n" * 3, "--text review", "--text column"),
        ("k1,k2,label\n1,0,a\n0,1,b\n", "--kernel precomputed", "precomputed kernel"),
        ("u,v,label\n1,0,a\n0,1,b\n", "--kernel numpy:inner", "custom kernel"),
        ("prediction,label\n1,a\n2,b\n", "", "column named 'prediction'"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(svm, table, options, named):
    svm("train", svm.file(table), *options.split())
    assert named in svm("export", "model.joblib", code=1).stderr
    assert not Path("model.onnx").exists()


def test_the_model_is_never_overwritten(svm):
    svm("train", svm.worked("ring"), "-o", "model.onnx")
    before = Path("model.onnx").read_bytes()
    assert "also the input" in svm("export", "model.onnx", code=1).stderr
    assert ".onnx" in svm("export", "model.onnx", "-o", "data.csv", code=2).stderr
    assert Path("model.onnx").read_bytes() == before
