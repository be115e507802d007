"""Independent answers: each objective as docs/mathematics.md states it, solved by Clarabel."""

from dataclasses import replace
from itertools import combinations

import clarabel
import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from svmcli.kernels.features import Features
from svmcli.training.examples import Examples


def examples(X, y, weights=None):
    features = X if isinstance(X, Features) else Features.of(X)
    classes = tuple(map(str, range(y.max() + 1))) if y is not None and y.dtype.kind == "i" else ()
    return Examples(features, y, weights, np.arange(1, len(features) + 1), classes)


def blobs(rows, columns=3, classes=2, seed=0, apart=1.0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return apart * random.normal(size=(classes, columns))[y] + random.normal(
        size=(rows, columns)
    ), y


def lifted(X, settings):
    """Explicit features with the kernel's inner products."""
    if settings.kernel == "linear":
        return X
    parameters = {"gamma": settings.gamma, "degree": settings.degree, "coef0": settings.coef0}
    K = pairwise_kernels(X, metric=settings.kernel, filter_params=True, **parameters)
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def minimum(A, B, margins, costs, settings, linear_in_b=None):
    """Of penalty(w) + linear_in_b . b + sum(costs * loss(margins - A w - B b)); and w and b."""
    terms, p, free = A.shape[0], A.shape[1], B.shape[1]
    squared, l1, hard = (
        settings.loss == "squared-hinge",
        settings.penalty == "l1",
        settings.hard_margin,
    )
    slack, sizes = (0 if hard else terms), (p if l1 else 0)
    costs = costs[:slack]
    quadratic = [np.full(p, 1.0 - l1), np.zeros(free), 2 * costs * squared, np.zeros(sizes)]
    pull = np.zeros(free) if linear_in_b is None else linear_in_b
    linear = [np.zeros(p), pull, costs * (not squared), np.ones(sizes)]
    count = p + free + slack + sizes
    w, xi, size = (
        sparse.eye(n, count, k) for n, k in ((p, 0), (slack, p + free), (sizes, count - sizes))
    )
    rows = [sparse.hstack([A, B, sparse.eye(terms, slack), sparse.csr_array((terms, sizes))]), xi]
    rows += [size - w, size + w] if l1 else []
    matrix = -sparse.vstack(rows, format="csc")
    bounds = np.append(-margins, np.zeros(matrix.shape[0] - terms))
    options = clarabel.DefaultSettings()
    options.verbose, options.max_threads = False, 1
    options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-10
    P, cones = (
        sparse.diags(np.concatenate(quadratic), format="csc"),
        [clarabel.NonnegativeConeT(len(bounds))],
    )
    found = clarabel.DefaultSolver(
        P, np.concatenate(linear), matrix, bounds, cones, options
    ).solve()
    assert "Solved" in str(found.status)
    return found.obj_val, np.array(found.x[:p]), np.array(found.x[p : p + free])


def optimum(X, y, settings, weights=None):
    """The objective that a fit must report, for settings with a number for gamma."""
    X = sparse.csr_array(lifted(X, settings))
    weights = np.ones(X.shape[0]) if weights is None else weights
    if settings.task == "regress":
        return _regression(X, y, weights, settings)
    if settings.task == "one-class":
        pull = np.array([settings.nu * weights.sum()])
        return minimum(X, np.ones((len(weights), 1)), 0 * weights, weights, settings, pull)[0]
    k = y.max() + 1
    if k == 2:
        return _binary(X, y == 1, weights, settings)
    if settings.multiclass == "ovr":
        return sum(_binary(X, y == c, weights, settings) for c in range(k))
    if settings.multiclass == "ovo":
        pairs = [np.flatnonzero(np.isin(y, pair)) for pair in combinations(range(k), 2)]
        return sum(_binary(X[i], y[i] == y[i].max(), weights[i], settings) for i in pairs)
    rows, rivals = np.nonzero(y[:, None] != np.arange(k))
    leads = np.eye(k)[y[rows]] - np.eye(k)[rivals]
    A = sparse.hstack([X[rows] * leads[:, [c]] for c in range(k)])
    B, margins = leads[:, : (k - 1) * settings.bias], np.full(len(rows), settings.delta)
    return minimum(A, B, margins, (settings.C or 1) * weights[rows], settings)[0]


def optimum_of_pairs(X, y, settings, weights, costs):
    """The C-SVMs' summed objective, with a C for each pair of classes."""
    X, total = sparse.csr_array(lifted(X, settings)), 0
    for pair, C in zip(combinations(range(y.max() + 1), 2), costs, strict=True):
        i = np.flatnonzero(np.isin(y, pair))
        total += _binary(X[i], y[i] == pair[1], weights[i], replace(settings, nu=None, C=C))
    return total


def _binary(X, positive, weights, settings):
    signs, ones = np.where(positive, 1.0, -1.0)[:, None], np.ones(len(weights))
    if settings.nu is None:
        B = signs[:, : int(settings.bias)]
        return minimum(X * signs, B, ones, (settings.C or 1) * weights, settings)[0]
    reward = settings.nu * weights.sum()
    B, pull = np.column_stack([signs, -ones]), np.array([0, -reward])
    value, _, (_, rho) = minimum(X * signs, B, 0 * ones, weights, settings, pull)
    return (value + reward * rho) / rho**2  # as the C-SVM with C = 1 / rho


def _regression(X, y, weights, settings):
    A, signs = sparse.vstack([X, -X]), np.repeat([1.0, -1.0], len(y))[:, None]
    margins, costs = np.append(y, -y), settings.C * np.tile(weights, 2)
    if settings.nu is None:
        B = signs[:, : int(settings.bias)]
        return minimum(A, B, margins - settings.epsilon, costs, settings)[0]
    pull = np.array([0, settings.C * settings.nu * weights.sum()])
    return minimum(A, np.column_stack([signs, signs**2]), margins, costs, settings, pull)[0]
