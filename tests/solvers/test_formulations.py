"""Every formulation against a QP solver, on each path that a problem's size can send it down."""

from unittest import mock

import numpy as np
import pytest
from pytest import approx
from reference import blobs, examples, optimum, optimum_of_pairs
from scipy import sparse

from svmcli.kernels.features import Features
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers import choose
from svmcli.solvers.kernel import block_smo
from svmcli.solvers.linear import coordinate_descent, screening
from svmcli.training.backends import abilities
from svmcli.training.machines import fit_machine, fit_path

REGRESS = {"task": "regress", "C": 2.0}
FORMS = {
    "binary": (2, {}),
    "large C": (2, {"C": 300.0}),
    "small C": (2, {"C": 0.003}),
    "no bias": (2, {"bias": False}),
    "squared": (2, {"loss": "squared-hinge"}),
    "nu": (2, {"nu": 0.6}),
    "weston-watkins": (4, {"multiclass": "weston-watkins", "delta": 1.5}),
    "weston-watkins, no bias": (3, {"multiclass": "weston-watkins", "bias": False}),
    "weston-watkins, squared": (3, {"multiclass": "weston-watkins", "loss": "squared-hinge"}),
    "ovo": (3, {"multiclass": "ovo"}),
    "ovr": (3, {"multiclass": "ovr"}),
    "nu, ovo": (3, {"multiclass": "ovo", "nu": 0.7}),
    "regression": (0, REGRESS | {"epsilon": 0.2}),
    "regression, no bias": (0, REGRESS | {"epsilon": 0.0, "bias": False}),
    "squared regression": (0, REGRESS | {"epsilon": 0.2, "loss": "squared-hinge"}),
    "nu regression": (0, REGRESS | {"nu": 0.4}),
    "one-class": (1, {"task": "one-class", "nu": 0.3, "kernel": "linear"}),
}
KERNELS = {
    "linear": {},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 1.0},
}


def problem(form, rows, columns=3, **more):
    classes, options = FORMS[form]
    X, y = blobs(rows, columns, max(classes, 2), seed=rows)
    if classes == 0:
        y = 5 + X[:, 0] + np.sin(X[:, 1]) + np.random.default_rng(0).normal(size=rows) / 3
    elif classes == 1:
        X, y = X + 3, None
    return X, y, np.random.default_rng(1).uniform(0.5, 2, rows), Settings(**options | more)


