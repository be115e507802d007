import pandas as pd
import pytest
from pytest import approx

import svmcli


def test_python_and_the_command_agree(svm):
    train, test = (pd.read_csv(svm.sample("penguins", part)) for part in ("train", "test"))
    fit = svmcli.train(train, kernel="rbf", C=3, probability=True)
    svmcli.save(fit.model, "model.joblib")
    model = svmcli.load("model.joblib")
    file = svm.sample("penguins", "test")
    rows = pd.DataFrame(svm.json("predict", "model.joblib", file, "--scores", "--probability"))
    assert list(model.predict(test)) == list(rows["prediction"])
    assert model.decision_function(test) == approx(rows.filter(like="score_").to_numpy())
    assert model.predict_proba(test) == approx(rows.filter(regex="^p_").to_numpy())
    assert (
        svmcli.evaluate(model, test)["correct"]
        == svm.json("evaluate", "model.joblib", file)["correct"]
    )


def test_an_array_is_scored_by_position(svm):
    model = svmcli.train(svm.worked("eleven_points")).model
    points = pd.DataFrame([[3.0, 0.0], [0.0, 3.0]]).to_numpy()
    assert model.decision_function(points) == approx([7 / 3, -8 / 3], abs=1e-6)
    assert list(model.predict(points)) == ["1", "-1"]


def test_a_setting_given_to_tune_is_not_searched(svm):
    tuning = svmcli.tune(svm.sample("iris"), kernel="linear", values={"C": [0.1, 1]}, cv=2)
    assert [candidate.settings["kernel"] for candidate in tuning.candidates] == ["linear"] * 2


def test_a_metric_must_suit_the_task():
    with pytest.raises(svmcli.UsageError, match="accuracy"):
        svmcli.tune("never read.csv", metric="rmse")


def test_every_exported_name_exists():
    assert all(callable(getattr(svmcli, name)) for name in svmcli.__all__)
