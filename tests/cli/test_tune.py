"""`svm tune`, and the label audit."""

import re
from pathlib import Path

import pytest

SMALL = ("--kernel", "rbf", "-C", "0.01,1,100", "--gamma", "0.001,0.1")


def test_the_default_search_saves_a_model_that_does_well_on_new_rows(svm):
    result = svm.json("tune", svm.sample("wine"))
    assert {entry["kernel"] for entry in result["candidates"]} == {"linear", "rbf", "laplace"}
    assert result["candidates"][0] == result["best"] | {"score": result["score"], "folds": 5}
    assert svm.json("evaluate", "model.joblib", svm.sample("wine", "test"))["accuracy"] > 0.94


def test_the_screen_ranks_maps_and_warns(svm):
    done = svm("tune", svm.sample("iris"), *SMALL, terminal=True)
    lines = done.stdout.splitlines()
    assert lines[1].split() == ["rank", "kernel", "C", "gamma", "accuracy", "folds"]
    top = next(i for i, line in enumerate(lines) if line.split() == ["0.001", "0.1"])
    assert [line.split()[0] for line in lines[top + 1 : top + 4]] == ["0.01", "1", "100"]
    assert "".join(lines[top + 1 : top + 4]).count("*") == 1
    assert "optimistic" in done.stderr


def test_a_wide_heat_map_is_cut_into_parts_that_fit(svm):
    gammas = ",".join(str(n / 10) for n in range(1, 21))
    options = ("--kernel", "rbf", "-C", 1, "--gamma", gammas, "--cv", 2)
    lines = svm("tune", svm.sample("iris"), *options, terminal=True).stdout.splitlines()
    rows = [line.split() for line in lines if line.split()[:1] == ["1"] and "rbf" not in line]
    assert sum(len(row) - 1 for row in rows) == 20
    assert max(map(len, lines)) <= 80


def test_the_best_options_give_train_the_same_model_and_score(svm):
    iris = svm.sample("iris")
    shown = svm("tune", iris, *SMALL, "-o", "tuned.joblib").stdout
    options = next(line for line in shown.splitlines() if line.startswith("Best")).split()[1:]
    trained = svm.json("train", iris, *options, "--cv", 5)
    assert svm.json("inspect-margin", "tuned.joblib")["objective"] == trained["objective"]
    assert svm.json("tune", iris, *SMALL)["score"] == pytest.approx(trained["cv"]["accuracy"])


def test_no_figure_on_the_screen_looks_better_than_the_winner(svm):
    options = ("--task", "regress", "--kernel", "laplace", "-C", "4,16,64", "--gamma", ".03,.1,.3")
    shown = svm("tune", svm.sample("concrete"), *options, terminal=True).stdout
    dropped = [float(text) for text in re.findall(r"\(([\d.]+)\)", shown)]
    assert dropped and min(dropped) >= float(re.search(r"([\d.]+)\*", shown)[1])


def test_csv_lists_every_candidate(svm):
    rows = svm.csv("tune", svm.sample("iris"), *SMALL, "-C", 7, "--format", "csv")
    assert list(rows[0]) == ["rank", "kernel", "C", "gamma", "score", "folds"]
    assert sorted(float(row["C"]) for row in rows) == [0.01, 0.01, 1, 1, 7, 7, 100, 100]


def test_the_winner_can_have_probabilities(svm):
    svm("tune", svm.sample("penguins"), *SMALL, "--probability")
    assert svm.json("evaluate", "model.joblib", svm.sample("penguins", "test"))["log_loss"] < 0.3


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-C 1,x", "-C"),
        ("-C nan", "-C"),
        ("--degree 2.5", "--degree"),
        ("--kernel rbf,cubic", "cubic"),
        ("--metric rmse", "accuracy"),
        ("--task one-class", "one-class"),
        ("--hard-margin -C 1", "--hard-margin"),
        ("--cv 1", "--cv"),
    ],
)
def test_bad_options_are_refused_by_name(svm, options, named):
    assert named in svm("tune", svm.sample("iris"), *options.split(), code=2).stderr
    assert not Path("model.joblib").exists()


def test_out_of_fold_loss_finds_a_label_that_the_model_memorised(svm):
    lines = svm.sample("iris").read_text().splitlines()
    wrong = next(row for row, line in enumerate(lines) if line.endswith("setosa"))
    lines[wrong] = lines[wrong].replace("setosa", "virginica")
    data = svm.file("\n".join(lines))
    svm("train", data, "--scale", "standard", "--kernel", "rbf", "--gamma", 5, "-C", 100)
    assert svm.json("loss", "model.joblib", data)["samples"][wrong - 1]["loss"] < 0.01
    samples = svm.json("loss", "model.joblib", data, "--cv", 5)["samples"]
    worst = sorted(samples, key=lambda sample: -sample["loss"])[:3]
    assert wrong in [sample["row"] for sample in worst if sample["loss"] > 2]
