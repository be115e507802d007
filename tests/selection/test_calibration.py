"""--probability, end to end."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmcli


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--kernel rbf",
        "--multiclass ovr",
        "--backend sgd",
        "--backend libsvm --kernel rbf",
        "--backend liblinear --multiclass crammer-singer",
        "--nu 0.3 --kernel rbf",
    ],
)
def test_the_prediction_is_the_most_probable_class(svm, options):
    iris = svm.sample("iris")
    svm("train", iris, *options.split(), "--probability")
    plain = [row["prediction"] for row in svm.csv("predict", "model.joblib", iris)]
    rows = svm.csv("predict", "model.joblib", iris, "--probability")
    assert [row["prediction"] for row in rows] == plain
    for row in rows:
        shares = {name[2:]: float(value) for name, value in row.items() if name.startswith("p_")}
        assert sum(shares.values()) == pytest.approx(1)
        assert max(shares, key=shares.get) == row["prediction"]
    assert svm.json("evaluate", "model.joblib", svm.sample("iris", "test"))["log_loss"] < 0.5


@pytest.mark.parametrize("seed", range(6))
def test_on_18_rows_of_noise_probabilities_rise_with_the_score(seed):
    table = pd.DataFrame({"x": np.random.default_rng(seed).normal(size=18), "label": [0, 1] * 9})
    model = svmcli.train(table, kernel="rbf", probability=True, seed=seed).model
    order = model.decision_function(table).ravel().argsort()
    assert (np.diff(model.predict_proba(table)[order, 1]) >= 0).all()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.5, 0.3, 0.1, 0.1]])
def test_log_loss_is_within_a_tenth_of_scikit_learns(shares):
    points, labels = make_classification(
        3400, 8, n_informative=5, n_classes=len(shares), weights=shares, random_state=0
    )
    table = pd.DataFrame(points).add_prefix("v").assign(label=labels)
    model = svmcli.train(table[:400], kernel="rbf", scale="standard", probability=True).model
    peer = CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()))
    theirs = peer.fit(points[:400], labels[:400]).predict_proba(points[400:])
    ours = model.predict_proba(table[400:])
    assert log_loss(labels[400:], ours) < 1.1 * log_loss(labels[400:], theirs)


def test_a_model_that_memorised_noise_is_not_confident():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5))).add_prefix("v")
    table["label"] = np.arange(200) % 2
    model = svmcli.train(table, kernel="rbf", gamma=2, C=1000, probability=True).model
    assert ((model.decision_function(table) >= 0) == table["label"]).all()
    assert model.predict_proba(table).max() < 0.75
