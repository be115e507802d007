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


def test_refits_keep_the_models_groups_together(tmp_path):
    rng = np.random.default_rng(0)
    person = np.arange(30).repeat(6)
    table = pd.DataFrame(rng.normal(size=(30, 4))[person] + rng.normal(0, 0.01, (180, 4)))
    table = table.add_prefix("x").assign(person=person, label=rng.integers(0, 2, 30)[person])
    fit = svmcli.train(table, kernel="rbf", gamma=3.0, group="person", cv=5)
    svmcli.save(fit.model, tmp_path / "model.joblib")
    totals = svmcli.loss(svmcli.load(tmp_path / "model.joblib"), table, cv=5).totals()
    assert totals["status_counts"]["misclassified"] > 50  # the labels are random


def test_row_weights_count_without_labels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "w": rng.choice([0, 0.5, 3], 60)})
    model = svmcli.train(table, task="one-class", weight="w").model
    objective = svmcli.loss(model, table).totals()["objective"]
    assert objective == approx(model.machine.certificate.objective)
