"""Probabilities are calibrated and rise with scores, whatever they were fitted to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from svmcli.model.decision_rule import DecisionRule
from svmcli.model.probability import LEAST_SLOPE, Calibration, fit_parameters

BINARY = DecisionRule("binary")
PER_CLASS = [DecisionRule(name, 4) for name in ("weston-watkins", "crammer-singer", "ovr")]
RULES = [BINARY, DecisionRule("ovo", 3), DecisionRule("ovo", 6), *PER_CLASS]
seeds = st.integers(0, 2**32 - 1)


def probabilities(rule, scores, parameters, **more):
    return Calibration(parameters, **more).probabilities(rule, scores)


def any_calibration(rule, rng):
    return np.append(
        LEAST_SLOPE + rng.exponential(3, rule.n_classes), rng.normal(0, 3, rule.n_classes)
    )


@given(st.sampled_from(RULES), seeds, st.sampled_from([1e-12, 1, 1e3, 1e100]))
def test_under_the_cap_the_best_score_is_strictly_the_most_probable_class(rule, seed, size):
    rng = np.random.default_rng(seed)
    scores = size * rng.normal(size=(60, rule.n_functions)).round(1)  # rounding makes ties
    scores[0] = 0
    shares = probabilities(rule, scores, any_calibration(rule, rng), capped=True)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (shares.argmax(axis=1) == rule.predict(scores)).all()
    assert ((shares == shares.max(axis=1, keepdims=True)).sum(axis=1) == 1).all()


@given(seeds, st.sampled_from([-1, 0, 1]), st.integers(1, 17))
def test_on_18_rows_the_probability_rises_even_if_the_scores_mislead(seed, relation, positives):
    labels = (np.arange(18) < positives).astype(int)
    scores = np.random.default_rng(seed).normal(size=(18, 1)) + 2 * relation * labels[:, None]
    calibration = fit_parameters(BINARY, scores, labels, None)
    assert calibration.shape == (4,)
    rising = np.linspace(-2, 2, 81)[:, None]
    assert (np.diff(probabilities(BINARY, rising, calibration)[:, 1]) > 0).all()


@given(st.sampled_from(PER_CLASS), seeds)
def test_a_class_gains_probability_as_its_own_score_rises(rule, seed):
    rng = np.random.default_rng(seed)
    scores = np.tile(rng.normal(size=4), (200, 1))
    scores[:, 2] = np.linspace(-3, 3, 200)
    assert (np.diff(probabilities(rule, scores, any_calibration(rule, rng))[:, 2]) > -1e-15).all()


def test_the_fit_equals_an_independent_logistic_regression():
    rng = np.random.default_rng(0)
    labels = (rng.random(200) < 0.3).astype(int)
    scores = rng.normal(size=(200, 1)) + 2 * labels[:, None] - 1
    counts = np.bincount(labels)
    targets = np.where(labels, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))

    def sides(scores):
        return np.arcsinh(np.hstack([np.maximum(scores, 0), np.minimum(scores, 0)]))

    peer = LogisticRegression(alpha=0, tol=1e-10).fit(
        np.tile(sides(scores), (2, 1)), np.repeat([1, 0], 200), np.append(targets, 1 - targets)
    )
    far = np.array([[-3.0], [-1.0], [1.0], [3.0]])
    ours = probabilities(BINARY, far, fit_parameters(BINARY, scores, labels, None))
    assert ours == pytest.approx(peer.predict_proba(sides(far)), abs=1e-4)


def test_rows_given_a_probability_have_the_class_that_often():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 4))
    labels = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    calibration = fit_parameters(PER_CLASS[0], scores, labels, None)
    shares = probabilities(PER_CLASS[0], scores, calibration)[:, 0]
    for low in np.arange(0, 1, 0.2):
        rows = (shares >= low) & (shares < low + 0.2)
        assert (labels[rows] == 0).mean() == pytest.approx(shares[rows].mean(), abs=0.04)


def test_a_weight_counts_as_that_many_copies():
    rng = np.random.default_rng(0)
    labels, weights = np.arange(40) % 2, rng.integers(0, 4, 40)
    scores = rng.normal(size=(40, 1)) + labels[:, None]
    copies = fit_parameters(BINARY, scores.repeat(weights, 0), labels.repeat(weights), None)
    assert fit_parameters(BINARY, scores, labels, weights * 1.0) == pytest.approx(copies, abs=1e-5)


@pytest.mark.parametrize("rule", RULES)
def test_constant_scores_and_an_absent_class_give_a_finite_calibration(rule):
    labels = np.arange(12) % max(2, rule.n_classes - 1)
    calibration = fit_parameters(rule, -np.ones((12, rule.n_functions)), labels, None)
    assert np.isfinite(calibration).all()
    assert (calibration[: rule.n_classes] > 0).all()
