"""The two questions that are linear programmes, put to SciPy's HiGHS."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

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
    terms = problem.terms
    penalised = problem.penalised.ravel()
    matrix = _explicit(problem).T.tocsr()
    alpha = terms.balanced(terms.cap / 2)
    v = np.zeros(len(penalised))
    used = penalised == 0  # the weights that may be other than 0; at first, only the biases
    waiting = np.flatnonzero(~used)
    urgency = np.abs(matrix @ alpha)
    guess = np.zeros(len(terms)) if guess is None else guess
    distances = np.sort(np.abs(guess))
    opened = np.zeros(len(terms), bool)  # the terms whose alphas are solved for
    count = NEAR_TERMS * len(penalised)
    while not control.expired:
        most_urgent = waiting[np.argsort(-urgency[waiting])]
        used[most_urgent[: max(L1_BATCH, used.sum() // 2)]] = True
        opened |= np.abs(guess) <= distances[min(count, len(terms) - 1)]
        fixed = np.where(~opened & (guess > 0), terms.cap, 0)
        result = _restricted_dual(problem, matrix, used, opened, fixed, control)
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
    return _certified(problem, matrix, v.reshape(problem.penalised.shape), alpha)


def _restricted_dual(
    problem: LinearProblem,
    matrix: Sparse,
    used: Array,
    opened: Array,
    fixed: Array,
    control: Control,
) -> OptimizeResult:
    """Its variables are the opened alphas, then a slack for each used weight's constraint."""
    terms, rows = problem.terms, matrix[used]
    alpha_bounds = np.outer(terms.cap[opened], [0, 1])
    slack_bounds = np.outer(problem.penalised.ravel()[used], [-1, 1])
    return linprog(
        np.append(-terms.margin[opened], np.zeros(used.sum())),
        A_eq=sparse.hstack([rows[:, opened], sparse.eye_array(used.sum())]),
        b_eq=-problem.bias_reward.ravel()[used] - rows @ fixed,
        bounds=np.vstack([alpha_bounds, slack_bounds]),
        method="highs-ipm",
        options={"time_limit": max(control.seconds_left, 0.0)},
    )


def _certified(problem: LinearProblem, matrix: Sparse, v: Array, alpha: Array) -> Solution:
    """The alphas give a bound once they are shrunk to meet every weight's constraint."""
    terms = problem.terms
    weights, bias = problem.split(v)
    primal = np.abs(weights).sum() + terms.loss(terms.margin - problem.forward(v))
    balanced = terms.balanced(alpha)
    excess = (np.abs(matrix @ balanced) * problem.penalised.ravel()).max(initial=1.0)
    dual = terms.gain(balanced / excess)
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
