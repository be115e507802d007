"""Reports on models whose options meet."""

import numpy as np
import pandas as pd
from pytest import approx

import svmcli


def test_each_function_of_a_nu_model_has_its_own_cost(svm):
    iris = svm.data / "iris.train.csv"
    model = svmcli.train(iris, kernel="rbf", nu=0.3, multiclass="ovr").model
    assert np.ptp(model.machine.costs) > 0.1
    objective = svmcli.loss(model, iris).totals()["objective"]
    assert objective == approx(model.machine.certificate.objective)


def test_separated_categories_need_no_word_about_ties(svm):
    pd.DataFrame({"kind": ["p", "q"] * 30, "label": ["no", "yes"] * 30}).to_csv(
        "t.csv", index=False
    )
    assert "on the margin" not in svm("train", "t.csv").stderr


def test_outliers_are_counted_apart_for_the_normal_class(svm):
    iris = svm.data / "iris.train.csv"
    others = (pd.read_csv(iris).species != "setosa").sum()
    shown = svm("train", iris, "--task", "one-class", "--normal", "setosa", "--ngrams", 2)
    assert f"normal rows, and {others} of {others} others" in shown.stdout
    assert "--ngrams has no effect" in shown.stderr
