"""The kernel solver's other routes: Newton's method, batches of pairs, and fits cut short."""

from itertools import count

import numpy as np
import pytest
from pytest import approx
from reference import blobs, examples, optimum
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Features
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.kernel import batch, driver
from svmcli.solvers.problem import Terms
from svmcli.training.backends import pairs
from svmcli.training.machines import fit_machine, fit_path

FORMS = {
    "binary": {},
    "no bias": {"bias": False},
    "squared": {"loss": "squared-hinge"},
    "weston-watkins": {"multiclass": "weston-watkins"},
    "weston-watkins, no bias": {"multiclass": "weston-watkins", "bias": False},
    "regression": {"task": "regress", "epsilon": 0.1},
    "nu regression": {"task": "regress", "nu": 0.4},
}


def problem(form, rows, C):
    settings = Settings(kernel="rbf", gamma=0.5, C=C, **FORMS[form])
    X, y = blobs(rows, 2, classes=3 if "weston" in form else 2, apart=0.5)
    if settings.task == "regress":
        y = y + np.sin(X[:, 0])
    return X, y, np.random.default_rng(0).uniform(0.5, 2, rows), settings


def assert_optimal(X, y, weights, settings, tolerance):
    data = examples(X, y, weights)
    machine = fit_machine(data, settings, Control(), small_rows=0)
    assert machine.certificate.gap <= tolerance
    best = optimum(X, y, settings, weights)
    cost = machine.cost(machine.scores(data.features), y, weights)
    assert machine.certificate.objective == approx(best, rel=tolerance)
    assert machine.penalty + machine.offset + cost == approx(best, rel=tolerance)


@pytest.fixture
def impatient(monkeypatch):
    """Newton's method takes over after the first block."""
    monkeypatch.setattr(driver.KernelSolver, "_newton_work", lambda *_: 0)
    monkeypatch.setattr("svmcli.solvers.kernel.block_smo.SPARE_STEPS", 20)
    monkeypatch.setattr("svmcli.solvers.kernel.block_smo.STEPS", 0)


@pytest.mark.parametrize("form", FORMS)
def test_newton_reaches_the_optimum(form, impatient):
    assert_optimal(*problem(form, 60, C=30.0), 1e-7)


@pytest.mark.parametrize("form", ["binary", "no bias", "weston-watkins", "nu regression"])
def test_noisy_rows_are_certified_at_a_huge_cost(form):
    X, y, weights, settings = problem(form, 200, C=1e6)
    certificate = fit_machine(
        examples(X, y, weights), settings, Control(), small_rows=0
    ).certificate
    assert certificate.converged


@pytest.mark.parametrize("checks", [3, 10, 25, 40])
def test_a_deadline_leaves_feasible_alphas_and_no_false_support(checks, impatient, monkeypatch):
    asked = count()
    monkeypatch.setattr(Control, "expired", property(lambda _: next(asked) >= checks))
    X, y = blobs(300, apart=2)
    signs, ones = 2.0 * y - 1, np.ones(len(y))
    terms = Terms(np.arange(300), signs, 0 * y, None, ones, 100 * ones, 0 * ones, np.zeros(1))
    solver = driver.KernelSolver(Kernel("rbf", 0.3), Features.of(X), Control())
    alpha = solver.solve(terms, 1e-4).alpha
    assert signs @ alpha == approx(0, abs=1e-8)
    assert alpha[alpha > 0].min() > 1e-9
    assert not alpha.all()


@pytest.mark.parametrize("apart, whole", [(0.1, True), (30, False)])
def test_wide_rows_get_their_whole_matrix_only_if_many_move(apart, whole):
    X, y = blobs(1500, 70, apart=apart)
    signs, ones = 2.0 * y - 1, np.ones(len(y))
    terms = Terms(np.arange(1500), signs, 0 * y, None, ones, ones, 0 * ones, np.zeros(1))
    solver = driver.KernelSolver(Kernel("rbf", 1 / X.var(axis=0).sum()), Features.of(X), Control())
    solution = solver.solve(terms, 1e-4)
    assert (solver.matrix.used == len(y)) == whole
    peer = SVC(gamma=solver.kernel.gamma, tol=1e-8).fit(X, y)
    scores = rbf_kernel(X, gamma=solver.kernel.gamma) @ (signs * solution.alpha) + solution.bias
    np.testing.assert_allclose(scores, peer.decision_function(X), atol=5e-3)


