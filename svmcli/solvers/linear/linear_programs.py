"""The two questions that are linear programmes, put to SciPy's HiGHS."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from svmcli.kernels.features import Array, Sparse
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution
from svmcli.solvers.linear.linear_problem import LinearProblem

L1_BATCH = 300


def solve_l1(problem: LinearProblem, control: Control) -> Solution:
    """The penalty |W|_1, through its dual: the most gain with |Z' alpha| <= 1 for each weight.

    Most weights are 0, so each round lets in only those whose constraint the last one broke most.
    """
    terms, penalised = problem.terms, problem.penalised.ravel()
    matrix, bias_reward = _explicit(problem).T.tocsr(), problem.bias_reward.ravel()
    used, alpha, v = penalised == 0, terms.balanced(terms.cap / 2), 0 * penalised
    excess = np.abs(matrix @ alpha) * penalised + 2
    while (broken := np.flatnonzero((excess > 1 + 1e-7) & ~used)).size and not control.expired:
        used[broken[np.argsort(-excess[broken])[: max(L1_BATCH, used.sum() // 2)]]] = True
        result = linprog(
            np.append(-terms.margin, 0 * penalised[used]),
            A_eq=sparse.hstack([matrix[used], sparse.eye_array(used.sum())]),
            b_eq=-bias_reward[used],
            bounds=np.vstack([np.outer(terms.cap, [0, 1]), np.outer(penalised[used], [-1, 1])]),
            method="highs-ipm",
            options={"time_limit": max(control.seconds_left, 0.0)},
        )
        if not result.success:
            break
        alpha = np.clip(result.x[: len(terms)], 0, terms.cap)
        v[used] = 0.0 - result.eqlin.marginals
        excess = np.abs(matrix @ alpha) * penalised
    found = v.reshape(problem.penalised.shape)
    weights, bias = problem.split(found)
    primal = np.abs(weights).sum() + terms.loss(terms.margin - problem.forward(found))
    balanced = terms.balanced(alpha)
    dual = terms.gain(balanced / (np.abs(matrix @ balanced) * penalised).max(initial=1.0))
    solution = Solution(alpha, bias, weights, weights @ weights.T, primal, dual)
    return replace(solution, finished=False, solver="linear programme")


def overlap(problem: LinearProblem) -> Array | None:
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
    border = terms.own[:, None] == np.arange(len(terms.bias_reward))
    if terms.rival is not None:
        border = np.ones((len(terms), len(terms.bias_reward) // terms.functions))
    parts = [problem.features.to_sparse()[terms.row], sparse.csr_array(border, dtype=float)]
    rows = sparse.hstack(parts, format="csr")
    signs = [terms.sign]
    if terms.rival is not None:
        signs = [1.0 * (terms.own == k) - (terms.rival == k) for k in range(terms.functions)]
    return sparse.hstack([sparse.diags_array(sign) @ rows for sign in signs], format="csr")
