"""Every way of predicting gives one answer, on tables with outliers, sentinels and duplicates."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import svmcli
from svmcli.kernels import rounding
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Features
from svmcli.kernels.scores import KernelScores
from svmcli.kernels.sums import KernelSums
from svmcli.runtime import Control
from svmcli.solvers.kernel.cache import KernelMatrix

SENTINELS = [0, 40, 999, 99999, -1e9]
NEVER_SEEN = [1e5, -1e19, 1e39, 1e99]


def untidy(seed, rows=240):
    """Rows, their classes, and rows to predict. The seed also picks the shape."""
    random = np.random.default_rng(seed)
    columns, classes = (3, 70)[seed % 2], (2, 2, 4)[seed % 3]
    y = random.integers(classes, size=rows)
    X = random.normal(size=(classes, columns))[y] / np.sqrt(columns)
    X = (X + random.normal(size=X.shape)).round(3)
    X[random.choice(rows, 12), random.choice(3, 12)] = SENTINELS[seed % 5]
    X[random.choice(rows, 3)] *= 8
    X[:20] = X[20:40]
    new = X + random.normal(size=X.shape).round(3) / 4
    new[random.choice(rows, 8), random.choice(columns, 8)] = 2 * NEVER_SEEN
    return X, y, np.vstack([X, new])


def by_differences(name, gamma, left, right):
    with np.errstate(over="ignore"):
        differences = np.abs(left[:, None] - right) ** (2 if name == "rbf" else 1)
    return np.exp(-gamma * differences.sum(axis=2))


def near_boundaries(predict, rows):
    """Pairs of rows with different predictions, a millionth of their first distance apart."""
    left, right = rows[:-1].copy(), rows[1:].copy()
    ours = predict(left)
    for _ in range(20):
        middle = (left + right) / 2
        same = predict(middle) == ours
        left[same], right[~same] = middle[same], middle[~same]
    return np.vstack([left, right])[np.tile(predict(right) != ours, 2)]


@pytest.fixture(params=["numpy", "compiled"])
def route(request, monkeypatch):
    monkeypatch.setattr(KernelScores, "_is_small", lambda *_: request.param == "numpy")


@pytest.mark.parametrize("name", ["rbf", "laplace"])
@pytest.mark.parametrize("seed", range(5))
def test_commands_and_functions_agree_with_plain_algebra(svm, seed, name, route):
    X, y, new = untidy(seed)
    names, gamma = [f"x{k}" for k in range(X.shape[1])], 1 / X.shape[1]
    training = pd.DataFrame(X, columns=names).assign(label=[f"c{k}" for k in y])
    model = svmcli.train(training, kernel=name, gamma=gamma, C=3, scale="none").model
    svmcli.save(model, "model.svm")
    machine, entries = model.machine, model.machine.coefficients
    coefficients = np.zeros((machine.support.count, len(machine.bias)))
    coefficients[entries.vector, entries.function] = entries.value

    def scores(rows):
        values = by_differences(name, gamma, rows, X[machine.support.rows - 1])
        return values @ coefficients + machine.bias

    ordinary = new[np.abs(new).max(axis=1) < 10][:30]
    rows = np.vstack([new, near_boundaries(lambda r: machine.rule.predict(scores(r)), ordinary)])
    expected = np.array(model.classes)[machine.rule.predict(scores(rows))].tolist()
    np.testing.assert_allclose(machine.scores(Features.of(rows)), scores(rows), atol=1e-5)
    pd.DataFrame(rows, columns=names).to_csv("new.csv", index=False)
    for options in ([], ["--scores"]):
        answers = svm.csv("predict", "model.svm", "new.csv", *options)
        assert [answer["prediction"] for answer in answers] == expected
    for source in (rows, np.asfortranarray(rows), pd.DataFrame(rows, columns=names)[names[::-1]]):
        assert list(model.predict(source)) == expected


@pytest.mark.parametrize("seed", range(6))
def test_estimators_agree_on_every_layout(seed, route):
    X, y, new = untidy(seed)
    model = svmcli.SVC(gamma=1 / X.shape[1], C=3, break_ties=True).fit(X, y)
    rows = np.vstack([new, near_boundaries(model.predict, X[40:70])])
    scores = model.decision_function(rows)
    expected = scores.argmax(axis=1) if scores.ndim > 1 else (scores >= 0).astype(int)
    read_only, strided = rows.copy(), rows.repeat(2, axis=1)[:, ::2]
    read_only.flags.writeable = False
    for layout in (np.asfortranarray(rows), strided, read_only, rows.astype(">f8"), rows.tolist()):
        assert (model.predict(layout) == expected).all()
    assert (model.predict(rows[::-1])[::-1] == expected).all()
    assert [model.predict(row[None])[0] for row in rows[-10:]] == expected[-10:].tolist()


@pytest.mark.parametrize("name", ["rbf", "laplace"])
@pytest.mark.parametrize("layout", ["dense", "sparse", "categories"])
@pytest.mark.parametrize("seed", range(10))
def test_float32_stays_within_its_bound(seed, layout, name):
    _, y, rows = untidy(seed, 60)
    random, gamma = np.random.default_rng(seed), (0.01, 1, 5)[seed % 3] / rows.shape[1]
    features = Features.of(rows)
    if layout == "sparse":
        rows = np.hstack([rows, np.zeros((len(rows), 700))])
        features = Features.of(sparse.csr_array(rows))
    elif layout == "categories":
        codes = (random.integers(3, size=(len(rows), 20)) + 3 * np.arange(20)).astype(np.int32)
        features = Features(rows, codes, 60)
        rows = features.to_dense()
    kernel, vectors = Kernel(name, gamma), features.take(slice(len(y)))
    true = by_differences(name, gamma, rows, rows[: len(y)])
    np.testing.assert_allclose(kernel.matrix(features, vectors), true, atol=1e-6)
    for dtype in (np.float32, np.float64):
        evaluator = KernelSums(kernel, vectors, dtype)
        packed = evaluator.pack(vectors)
        values = evaluator.matrix(evaluator.pack(features), evaluator.columns(packed))[:, : len(y)]
        assert (np.abs(values - true) <= rounding.bound(evaluator, packed).fixed + 1e-15).all()
    for functions, size in product((1, 3), (1, 30)):  # larger errors are bounded row by row
        coefficients = size * random.normal(size=(len(y), functions))
        block = np.arange(len(y)), np.arange(functions), coefficients
        scores = KernelScores(kernel, vectors, [block], np.zeros(functions))
        rough, errors = scores.rough(features, Control())
        assert (np.abs(rough - scores.exact(features, Control())) <= errors).all()


@pytest.mark.parametrize("gamma", [0.01, 1, 30, 1000])
@pytest.mark.parametrize("shape", ["normal", "all alike", "clusters", "outliers", "sparse"])
def test_the_solver_bounds_the_error_of_every_wide_sum(shape, gamma):
    random = np.random.default_rng(0)
    rows = random.normal(size=(150, 300))
    if shape == "all alike":  # every rounding of a product goes the same way
        rows = np.repeat(rows[:, :1], 300, axis=1)
    elif shape == "clusters":  # long rows with large kernel values
        rows = rows[random.integers(3, size=150)] + 0.01 * rows
    elif shape == "outliers":
        rows *= 10 ** random.uniform(-2, 2, size=(150, 1))
    elif shape == "sparse":
        rows *= 5 * (random.random(rows.shape) < 0.05)
    features = Features.of(sparse.csr_array(rows) if shape == "sparse" else rows)
    matrix = KernelMatrix(Kernel("rbf", gamma / 300), features, np.ones(150), np.float32, Control())
    true = by_differences("rbf", gamma / 300, rows, rows)
    everyone = np.arange(150)
    for source in everyone[::10]:  # one at a time, so that no error cancels another
        matrix.track_errors()
        sums = matrix.sums(everyone, np.array([source]), np.array([[-3.0]]))
        assert (np.abs(sums[:, 0] + 3 * true[:, source]) <= matrix.errors).all()


@pytest.mark.parametrize("far", [1, 30, 1e4, 1e30])
def test_wide_rows_have_closer_bounds_of_their_own(far):
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 500))
    rows[300:] *= far
    block = np.arange(200), np.arange(2), 5 * random.normal(size=(200, 2))
    scores = KernelScores(Kernel("rbf", 1 / 500), Features.of(rows[:200]), [block], np.ones(2))
    rough, errors = scores.rough(Features.of(rows), Control())
    true = by_differences("rbf", 1 / 500, rows, rows[:200]) @ block[2] + 1
    assert (np.abs(rough - true) <= errors).all()
    assert errors.shape == (400, 2) and (errors[:300] < scores._single.errors / 3).all()
