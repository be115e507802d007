"""The estimators against scikit-learn's own checks, and against its LIBSVM estimators."""

import pickle

import joblib
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import svm as theirs
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmcli import NotSeparableError, estimators
from svmcli.estimators import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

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
    method = "predict" if isinstance(ours, SVR | NuSVR) else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(reference, method)(X), **close)
    assert ours.gap_ < 1e-6


@parametrize_with_checks(
    [SVC(), SVC(kernel="linear"), SVR(), OneClassSVM(), LinearSVC(), LinearSVR()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("count, shape", [(2, "ovr"), (3, "ovr"), (4, "ovo")])
def test_svc_has_the_layout_and_signs_of_scikit_learn(kernel, count, shape):
    X, y = classes(count)
    options = {"C": 0.7, "decision_function_shape": shape, **kernel}
    reference = theirs.SVC(tol=1e-9, **options).fit(X, y)
    ours = SVC(**options).fit(X, y)
    assert_same_fit(ours, reference, X + 0.1)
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
    expected = cross_val_score(theirs.SVC(gamma=0.2), X, y, cv=3)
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


@pytest.mark.parametrize("name", estimators.__all__)
def test_every_parameter_has_the_default_of_scikit_learn(name):
    expected = getattr(theirs, name)().get_params()
    if "probability" in expected:
        expected["probability"] = False  # theirs is a word that stands for it
    assert getattr(estimators, name)().get_params().items() >= expected.items()


def test_the_nu_forms_match_scikit_learn():
    X, y = classes(3)
    assert_same_fit(NuSVC().fit(X, y), theirs.NuSVC(tol=1e-9).fit(X, y), X + 0.1)
    X, y = make_regression(80, 3, noise=20, random_state=0)
    reference = theirs.NuSVR(nu=0.33, tol=1e-9).fit(X, y / 50)
    assert_same_fit(NuSVR(nu=0.33).fit(X, y / 50), reference, X + 0.1)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "hinge", "C": 0.1},
        {"class_weight": {"a": 4, "d": 0.5}, "intercept_scaling": 0.3},
        {"class_weight": "balanced", "fit_intercept": False},
    ],
)
def test_linear_svc_penalises_the_intercept_and_weights_classes_as_liblinear(count, options):
    X, y = classes(count)
    X, weights = X + 2, 1 + np.arange(len(y)) % 3
    reference = theirs.LinearSVC(tol=1e-9, max_iter=10**6, **options).fit(X, y, weights)
    ours = LinearSVC(**options).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, reference.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, reference.intercept_, atol=1e-4)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_linear_svr_penalises_the_intercept_as_liblinear(loss):
    X, y = make_regression(80, 3, noise=20, bias=300, random_state=0)
    reference = theirs.LinearSVR(C=0.2, loss=loss, tol=1e-9, max_iter=10**6).fit(X, y / 50)
    ours = LinearSVR(C=0.2, loss=loss).fit(X, y / 50)
    np.testing.assert_allclose(ours.coef_, reference.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, reference.intercept_, atol=1e-4)


def test_tied_votes_go_to_the_first_class_unless_ties_are_broken():
    rng = np.random.default_rng(1)
    X, y, new = rng.normal(size=(40, 2)), np.arange(40) % 5, rng.normal(size=(300, 2))
    answers = []
    for broken in False, True:
        reference = theirs.SVC(C=10, tol=1e-9, break_ties=broken).fit(X, y)
        answers.append(SVC(C=10, break_ties=broken).fit(X, y).predict(new))
        np.testing.assert_array_equal(answers[-1], reference.predict(new))
    assert (answers[0] != answers[1]).any()


def test_the_laplace_kernel_and_its_relevance():
    X = np.random.default_rng(0).normal(size=(120, 4))
    y = X[:, 2] > 0
    ours = SVC(kernel="laplace", gamma=0.3, learn_relevance=True).fit(X, y)
    assert ours.relevance_.argmax() == 2
    matrix = laplacian_kernel(X * ours.relevance_, gamma=0.3)
    expected = theirs.SVC(kernel="precomputed", tol=1e-9).fit(matrix, y).decision_function(matrix)
    np.testing.assert_allclose(ours.decision_function(X), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_pickle_holds_no_caches_and_loads_read_only(kernel, tmp_path):
    X, y = classes(3, 900)
    fitted = SVC(kernel=kernel).fit(X, y)
    size, expected = len(pickle.dumps(fitted)), fitted.decision_function(np.tile(X, (20, 1)))
    assert len(pickle.dumps(fitted)) == size
    joblib.dump(fitted, tmp_path / "fitted")
    loaded = joblib.load(tmp_path / "fitted", mmap_mode="r")
    np.testing.assert_array_equal(loaded.decision_function(np.tile(X, (20, 1))), expected)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


@pytest.mark.parametrize("name", estimators.__all__)
def test_untidy_input_gives_the_same_fit_and_is_left_untouched(name):
    X, y = classes(2, 40)
    X, y = np.round(X * 4) / 4, (y == "a").astype(int)
    # Each cell is given as two halves, and each row's columns run backwards.
    columns, halves = np.tile(np.arange(5)[::-1], 80), np.tile(X[:, ::-1] / 2, 2).ravel()
    untidy = csr_array((halves, columns, np.arange(0, 401, 10)), X.shape)
    frozen = np.asfortranarray(X, np.float32)
    frozen.flags.writeable = False
    before = pickle.dumps((untidy.data, untidy.indices, untidy.indptr))
    expected = getattr(estimators, name)().fit(X, y)
    for given in untidy, frozen:
        fitted = getattr(estimators, name)().fit(given, y)
        assert fitted.objective_ == pytest.approx(expected.objective_, rel=1e-6)
        np.testing.assert_allclose(fitted.predict(given), expected.predict(X), atol=1e-4)
    assert pickle.dumps((untidy.data, untidy.indices, untidy.indptr)) == before
