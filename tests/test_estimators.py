"""The estimators against scikit-learn's own checks, and against its LIBSVM estimators."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import svm as theirs
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmcli import SVC, SVR, NotSeparableError, OneClassSVM

KERNELS = [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "poly", "degree": 2, "coef0": 1.0}]


def classes(count, rows=90):
    X, y = make_classification(
        rows, 5, n_informative=5, n_redundant=0, n_classes=count, random_state=count
    )
    return X, np.array(["d", "a", "c", "b"])[y]


def assert_same_fit(ours, reference, X):
    close = {"atol": 2e-3, "rtol": 0}
    np.testing.assert_array_equal(ours.support_, reference.support_)
    np.testing.assert_array_equal(ours.n_support_, reference.n_support_)
    np.testing.assert_array_equal(ours.support_vectors_, reference.support_vectors_)
    np.testing.assert_allclose(ours.dual_coef_, reference.dual_coef_, **close)
    np.testing.assert_allclose(ours.intercept_, reference.intercept_, **close)
    if ours.kernel == "linear":
        np.testing.assert_allclose(ours.coef_, reference.coef_, **close)
    else:
        assert not hasattr(ours, "coef_")
    method = "predict" if isinstance(ours, SVR) else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(reference, method)(X), **close)
    assert ours.gap_ < 1e-6


@parametrize_with_checks([SVC(), SVC(kernel="linear"), SVR(), OneClassSVM()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("count, shape", [(2, "ovr"), (3, "ovr"), (4, "ovo")])
def test_svc_has_the_layout_and_signs_of_scikit_learn(kernel, count, shape):
    X, y = classes(count)
    options = {"C": 0.7, "decision_function_shape": shape, **kernel}
    reference = theirs.SVC(tol=1e-9, break_ties=shape == "ovr", **options).fit(X, y)
    ours = SVC(**options).fit(X, y)
    assert_same_fit(ours, reference, X + 0.1)
    if shape == "ovr":
        np.testing.assert_array_equal(ours.predict(X), reference.predict(X))


@pytest.mark.parametrize("kernel", KERNELS)
def test_svr_and_one_class_match_scikit_learn(kernel):
    X, y = make_regression(80, 3, noise=20, random_state=0)
    options = {"C": 2, "epsilon": 0.2, **kernel}
    reference = theirs.SVR(tol=1e-9, **options).fit(X, y / 50)
    assert_same_fit(SVR(**options).fit(X, y / 50), reference, X + 0.1)
    reference = theirs.OneClassSVM(nu=0.21, tol=1e-9, **kernel).fit(X + 2)
    ours = OneClassSVM(nu=0.21, **kernel).fit(X + 2)
    assert_same_fit(ours, reference, X + 2.1)
    np.testing.assert_allclose(ours.score_samples(X), reference.score_samples(X), atol=2e-3)


@pytest.mark.parametrize("class_weight", [{"a": 3, "d": 0.5}, "balanced"])
def test_class_weights_match_scikit_learn(class_weight):
    X, y = classes(3)
    y[:20] = "a"
    reference = theirs.SVC(class_weight=class_weight, tol=1e-9).fit(X, y)
    assert_same_fit(SVC(class_weight=class_weight).fit(X, y), reference, X + 0.1)


def test_rows_of_weight_zero_keep_their_place_in_support():
    X, y = classes(2)
    weights = np.arange(len(y)) % 3
    kept = np.flatnonzero(weights)
    reference = theirs.SVC(gamma=0.1, tol=1e-9).fit(X[kept], y[kept], weights[kept])
    for ours, rows in (SVC(gamma=0.1), X), (SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.1)):
        ours.fit(rows, y, weights)
        np.testing.assert_array_equal(ours.support_, kept[reference.support_])
        scores = ours.decision_function(rows)
        np.testing.assert_allclose(scores, reference.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_dense_and_sparse_rows_are_interchangeable(kernel):
    X, y = classes(3)
    X[np.abs(X) < 1] = 0
    expected = SVC(kernel=kernel).fit(X, y).decision_function(X + X)
    for fitted, scored in (csr_array(X), X + X), (X, csr_array(X + X)):
        scores = SVC(kernel=kernel).fit(fitted, y).decision_function(scored)
        np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_callable_and_precomputed_kernels_cross_validate_like_the_formula():
    X, y = classes(3)
    expected = cross_val_score(theirs.SVC(gamma=0.2, break_ties=True), X, y, cv=3)
    function = SVC(kernel=lambda left, right: rbf_kernel(left, right, gamma=0.2))
    np.testing.assert_array_equal(cross_val_score(function, X, y, cv=3), expected)
    matrix = rbf_kernel(X, gamma=0.2)
    scores = cross_val_score(SVC(kernel="precomputed"), matrix, y, cv=3)
    np.testing.assert_array_equal(scores, expected)


def test_grid_search_over_a_pipeline_agrees_with_scikit_learn():
    X, y = classes(2)
    grid = {"svc__C": [0.1, 10], "svc__gamma": [0.01, 0.3]}
    ours, reference = (
        GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=3).fit(X, y)
        for estimator in (SVC(), theirs.SVC(tol=1e-9))
    )
    assert ours.best_params_ == reference.best_params_
    assert ours.best_score_ == reference.best_score_


@pytest.mark.parametrize("scheme", ["weston-watkins", "ovr"])
def test_other_schemes_have_one_function_for_each_class(scheme):
    X, y = classes(4)
    ours = SVC(kernel="linear", multiclass=scheme).fit(X, y)
    np.testing.assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), X @ ours.coef_.T + ours.intercept_)


def test_infinite_cost_is_the_hard_margin():
    hard = SVC(kernel="linear", C=np.inf)
    hard.fit([[1000], [1002]], [0, 1])
    assert (hard.coef_[0, 0], hard.intercept_[0]) == pytest.approx((1, -1001))
    with pytest.raises(NotSeparableError):
        hard.fit([[0], [1], [2]], [0, 1, 0])


def test_a_time_limit_warns_and_leaves_a_usable_model():
    X, y = classes(2)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        ours = SVC(kernel="linear", time_limit=0).fit(X, y)
    assert set(ours.predict(X)) <= set(y)


@pytest.mark.parametrize(
    "bad", [{"C": -1}, {"kernel": "os:getcwd"}, {"gamma": "big"}, {"threads": 0}]
)
def test_bad_parameters_are_value_errors(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SVC(**bad).fit(*classes(2))
