"""The compact operators against plain dense algebra and scikit-learn's kernels."""

import numpy as np
import pytest
from pytest import approx
from reference import blobs, examples
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Features
from svmcli.kernels.fingerprints import fingerprints
from svmcli.kernels.sums import KernelSums
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.machines import fit_machine

# Numeric columns, levels of each categorical column, sparse columns and their density.
SHAPES = [
    (3, (), 0, 0),
    (2, (40, 30), 0, 0),
    (0, (2, 3), 0, 0),
    (70, (4,), 0, 0),
    (1, (3,), 400, 0.01),
    (0, (), 50, 0.5),
]


def table(shape, rows=150):
    """Features, some with an unseen category, and the same as one plain matrix."""
    numeric, sizes, width, density = shape
    random = np.random.default_rng(0)
    dense = random.normal(size=(rows, numeric))
    picks = [random.integers(-1, size, rows) for size in sizes]
    starts = np.cumsum([0, *sizes])
    codes = np.array(
        [np.where(p < 0, -1, p + s) for p, s in zip(picks, starts, strict=False)], np.int32
    )
    rest = random.normal(size=(rows, width)) * (random.random((rows, width)) < density)
    indicators = [pick[:, None] == np.arange(size) for pick, size in zip(picks, sizes, strict=True)]
    codes = codes.reshape(len(sizes), rows).T
    features = Features(dense, codes, sum(sizes), sparse.csr_array(rest) if width else None)
    return features, np.hstack([dense, *indicators, rest])


@pytest.mark.parametrize("scipy_from", [0, np.inf])
@pytest.mark.parametrize("shape", SHAPES)
def test_features_are_their_one_hot_matrix(shape, scipy_from, monkeypatch):
    monkeypatch.setattr("svmcli.kernels.features.SCIPY_COLUMNS", scipy_from)
    monkeypatch.setattr("svmcli.kernels.features.SCIPY_CELLS", scipy_from)
    features, X = table(shape)
    random = np.random.default_rng(1)
    W, A, D = (
        random.normal(size=(2, X.shape[1])),
        random.normal(size=(len(X), 2)),
        random.random(len(X)),
    )
    bordered = np.hstack([X, A])
    for ours, plain in [
        (features.dot(W), X @ W.T),
        (features.combine(A), A.T @ X),
        (features.gram(D, A), bordered.T @ (D[:, None] * bordered)),
        (features.inner(features), X @ X.T),
        (features.squared_norms(), (X * X).sum(axis=1)),
        (features.to_dense(), X),
        (features.to_sparse().toarray(), X),
    ]:
        np.testing.assert_allclose(ours, plain, atol=1e-10)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["linear", "rbf", "laplace", "poly", "sigmoid"])
@pytest.mark.parametrize("shape", SHAPES)
def test_kernels_match_scikit_learn(shape, name, weighted):
    features, X = table(shape)
    relevance = None
    if weighted and name != "linear":
        relevance = np.maximum(np.random.default_rng(2).uniform(-0.3, 1.5, X.shape[1]), 0)
        X = X * relevance
    kernel = Kernel(name, gamma=0.05, degree=3, coef0=0.7, relevance=relevance)
    metric = "laplacian" if name == "laplace" else name
    K = pairwise_kernels(X, metric=metric, filter_params=True, gamma=0.05, degree=3, coef0=0.7)
    np.testing.assert_allclose(kernel.matrix(features, features), K, atol=1e-10)
    np.testing.assert_allclose(kernel.matrix(features.take(slice(9)), features), K[:9], atol=1e-10)
    np.testing.assert_allclose(kernel.diagonal(features), K.diagonal(), atol=1e-10)
    for functions in (1, 3):
        coefficients = np.random.default_rng(1).normal(size=(len(X), functions))
        for dtype, error in ((np.float32, 1e-5), (np.float64, 1e-13)):
            evaluator = KernelSums(kernel, features, dtype)
            everyone = np.arange(len(X))
            sums = evaluator.sums(features, everyone, everyone, coefficients, Control())
            np.testing.assert_allclose(sums, K @ coefficients, atol=error * 10 * K.max())


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize(
    "scheme", ["binary", "weston-watkins", "crammer-singer", "ovo", "ovr", "regress", "one-class"]
)
def test_gradients_are_the_slopes_of_the_losses(scheme, squared):
    rule = DecisionRule(
        scheme, 2 if scheme in ("binary", "one-class") else 4, epsilon=0.3, squared=squared
    )
    random = np.random.default_rng(0)
    scores, direction = random.normal(size=(2, 50, rule.n_functions))
    labels = (
        random.normal(size=50) if scheme == "regress" else random.integers(0, rule.n_classes, 50)
    )
    up, down = (rule.losses(scores + step * direction, labels) for step in (1e-7, -1e-7))
    assert (rule.gradient(scores, labels) * direction).sum(axis=1) == approx(
        (up - down) / 2e-7, abs=1e-5
    )


@pytest.mark.parametrize(("classes", "scheme"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
def test_float32_never_changes_a_prediction(classes, scheme):
    X, y = blobs(1500, classes=classes)
    machine = fit_machine(examples(X, y), Settings(kernel="rbf", multiclass=scheme), Control())

    def predict(rows, score):
        return machine.rule.predict(score(Features.of(rows)))

    # Bisect between rows of different predictions, to land within 1e-9 of a boundary.
    left, right = X[:-1].copy(), X[1:].copy()
    for _ in range(32):
        middle = (left + right) / 2
        same = predict(middle, machine.scores) == predict(left, machine.scores)
        left[same], right[~same] = middle[same], middle[~same]
    rows = np.vstack([left, right, X])
    assert (predict(rows, machine.decisive_scores) == predict(rows, machine.scores)).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_fingerprints_tell_rows_apart_just_as_their_cells_do(shape):
    features, X = table(shape)
    features.dense[:, :1] += 1e30  # a huge cell must not hide the others
    X[:, : features.dense.shape[1]] = features.dense
    rows = np.random.default_rng(0).integers(len(X), size=200)
    hashes = fingerprints(features.take(rows))
    assert np.array_equal(hashes[:, None] == hashes, (X[rows, None] == X[rows]).all(axis=2))