def assert_optimal(X, y, weights, settings, tolerance, features=None, **options):
    data = examples(X if features is None else features, y, weights)
    machine = fit_machine(data, settings, Control(), **options)
    found = machine.certificate
    assert found.converged and found.gap <= tolerance
    # The gap is a promise: the true optimum lies within it.
    if settings.nu and settings.task == "classify":
        # The gap is that of the C-SVM at the C found, whose alphas must add up to nu n C.
        best = optimum_of_pairs(X, y, settings, weights, machine.costs)
        if len(machine.costs) == 1 and machine.support.alpha is not None:
            share = machine.support.alpha.sum() / (machine.costs[0] * weights.sum())
            assert share == approx(settings.nu, rel=1e-6)
    else:
        best = optimum(X, y, settings, weights)
    assert -2e-6 <= (found.objective - best) / abs(best) <= found.gap + 2e-6
    cost = machine.cost(
        machine.scores(data.features), np.ones(len(X), int) if y is None else y, weights
    )
    assert machine.penalty + machine.offset + cost == approx(found.objective, rel=2e-6)
    return found


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", FORMS)
def test_small_problems_are_solved_to_rounding(form, kernel):
    assert_optimal(*problem(form, 60, **KERNELS[kernel]), 1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_screening(form, monkeypatch):
    monkeypatch.setattr(screening, "few_terms", lambda problem: 200)
    monkeypatch.setattr(choose, "BLOCK_TERMS", 500)
    monkeypatch.setattr(choose, "interior_point", None)  # no falling back on all terms
    assert_optimal(*problem(form, 1500), 1e-4)


@pytest.mark.parametrize("columns", [3, 70], ids=["narrow", "wide"])
@pytest.mark.parametrize("form", FORMS)
def test_block_smo(form, columns, monkeypatch):
    monkeypatch.setattr(block_smo, "BLOCK", 24)
    monkeypatch.setattr(block_smo, "BLAS_BLOCK", 24)
    assert_optimal(
        *problem(form, 130, columns, kernel="rbf", gamma=1 / columns), 1e-4, small_rows=0
    )


@pytest.mark.parametrize("layout", ["sparse", "dense", "mixed"])
@pytest.mark.parametrize("form", FORMS)
def test_coordinate_descent(form, layout, monkeypatch):
    monkeypatch.setattr(choose, "_newton_seconds", lambda *_: np.inf)
    X, y, weights, settings = problem(form, 120, 4 if layout == "dense" else 300)
    random, features = np.random.default_rng(0), None
    if layout != "dense":
        X[:, 2:] *= random.random(X[:, 2:].shape) < 0.05
        features = Features.of(sparse.csr_array(X))
    if layout == "mixed":
        codes = random.integers(-1, 5, (120, 1), np.int32)
        features = Features(X[:, :2], codes, 5, sparse.csr_array(X[:, 2:]))
        X = features.to_dense()
    found = assert_optimal(X, y, weights, settings, 1e-4, features=features)
    assert found.solver == "coordinate descent"


@pytest.mark.parametrize("form", ["ovo", "weston-watkins"])
def test_coordinate_descent_moves_a_bias_that_no_free_term_holds(form, monkeypatch):
    monkeypatch.setattr(choose, "_newton_seconds", lambda *_: np.inf)
    found = assert_optimal(*problem(form, 30, 20, C=1e-4), 1e-4)
    assert sum(found.iterations) < 1000


def test_coordinate_descent_hands_over_when_it_makes_no_headway(monkeypatch):
    monkeypatch.setattr(choose, "WORTH_NUMBA", -np.inf)
    tried = mock.Mock(wraps=coordinate_descent.solve)
    monkeypatch.setattr(coordinate_descent, "solve", tried)
    found = assert_optimal(*problem("weston-watkins", 600, C=1e5), 1e-4)
    assert tried.called and found.solver == "interior point"


def test_many_classes_need_no_newton_system():
    X, y = blobs(400, 40, classes=80)
    machine = fit_machine(examples(X, y), Settings(), Control())
    scores = X @ machine.weights.T + machine.bias
    hinges = np.maximum(0, 1 + scores - scores[np.arange(400), y, None]).sum() - 400
    assert machine.certificate.objective == approx((machine.weights**2).sum() / 2 + hinges)
    assert machine.certificate.converged and machine.certificate.solver == "coordinate descent"


@pytest.mark.parametrize("C", [1e-5, 0.01])
def test_coordinate_descent_balances_the_bias_when_nearly_every_alpha_is_capped(C):
    random = np.random.default_rng(0)
    X = sparse.random_array((4000, 5000), density=0.004, format="csr", rng=random) / 3
    y = (X @ random.normal(size=5000) > 0.02).astype(int)
    assert fit_machine(examples(X, y), Settings(C=C), Control()).certificate.converged


@pytest.mark.parametrize("form", FORMS)
def test_more_columns_than_rows(form):
    assert_optimal(*problem(form, 24, 200), 1e-8)


@pytest.mark.parametrize("form", ["binary", "weston-watkins", "regression", "nu"])
def test_sizes_that_choose_the_large_paths_by_themselves(form):
    wide_margin = {"nu": 0.9} if form == "nu" else {}
    assert_optimal(*problem(form, 3000 if form == "weston-watkins" else 9000), 1e-4)
    assert_optimal(
        *problem(
            form,
            750 if form == "weston-watkins" else 2200,
            2,
            kernel="rbf",
            gamma=0.002,
            **wide_margin,
        ),
        1e-4,
    )
    assert_optimal(*problem(form, 900, 2, **KERNELS["poly"]), 1e-4)


@pytest.mark.parametrize("form", ["binary", "no bias", "weston-watkins", "ovo", "regression"])
def test_l1_penalty(form):
    assert_optimal(*problem(form, 80, 6, penalty="l1"), 1e-6)
    assert_optimal(*problem(form, 15, 500, penalty="l1"), 1e-6)


@pytest.mark.parametrize("rows", [100, 2200])
@pytest.mark.parametrize("kernel", [{}, {"kernel": "rbf", "gamma": 1e-4}])
def test_a_nu_below_the_overlap_is_refused(rows, kernel):
    with pytest.raises(ValueError, match="Raise it"):
        fit_machine(examples(*blobs(rows, 2, apart=0.2)), Settings(nu=0.2, **kernel), Control())


@pytest.mark.parametrize(
    "form", ["binary", "no bias", "weston-watkins", "regression", "nu regression"]
)
def test_a_huge_cost_takes_newton_steps(form):
    X, y, weights, settings = problem(form, 200, 2, kernel="rbf", gamma=0.05, C=1e5)
    assert_optimal(X, y, weights, settings, 1e-4, small_rows=0)


def test_l1_weights_are_exactly_zero():
    X, y = blobs(100, 1, apart=3.0)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(100, 20))])
    weights = fit_machine(examples(X, y), Settings(penalty="l1", C=0.05), Control()).weights[0]
    assert weights[0] != 0 and np.count_nonzero(weights) < 5