def test_a_small_fit_without_time_has_no_support_vectors():
    machine = fit_machine(examples(*blobs(100)), Settings(kernel="rbf"), Control(deadline=0))
    assert machine.support.count == 0


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
@pytest.mark.parametrize("columns", [3, 70], ids=["narrow", "wide"])
@pytest.mark.parametrize("route", ["together", "in tiles", "one large class", "all hard"])
def test_pairs_reach_the_optimum_on_every_route(route, columns, loss, monkeypatch):
    monkeypatch.setattr(pairs, "BATCH_TERMS", 100)
    if route == "in tiles":
        monkeypatch.setattr(pairs, "WHOLE_MATRIX", 70)
    elif route == "one large class":
        monkeypatch.setattr(pairs, "SMALL_CLASS", 15)
    elif route == "all hard":
        monkeypatch.setattr(batch, "LIBSVM_VIOLATION", -1.0)
    X, y = blobs(75, columns, classes=6)
    y[:6] = 2
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    settings = Settings(kernel="rbf", gamma=1 / columns, multiclass="ovo", loss=loss, C=3.0)
    assert_optimal(X, y, weights, settings, 1e-4)


@pytest.mark.parametrize("columns", [3, 70], ids=["narrow", "wide"])
def test_a_path_of_pairs_matches_separate_fits(columns, monkeypatch):
    monkeypatch.setattr(pairs, "SMALL_CLASS", 40)
    X, y = blobs(200, columns, classes=6)
    y[:20] = 4
    options = {"kernel": "laplace", "gamma": 1 / columns, "multiclass": "ovo"}
    data, costs = examples(X, y), [0.1, 1, 10]
    path = fit_path(data, Settings(**options), costs, Control())
    for cost, rough in zip(costs, path, strict=True):
        assert len(rough.certificate.iterations) == len(rough.bias)
        exact = fit_machine(data, Settings(C=cost, **options), Control(), small_rows=5000)
        np.testing.assert_allclose(
            rough.scores(data.features), exact.scores(data.features), atol=0.01
        )


@pytest.mark.parametrize("name", ["rbf", "laplace"])
@pytest.mark.parametrize("columns", [4, 70], ids=["narrow", "wide"])
@pytest.mark.parametrize("huge", [300.0, 1e5, 1e9])
def test_the_certificate_holds_beside_huge_cells(huge, columns, name):
    X, y = blobs(700, columns, apart=0.3)
    X[::7, 1] += huge
    machine = fit_machine(
        examples(X, y), Settings(kernel=name, gamma=1 / columns, C=5.0), Control(), small_rows=0
    )
    differences = np.abs(X[:, None] - machine.support.vectors.dense)
    K = np.exp(-(differences ** (2 if name == "rbf" else 1)).sum(axis=2) / columns)
    beta, signs = machine.coefficients.value, 2 * y - 1
    square = beta @ K[machine.support.rows - 1] @ beta
    primal = square / 2 + 5 * np.maximum(1 - signs * (K @ beta + machine.bias), 0).sum()
    assert machine.certificate.objective == approx(primal, rel=2e-5)
    assert primal - (np.abs(beta).sum() - square / 2) <= 1e-4 * primal


@pytest.mark.parametrize(("classes", "solver"), [(4, "batched SMO, block SMO"), (7, "block SMO")])
def test_three_small_classes_are_batched_only_among_few_large_ones(classes, solver, monkeypatch):
    monkeypatch.setattr(pairs, "SMALL_CLASS", 10)
    y = np.arange(classes).repeat([10] * 3 + [40] * (classes - 3))
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None]
    machine = fit_machine(examples(X, y), Settings(kernel="rbf"), Control(), small_rows=0)
    assert machine.certificate.solver == solver and machine.certificate.converged
