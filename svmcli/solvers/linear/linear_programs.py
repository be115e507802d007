"""The two questions that are linear programmes, put to SciPy's HiGHS."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from svmcli.kernels.features import Array, Sparse
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution
from svmcli.solvers.linear.linear_problem import LinearProblem

L1_BATCH = 300  # weights let in by one round, at least
NEAR_TERMS = 10  # for each weight: the terms that are left open at first


def solve_l1(problem: LinearProblem, guess: Array | None, control: Control) -> Solution:
    """The penalty |W|_1, through its dual: the most gain with |Z' alpha| <= 1 for each weight.

    Most weights are 0, so each round lets in only those whose constraint the last one broke most.
    Given a `guess` at the shortfalls, terms far from the margin stay fixed until they cross it.
    """
    terms, penalised = problem.terms, problem.penalised.ravel()
    matrix, reward = _explicit(problem).T.tocsr(), problem.bias_reward.ravel()
    alpha, v = terms.balanced(terms.cap / 2), np.zeros(len(penalised))
    used, urgency = penalised == 0, np.abs(matrix @ alpha)
    waiting = np.flatnonzero(~used)
    guess = np.zeros(len(terms)) if guess is None else guess
    distances, count = np.sort(np.abs(guess)), NEAR_TERMS * len(penalised)
    opened = np.zeros(len(terms), bool)
    while not control.expired:
        used[waiting[np.argsort(-urgency[waiting])[: max(L1_BATCH, used.sum() // 2)]]] = True
        opened |= np.abs(guess) <= distances[min(count, len(terms) - 1)]
        fixed, rows = np.where(~opened & (guess > 0), terms.cap, 0), matrix[used]
        box = np.outer(terms.cap[opened], [0, 1]), np.outer(penalised[used], [-1, 1])
        result = linprog(
            np.append(-terms.margin[opened], np.zeros(used.sum())),
            A_eq=sparse.hstack([rows[:, opened], sparse.eye_array(used.sum())]),
            b_eq=-reward[used] - rows @ fixed,
            bounds=np.vstack(box),
            method="highs-ipm",
            options={"time_limit": max(control.seconds_left, 0.0)},
        )
        if not result.success:
            if opened.all():
                break
            count, waiting = 3 * count, waiting[:0]  # the open terms could not balance the fixed
            continue
        alpha = fixed
        alpha[opened] = np.clip(result.x[: opened.sum()], 0, terms.cap[opened])
        v[used] = 0.0 - result.eqlin.marginals
        urgency = np.abs(matrix @ alpha)
        waiting = np.flatnonzero((urgency > 1 + 1e-7) & ~used)
        crossed = ~opened & ((terms.margin - v @ matrix) * np.sign(guess) < -1e-9)
        if not (len(waiting) or crossed.any()):
            break
        opened |= crossed
    found = v.reshape(problem.penalised.shape)
    weights, bias = problem.split(found)
    primal = np.abs(weights).sum() + terms.loss(terms.margin - problem.forward(found))
    balanced = terms.balanced(alpha)
    dual = terms.gain(balanced / (np.abs(matrix @ balanced) * penalised).max(initial=1.0))
    solution = Solution(alpha, bias, weights, weights @ weights.T, primal, dual)
    return replace(solution, finished=False, solver="linear programme")  # the gap alone decides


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
    """The matrix Z, with a row for each term."""
    terms = problem.terms
    border = terms.own[:, None] == np.arange(len(terms.bias_reward))
    if terms.rival is not None:
        border = np.ones((len(terms), len(terms.bias_reward) // terms.functions))
    parts = [problem.features.to_sparse()[terms.row], sparse.csr_array(border, dtype=float)]
    rows = sparse.hstack(parts, format="csr")
    signs = [terms.sign]
    if terms.rival is not None:
        own, rival = terms.own, terms.rival
        signs = [np.select([own == k, rival == k], [1.0, -1.0]) for k in range(terms.functions)]
    return sparse.hstack([sparse.diags_array(sign) @ rows for sign in signs], format="csr")
