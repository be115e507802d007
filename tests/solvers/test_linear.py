"""Array layouts, the certificate and the support vectors of the linear solvers."""

import tracemalloc
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from pytest import approx
from reference import blobs, examples
from scipy import sparse

from svmcli.errors import SvmError
from svmcli.kernels.features import Features
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.certificate import final_gap, relative_gap
from svmcli.training.machines import fit_machine


def untidy_csr(X):
    """Every cell is split in two, and each row's indices are shuffled."""
    rows, columns = np.tile(np.nonzero(X), 2)
    order = np.lexsort([np.random.default_rng(0).random(len(rows)), rows])
    halves = np.append(X[X != 0] - 1, np.ones(len(rows) // 2, X.dtype))
    starts = np.append(0, np.bincount(rows, minlength=len(X)).cumsum())
    return sparse.csr_matrix((halves[order], columns[order], starts), X.shape)


def strided_csr(X):
    matrix = sparse.csr_array(X)
    matrix.data = matrix.data.repeat(2)[::2]
    return matrix


LAYOUTS = {
    "untidy": untidy_csr,
    "untidy integers": lambda X: untidy_csr(X.astype(np.int16)),
    "untidy columns": lambda X: untidy_csr(X.T).T,
    "untidy coordinates": lambda X: untidy_csr(X.astype(np.float32)).tocoo(),
    "strided cells": strided_csr,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_fit_and_is_not_written_to(layout):
    random = np.random.default_rng(0)
    X = random.integers(1, 5, (80, 60)) * (random.random((80, 60)) < 0.08).astype(float)
    y, given = random.integers(0, 2, 80), LAYOUTS[layout](X)
    for array in vars(given).values() if sparse.issparse(given) else [given]:
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    assert Features.of(given).squared_norms() == approx((X**2).sum(axis=1))
    ours, plain = (fit_machine(examples(rows, y), Settings(), Control()) for rows in (given, X))
    assert ours.weights == approx(plain.weights, abs=1e-6)


def test_a_bound_above_the_objective_proves_nothing():
    assert final_gap(1.0, 1 + 1e-12) == 0
    assert relative_gap(1.0, 1.01) == np.inf
    with pytest.raises(SvmError, match="cannot be trusted"):
        final_gap(1.0, 1.01)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}])
def test_a_deadline_in_the_last_steps_lists_the_true_support_vectors(options):
    data, settings, late = examples(*blobs(456, 5)), Settings(**options), Event()
    control = Control(on_progress=lambda now: (now.gap or 1) < 1e-3 and late.set())
    stopped = fit_machine(data, settings, replace(control, cancelled=(late,)))
    assert late.is_set()
    assert stopped.support.count < 1.1 * fit_machine(data, settings, Control()).support.count


def test_rows_that_tie_on_the_margin_are_not_all_support_vectors():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30_000, 10)), (random.random(30_000) < 0.1).astype(int)
    machine = fit_machine(examples(X, y), Settings(), Control())
    # The optimum is w = 0: each rare row is at its cap, and as many common ones balance them.
    assert machine.certificate.objective == approx(2 * y.sum(), rel=1e-4)
    assert 2 * y.sum() <= machine.support.count < 4 * y.sum()
    rows, alpha = machine.support.rows - 1, machine.support.alpha
    assert (alpha * (2 * y[rows] - 1)) @ X[rows] == approx(machine.weights[0], abs=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_targets_within_one_tube_need_no_support_vectors(kernel):
    data = examples(np.eye(4)[[1, 3, 2, 3]], np.array([0.04, 0.04, 0.1, 0.16]))
    machine = fit_machine(data, Settings(task="regress", epsilon=0.1, kernel=kernel), Control())
    assert machine.support.count == 0 and machine.certificate.converged
    assert machine.scores(data.features) == approx(0.1)


def test_empty_columns_cost_nothing_but_their_weights():
    X = sparse.csr_array(([1.0, 1.0], [0, 1_999_999], [0, 1, 2]))
    tracemalloc.start()
    weights = fit_machine(examples(X, np.arange(2)), Settings(), Control()).weights
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert weights[0, [0, 1, -1]] == approx([-1, 0, 1], abs=1e-4)
    assert peak < 3 * weights.nbytes
