"""The two questions that are linear programmes, put to SciPy's HiGHS."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from svmcli.control import Control
from svmcli.errors import SvmError
from svmcli.features import Floats, Sparse
from svmcli.solvers.linear_problem import LinearProblem
from svmcli.solvers.solution import Solution


def solve_l1(problem: LinearProblem, control: Control) -> Solution:
    """The penalty |W|_1, through its dual: the most gain with |Z' alpha| <= 1 for each weight."""
    terms, penalised = problem.terms, problem.penalised.ravel()
    result = linprog(
        np.append(-terms.margin, 0 * penalised),
        A_eq=sparse.hstack([_explicit(problem).T, sparse.eye_array(len(penalised))]),
        b_eq=-problem.pull.ravel(),
        bounds=np.vstack([np.outer(terms.cap, [0, 1]), np.outer(penalised, [-1, 1])]),
        method="highs-ipm",
        options={"time_limit": max(control.seconds_left, 0.0)},
    )
    if not result.success:
        raise SvmError(f"The L1 fit has no model to save: {result.message}")
    alpha = np.clip(result.x[: len(terms)], 0, terms.cap)
    v = 0.0 - result.eqlin.marginals.reshape(problem.penalised.shape)
    weights, bias = problem.split(v)
    primal = (
        np.abs(weights).sum() - terms.pull @ bias + terms.loss(terms.margin - problem.forward(v))
    )
    balanced = terms.balanced(alpha)
    excess = np.abs(problem.split(problem.adjoint(balanced))[0]).max(initial=1.0)
    solution = Solution(alpha, bias, weights, weights @ weights.T, primal, None)
    return replace(solution, dual=terms.gain(balanced / excess))


def overlap(problem: LinearProblem) -> Floats | None:
    """Alphas >= 0 that sum to 1 with Z' alpha = 0, if any: proof that no hard margin exists.

    The simplex method ends on a vertex, where at most one more alpha than Z has columns is not 0.
    """
    matrix = _explicit(problem).T.tocsr()
    sizes = abs(matrix).max(axis=1).toarray().ravel()
    matrix = sparse.diags_array(1 / sizes[sizes > 0]) @ matrix[sizes > 0]
    ones = np.ones((1, len(problem.terms)))
    result = linprog(
        0 * ones[0],
        A_eq=sparse.vstack([matrix, sparse.csr_array(ones)]),
        b_eq=np.append(np.zeros(matrix.shape[0]), 1),
        method="highs-ds",
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return np.where(result.x > 1e-12, result.x, 0) if result.success else None


def _explicit(problem: LinearProblem) -> Sparse:
    terms = problem.terms
    border = terms.own[:, None] == np.arange(len(terms.pull))
    if terms.rival is not None:
        border = np.ones((len(terms), len(terms.pull) // terms.functions))
    parts = [problem.features.to_sparse()[terms.row], sparse.csr_array(border, dtype=float)]
    rows = sparse.hstack(parts, format="csr")
    signs = [terms.sign]
    if terms.rival is not None:
        signs = [1.0 * (terms.own == k) - (terms.rival == k) for k in range(terms.functions)]
    return sparse.hstack([sparse.diags_array(sign) @ rows for sign in signs], format="csr")
