import sys
from pathlib import Path

import pytest
from pytest import approx

from svmcli.model import model

MODEL = "model.joblib"


@pytest.fixture
def line(svm):
    """f(x) = x - 1."""
    svm("train", svm.file("x,label\n0,no\n2,yes\n"))


def test_one_answer_for_each_row_with_ids_as_text(svm, line):
    done = svm("predict", MODEL, "--id", "key", stdin="x,key\n5,00123\n-5,007\n")
    assert (done.stdout, done.stderr) == ("key,prediction\n00123,yes\n007,no\n", "")


def test_json_is_a_list_of_objects(svm, line):
    answers = svm.json("predict", MODEL, "-", "--scores", stdin="x\n5\n-5\n")
    assert answers == [
        {"prediction": "yes", "score": approx(4)},
        {"prediction": "no", "score": approx(-6)},
    ]


def test_a_header_alone_gives_no_answers(svm, line):
    assert svm("predict", MODEL, stdin="x\n").stdout == "prediction\n"
    assert svm.json("predict", MODEL, stdin="x\n") == []


def test_an_id_never_replaces_an_answer(svm, line):
    rows = svm.csv("predict", MODEL, "--id", "prediction", stdin="x,prediction\n5,old\n")
    assert rows == [{"id_prediction": "old", "prediction": "yes"}]


def test_a_terminal_gets_a_table_and_a_count_of_the_rest(svm, line):
    data = svm.file("x\n" + "5\n" * 90 + "-5\n" * 10, "new.csv")
    screen = svm("predict", MODEL, data, "--top", 3, terminal=True).stdout
    assert "97 more rows" in screen
    assert "yes 90, no 10" in screen
    assert len(svm("predict", MODEL, data, "--all", terminal=True).stdout.splitlines()) == 101
    assert len(svm.csv("predict", MODEL, data, "--top", 3)) == 3


def test_scores_and_probabilities_are_named(svm):
    svm("train", svm.sample("iris"), "--multiclass", "ovo", "--probability")
    (row,) = svm.json("predict", MODEL, "--point", "5,3.4,1.5,0.2", "--scores", "--probability")
    assert row["prediction"] == "setosa"
    assert row["score_versicolor_vs_setosa"] < 0
    assert row["p_setosa"] + row["p_versicolor"] + row["p_virginica"] == approx(1)


def test_answers_do_not_depend_on_chunk_size(svm, monkeypatch):
    svm("train", svm.sample("penguins"), "--kernel", "rbf")
    whole = svm.json("predict", MODEL, svm.sample("penguins"), "--scores")
    monkeypatch.setattr(model, "SCORE_CELLS", 50)
    pieces = svm.json("predict", MODEL, svm.sample("penguins"), "--scores")
    assert pieces == [approx(row) for row in whole]


def test_missing_probabilities_name_the_remedy(svm, line):
    assert "--probability" in svm("predict", MODEL, "--point", 1, "--probability", code=1).stderr


def test_a_point_and_a_file_exclude_each_other(svm, line):
    assert "--point" in svm("predict", MODEL, "data.csv", "--point", 1, code=2).stderr


def test_a_custom_kernel_is_imported_only_when_named(svm, monkeypatch):
    source = "import pathlib\npathlib.Path('imported').touch()\ndef dot(A, B): return A @ B.T\n"
    svm.file(source, "named_kernel.py")
    monkeypatch.syspath_prepend(Path.cwd())
    data = svm.worked("eleven_points")
    svm("train", data, "--kernel", "named_kernel:dot")
    Path("imported").unlink()
    monkeypatch.delitem(sys.modules, "named_kernel")
    for command in (["predict"], ["evaluate"], ["loss"], ["loss", "--cv", 2]):
        assert "--kernel named_kernel:dot" in svm(*command, MODEL, data, code=1).stderr
    assert svm.json("inspect-margin", MODEL)["n_support"] == 3
    assert not Path("imported").exists()
    assert svm.json("evaluate", MODEL, data, "--kernel", "named_kernel:dot")["accuracy"] == 1
