"""An interval of 95% should hold the true value about that often."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

from svmcli.model.decision_rule import DecisionRule
from svmcli.reports.evaluation import Tally
from svmcli.reports.intervals import of_count


def rare_class(rng, rows):
    labels = (rng.random(rows) < 0.1).astype(np.intp)
    return (
        DecisionRule("binary"),
        ("a", "b"),
        (rng.normal(size=rows) + 2.4 * labels - 1.5)[:, None],
        labels,
    )


def four_classes(rng, rows):
    labels = rng.integers(4, size=rows)
    return (
        DecisionRule("ovr", 4),
        tuple("abcd"),
        2 * np.eye(4)[labels] + rng.normal(size=(rows, 4)),
        labels,
    )


def regression(rng, rows):
    scores = rng.normal(size=(rows, 1)) + 1.7e9
    return DecisionRule("regress", 0), (), scores, scores[:, 0] + rng.normal(size=rows) / 2


def figures_of(rule, classes, scores, labels):
    tally = Tally(rule, classes)
    for half in np.array_split(np.arange(len(labels)), 2):
        tally.add(scores[half], labels[half])
    return tally.figures()


@pytest.mark.parametrize("draw", [rare_class, four_classes, regression])
def test_coverage(draw):
    rng = np.random.default_rng(0)
    truth = figures_of(*draw(rng, 200_000))
    samples = [figures_of(*draw(rng, 300))["intervals"] for _ in range(400)]
    assert len(truth["intervals"]) >= 4
    for name in truth["intervals"]:
        lows, highs = np.array([sample[name] for sample in samples]).T
        assert np.mean((lows <= truth[name]) & (truth[name] <= highs)) > 0.91, name
        spread = 2 * 1.96 * np.std((lows + highs) / 2)
        assert np.mean(highs - lows) < 1.8 * spread, name


@pytest.mark.parametrize("hits", [0, 7, 30])
def test_a_share_has_wilsons_interval(hits):
    expected = binomtest(hits, 30).proportion_ci(method="wilson")
    assert of_count(hits, 30) == approx((hits / 30, *expected), abs=1e-6)


def test_a_perfect_ranking_of_few_rows_is_not_certain():
    labels = np.arange(100) < 5
    figures = figures_of(
        DecisionRule("binary"), ("a", "b"), labels[:, None] - 0.5, labels.astype(int)
    )
    assert figures["auc"] == 1
    assert figures["intervals"]["auc"][0] < 0.9


def test_the_screen_has_only_the_digits_that_the_rows_bear(svm):
    svm("train", svm.sample("breast_cancer"), "--cv", 3)
    screen = svm(
        "evaluate", "model.joblib", svm.sample("breast_cancer", "test"), terminal=True
    ).stdout
    (accuracy,) = (line.split()[1:] for line in screen.splitlines() if line.startswith("Accuracy"))
    assert re.fullmatch(r"9\d% 9\d% to \d+%", " ".join(accuracy))
    assert len(screen.splitlines()) <= 24


def test_cross_validation_shows_each_class(svm):
    screen = svm("train", svm.sample("iris"), "--cv", 3, terminal=True).stdout
    assert screen.splitlines()[-3].split() == ["setosa", "40", "100%", "100%", "100%"]
