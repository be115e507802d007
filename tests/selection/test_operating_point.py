"""Costs and thresholds: chosen out of fold, saved, and obeyed by every way of predicting."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import svmcli
from svmcli.api import scoring
from svmcli.model.decision_rule import DecisionRule
from svmcli.selection.calibration import fit_calibration
from svmcli.settings import Settings

MODEL = "model.joblib"
BINARY = DecisionRule("binary")


def patients(rows=600, seed=0, share=0.15):
    """The rare class comes first in the alphabet."""
    rng = np.random.default_rng(seed)
    sick = rng.random(rows) < share
    table = pd.DataFrame(rng.normal(size=(rows, 2)) + 1.3 * sick[:, None]).add_prefix("v")
    return table.assign(label=np.where(sick, "sick", "well"))


@pytest.fixture
def data(svm):
    return svm.file(patients().to_csv(index=False))


def test_class_weights_move_the_threshold_and_leave_the_probabilities_true():
    table = patients(3000, share=0.08)
    model = svmcli.train(table, class_weight="balanced", probability=True).model
    chance, share = model.predict_proba(table)[:, 0], (table.label == "sick").mean()
    assert chance.mean() == approx(share, abs=0.01)
    assert ((model.predict(table) == "sick") == (chance > share)).all()


def test_a_miss_cost_makes_its_class_the_positive_one(svm, data):
    done = svm("train", data, "--miss-cost", "sick=9")
    assert "Positive class: 'sick'" in done.stderr
    figures = svm.json("evaluate", MODEL, data)
    (_, missed), (false_alarms, _) = figures["confusion"]
    assert (figures["positive"], figures["threshold"]) == ("sick", approx(0.1))
    assert figures["mean_cost"] == approx((9 * missed + false_alarms) / 600)


def test_with_three_classes_the_largest_probability_times_cost_wins(svm):
    iris = svm.sample("iris")
    model = svmcli.train(iris, miss_cost={"versicolor": 30}).model
    costs = model.predict_proba(iris) * [1, 30, 1]
    assert list(model.predict(iris)) == [model.classes[best] for best in costs.argmax(axis=1)]
    assert (costs.argmax(axis=1) != model.predict_proba(iris).argmax(axis=1)).any()


@pytest.mark.parametrize(
    ("wanted", "flagged"),
    [({"recall": 0.5}, 2), ({"recall": 0.6}, 4), ({"recall": 1}, 7), ({"precision": 0.7}, 4)],
)
def test_the_threshold_for_a_recall_or_a_precision(wanted, flagged):
    labels, scores = np.array([1, 1, 0, 1, 0, 0, 1, 0, 0]), np.linspace(2, -2, 9)[:, None]
    calibration = fit_calibration(scores, labels, None, BINARY, ("a", "b"), Settings(**wanted))
    assert calibration.predict(BINARY, scores).tolist() == [1] * flagged + [0] * (9 - flagged)


def test_a_wanted_recall_holds_where_the_hinge_would_give_up():
    table, new = patients(2000, share=0.03), patients(20_000, 1, share=0.03)
    assert np.ptp(svmcli.train(table).model.decision_function(new)) < 1e-3
    fit = svmcli.train(table, recall=0.7, positive="sick", cv=5)
    assert fit.model.settings.loss == "squared-hinge"
    for figures in (fit.cv, svmcli.evaluate(fit.model, new)):
        assert figures["per_class"][0]["recall"] == approx(0.7, abs=0.12)
        assert figures["per_class"][1]["recall"] > 0.8


def test_a_hinge_that_was_asked_for_stays(svm):
    data = svm.file(patients(2000, share=0.03).to_csv(index=False))
    done = svm("train", data, "--miss-cost", "sick=9", "--loss", "hinge")
    assert "Try --loss squared-hinge" in done.stderr
    assert svmcli.load(MODEL).settings.loss == "hinge"
    svm("train", data, "--miss-cost", "sick=9")
    assert svmcli.load(MODEL).settings.loss == "squared-hinge"


def test_a_precision_out_of_reach_names_the_most():
    labels, scores = np.array([0, 1, 1, 0]), np.linspace(2, -2, 4)[:, None]
    with pytest.raises(svmcli.SvmError, match=r"0\.667"):
        fit_calibration(scores, labels, None, BINARY, ("a", "b"), Settings(precision=0.9))


@pytest.mark.parametrize("option", ["--recall", "--precision", "--threshold"])
def test_the_usual_class_is_never_positive_by_accident(svm, data, option):
    assert "--positive sick" in svm("train", data, option, 0.5, code=2).stderr
    assert "'sick'" in svm("train", data, option, 0.5, "--positive", "sick").stderr


def test_choices_that_cannot_be_met_are_refused(svm, data):
    assert "two classes" in svm("train", svm.sample("iris"), "--recall", 0.5, code=2).stderr
    assert "not a class" in svm("train", data, "--miss-cost", "ill=2", code=1).stderr


def test_a_threshold_when_scoring_is_about_the_named_class(svm, data):
    svm("train", data, "--probability")
    assert "--positive" in svm("predict", MODEL, data, "--threshold", 0.2, code=2).stderr
    options = "--threshold", 0.2, "--positive", "sick"
    rows = svm.csv("predict", MODEL, data, "--probability", *options)
    assert all((float(row["p_sick"]) >= 0.2) == (row["prediction"] == "sick") for row in rows)
    figures = svm.json("evaluate", MODEL, data, *options)
    assert figures["threshold"] == 0.2
    for entry in figures["thresholds"]:
        assert entry["flagged"] == sum(float(row["p_sick"]) >= entry["threshold"] for row in rows)


@pytest.mark.parametrize("seed", range(6))
def test_every_way_of_predicting_gives_one_answer(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = patients(150, seed, share=0.3).assign(kind=rng.choice(["u", "v", ""], 150))
    table.loc[rng.choice(150, 3), "v0"] = [99999, -1e6, np.nan]
    table = pd.concat([table, table[:20]], ignore_index=True)
    if seed % 2:
        table.loc[table.v1 > 1, "label"] = "unsure"
    kernel = ("linear", "rbf", "laplace")[seed % 3]
    fit = svmcli.train(table, target="label", kernel=kernel, miss_cost={"sick": 3})
    svmcli.save(fit.model, tmp_path / MODEL)
    model = svmcli.load(tmp_path / MODEL)
    answers = list(fit.model.predict(table))
    assert list(model.predict(table)) == answers
    for options in ({}, {"scores": True}, {"probability": True}, {"reasons": 1}):
        (columns,) = scoring.predict(model, table, **options)
        assert list(columns["prediction"]) == answers
    assert list(next(svmcli.loss(model, table).samples())["predicted"]) == answers
    confusion = pd.crosstab(
        table.label, pd.Categorical(answers, sorted(model.classes)), dropna=False
    )
    assert svmcli.evaluate(model, table)["confusion"] == confusion.to_numpy().tolist()
    assert fit.training["confusion"] == confusion.to_numpy().tolist()
