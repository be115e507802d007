"""scikit-learn's metrics are the independent answers."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as reference

from svmcli.model.decision_rule import DecisionRule
from svmcli.model.probability import Calibration
from svmcli.reports import evaluation
from svmcli.reports.evaluation import Tally
from svmcli.reports.metrics import measure

MODEL = "model.joblib"


def tallied(rule, classes, scores, labels, calibration=None):
    tally = Tally(rule, classes, calibration)
    for part in np.array_split(np.arange(len(scores)), 7):
        tally.add(scores[part], labels[part])
    return tally.figures()


def two_classes():
    rng = np.random.default_rng(0)
    labels = (rng.random(300) < 0.3).astype(np.intp)
    return (labels + rng.normal(size=300) - 0.5).round(1)[:, None], labels  # with ties


def three_classes():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=300)
    return np.eye(3)[labels] + rng.normal(size=(300, 3)), labels


def test_two_classes():
    scores, labels = two_classes()
    calibration = Calibration(np.array([2.0, 2, 0, 0]), threshold=0.5)
    chance = 1 / (1 + np.exp(-2 * np.arcsinh(scores)))
    figures = tallied(DecisionRule("binary"), ("a", "b"), scores, labels, calibration)
    predicted = scores[:, 0] >= 0
    assert figures["confusion"] == reference.confusion_matrix(labels, predicted).tolist()
    assert figures["accuracy"] == approx(reference.accuracy_score(labels, predicted))
    assert figures["baseline_accuracy"] == approx(1 - labels.mean())
    assert figures["auc"] == approx(reference.roc_auc_score(labels, scores))
    assert figures["mean_loss"] == approx(reference.hinge_loss(labels, scores[:, 0]))
    assert figures["log_loss"] == approx(reference.log_loss(labels, chance))
    assert figures["brier"] == approx(reference.brier_score_loss(labels, chance[:, 0]))


def test_three_classes():
    scores, labels = three_classes()
    figures = tallied(DecisionRule("weston-watkins", 3), ("a", "b", "c"), scores, labels)
    predicted = scores.argmax(axis=1)
    expected = reference.precision_recall_fscore_support(labels, predicted, average=None)
    for name, values in zip(("precision", "recall", "f1", "rows"), expected, strict=True):
        assert [entry[name] for entry in figures["per_class"]] == approx(values)
    assert figures["balanced_accuracy"] == approx(
        reference.balanced_accuracy_score(labels, predicted)
    )
    leads = [scores[:, j] - np.delete(scores, j, axis=1).max(axis=1) for j in range(3)]
    areas = [reference.roc_auc_score(labels == j, leads[j]) for j in range(3)]
    assert figures["auc"] == approx(np.mean(areas))


def test_a_multiclass_auc_too_large_for_memory_is_null(monkeypatch):
    monkeypatch.setattr(evaluation, "AUC_CELLS", 500)
    assert tallied(DecisionRule("ovr", 3), ("a", "b", "c"), *three_classes())["auc"] is None


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_regression(offset):
    rng = np.random.default_rng(2)
    targets = np.sort(rng.normal(size=300)) + offset
    predicted = targets + rng.normal(size=300) / 2
    figures = tallied(DecisionRule("regress", 0), (), predicted[:, None], targets)
    assert figures["rmse"] == approx(reference.root_mean_squared_error(targets, predicted))
    assert figures["mae"] == approx(reference.mean_absolute_error(targets, predicted))
    assert figures["r2"] == approx(reference.r2_score(targets, predicted))


def test_a_constant_target_has_no_r2():
    assert (
        tallied(DecisionRule("regress", 0), (), np.zeros((70, 1)), np.full(70, 0.1))["r2"] is None
    )


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("accuracy", reference.accuracy_score),
        ("balanced_accuracy", reference.balanced_accuracy_score),
        ("f1", reference.f1_score),
        ("auc", reference.roc_auc_score),
        ("average_precision", reference.average_precision_score),
        ("rmse", reference.root_mean_squared_error),
        ("mae", reference.mean_absolute_error),
        ("r2", reference.r2_score),
    ],
)
def test_weighted_measures(name, function):
    scores, labels = two_classes()
    weights = np.random.default_rng(3).integers(4, size=300).astype(float)
    rule = DecisionRule("regress", 0) if name in ("rmse", "mae", "r2") else DecisionRule("binary")
    given = scores[:, 0] if name in ("auc", "average_precision") else rule.predict(scores)
    expected = function(labels, given, sample_weight=weights)
    assert measure(name, rule, scores, labels, weights) == approx(expected)


def test_a_test_file_of_one_class_takes_its_signs_from_the_model(svm):
    svm("train", svm.file("x,label\n0,-1\n2,1\n"))
    figures = svm.json("evaluate", MODEL, svm.file("x,label\n3,+1\n1.5,+1\n0,+1\n"))
    assert (figures["mean_loss"], figures["auc"]) == (approx(2.5 / 3, abs=1e-6), None)
    assert figures["per_class"][0]["recall"] is None


def test_the_order_of_classes_does_not_follow_positive(svm):
    data = svm.sample("breast_cancer")
    svm("train", data, "-C", 0.01)
    usual = svm.json("evaluate", MODEL, data)
    svm("train", data, "-C", 0.01, "--positive", usual["classes"][0])
    flipped = svm.json("evaluate", MODEL, data)
    for key in ("classes", "confusion", "per_class"):
        assert flipped[key] == usual[key]
    assert flipped["auc"] == approx(usual["auc"])


def test_many_classes_show_their_commonest_mistakes(svm):
    svm(
        "train",
        svm.file("x,label\n" + "".join(f"{i},c{i // 2}\n" for i in range(40))),
        "--multiclass",
        "ovo",
    )
    other = svm.file("x,label\n0,c19\n0,c19\n39,c19\n")
    screen = svm("evaluate", MODEL, other, terminal=True).stdout
    assert screen.splitlines()[-1].split() == ["c19", "c0", "2"]


def test_one_class_counts_outliers_and_reads_labels_when_asked(svm):
    svm(
        "train",
        svm.file("a,b\n0,0\n0,1\n1,0\n1,1\n"),
        "--task",
        "one-class",
        "--kernel",
        "rbf",
        "--gamma",
        0.1,
    )
    data = svm.file("a,b,truth\n0.5,0.5,inlier\n9,9,outlier\n8,8,inlier\n")
    assert svm.json("evaluate", MODEL, data)["outliers"] == 2
    assert svm.json("evaluate", MODEL, data, "--target", "truth")["correct"] == 2


def test_one_class_is_judged_on_ordinary_labels(svm):
    svm("train", svm.file("a,b\n0,0\n0,1\n1,0\n1,1\n"), "--task", "one-class", "--gamma", 0.1)
    data = svm.file("a,b,label\n0.5,0.5,ok\n9,9,fraud\n8,8,error\n5,5,ok\n7,7,\n")
    figures = svm.json("evaluate", MODEL, data, "--normal", "ok")
    assert (figures["confusion"], figures["auc"]) == ([[1, 1], [0, 2]], 1)
    assert figures["positive"] == "outlier"
    assert "No row has" in svm("evaluate", MODEL, data, "--normal", "okay", code=1).stderr


def test_average_precision_of_each_class():
    scores, labels = two_classes()
    figures = tallied(DecisionRule("binary"), ("a", "b"), scores, labels)
    expected = [
        reference.average_precision_score(1 - labels, -scores),
        reference.average_precision_score(labels, scores),
    ]
    assert [entry["average_precision"] for entry in figures["per_class"]] == approx(expected)
    assert figures["average_precision"] == approx(expected[1])