@pytest.mark.parametrize("backend", ["libsvm", "liblinear", "sgd"])
@pytest.mark.parametrize("form", FORMS)
def test_other_backends_come_close_or_refuse(form, backend):
    X, y, weights, settings = problem(form, 90, backend=backend)
    try:
        abilities.check(settings)
    except ValueError as error:
        assert "--backend" in str(error)
        return  # the refusal was the answer
    if backend == "liblinear" and (settings.bias and (form == "small C" or "regression" in form)):
        pytest.skip("liblinear's penalised bias is far from the free one here")
    found, best = (
        fit_machine(examples(X, y, weights), settings, Control()),
        optimum(X, y, settings, weights),
    )
    slack = {"libsvm": 2e-3, "liblinear": 0.5 if form == "large C" else 0.05, "sgd": 0.05}[backend]
    assert -1e-6 <= (found.certificate.objective - best) / abs(best) <= slack
    assert (found.support.alpha is None) == (found.certificate.gap is None) == (backend != "libsvm")


@pytest.mark.parametrize("backend", ["liblinear", "sgd"])
def test_crammer_singer_is_scored_by_the_worst_rival(backend):
    X, y = blobs(90, classes=3)
    settings = Settings(multiclass="crammer-singer", backend=backend, delta=2, bias=False)
    machine = fit_machine(examples(X, y), settings, Control())

    def objective(W):
        shortfalls = 2 + X @ W.T - (X @ W.T)[np.arange(90), y][:, None] - 2 * np.eye(3)[y]
        return (W**2).sum() / 2 + shortfalls.max(axis=1).sum()

    assert machine.certificate.objective == approx(objective(machine.weights))
    nudges = np.random.default_rng(0).normal(size=(200, 3, 3)) / 10
    assert min(objective(machine.weights + nudge) for nudge in nudges) > 0.99 * objective(
        machine.weights
    )


@pytest.mark.parametrize("form", ["binary", "ovo", "weston-watkins", "regression", "nu regression"])
def test_a_warm_path_follows_the_optima(form):
    X, y, weights, settings = problem(form, 80, **KERNELS["rbf"])
    costs = [0.1, 1.0, 10.0]
    for machine, C in zip(
        fit_path(examples(X, y, weights), settings, costs, Control()), costs, strict=True
    ):
        best = optimum(X, y, Settings(**vars(settings) | {"C": C}), weights)
        assert machine.certificate.objective == approx(best, rel=5e-3)


def test_a_path_stops_when_no_alpha_is_capped():
    X, y = blobs(60, apart=8.0)
    *_, before, last = fit_path(
        examples(X, y), Settings(**KERNELS["rbf"]), [1, 1e3, 1e5], Control()
    )
    assert last is before
