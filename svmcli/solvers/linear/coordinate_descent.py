"""Dual coordinate descent with shrinking (Hsieh et al., 2008), for very many weights.

Solves the problem of `Terms` over sparse rows, keeping W = Z' alpha. The biases stay free as the
multipliers of an augmented Lagrangian: each acts as the weight of a constant feature, and after
every sweep its origin moves to where that weight points. Stops when the duality gap is `tol`.
"""

from dataclasses import replace

import numpy as np

from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.solvers.linear.sweeps import sweep

MULTIPLIER_STEP = 0.05  # of a row's mean squared norm
PATIENCE = 50  # checks in a row without a smaller gap make a stall
CHECK_EVERY = 30  # sweeps' worth of all terms, at the latest


def solve(problem: LinearProblem, tol: float, control: Control) -> Solution:
    terms, rows = problem.terms, problem.features.to_sparse()
    matrix = rows.indptr.astype(np.intp), rows.indices.astype(np.uint32), rows.data
    norms, joint = problem.features.squared_norms(), terms.rival is not None
    # Under a small cap every step is small, and the bias needs a larger constant to get anywhere.
    stiffness = max(norms.mean(), 0.03 * terms.scale / terms.cap.mean())
    constant = float(MULTIPLIER_STEP * stiffness) if len(terms.bias_reward) else 0.0
    curvature = np.maximum((norms[terms.row] + constant) * (1 + joint) + terms.softness, 1e-300)
    rival = np.full(len(terms), -1) if terms.rival is None else terms.rival
    places = np.column_stack([terms.row, terms.own * joint, rival, terms.own])
    numbers = np.column_stack([terms.sign, terms.margin, terms.cap, terms.softness, curvature])
    alpha = terms.first_alphas()
    weights = problem.split(problem.adjoint(alpha))[0].copy()
    bias, biases = (
        np.zeros(max(terms.functions, len(terms.bias_reward))),
        slice(len(terms.bias_reward)),
    )
    random, goal = np.random.default_rng(0), 0.03 * terms.scale
    best, waited = problem.certify(0 * problem.penalised, alpha.copy()), 0
    while best.gap > tol and waited < PATIENCE and not control.expired:
        active, worst, visited = np.arange(len(terms)), np.inf, 0
        while worst > goal and visited < CHECK_EVERY * len(terms) and not control.expired:
            random.shuffle(active)
            visited += len(active) + 100
            drift = constant * (terms.signed_sums(alpha) + terms.bias_reward)
            bias[biases] += drift
            staying, worst = sweep(
                matrix, places, numbers, alpha, weights, bias, constant, active, worst
            )
            active, unbalanced = active[:staying], np.abs(drift).max(initial=0)
            if unbalanced > worst:  # the active terms cannot follow the bias: wake the others
                active = np.arange(len(terms))
            worst = max(worst, unbalanced)
        solution = problem.certify(problem.join(weights, bias[biases]), alpha.copy())
        best, waited = (solution, 0) if solution.gap < best.gap else (best, waited + 1)
        control.report(min(best.gap, 1.0))
        goal = min(goal, max(worst, 0.1 * goal)) * np.clip(tol / max(solution.gap, tol), 0.2, 0.5)
    return replace(best, finished=best.gap <= tol, solver="coordinate descent")
