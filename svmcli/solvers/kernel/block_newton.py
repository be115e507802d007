"""Solves for a block of dual variables at once, by the interior-point method on its kernel."""

from dataclasses import replace

import numpy as np

from svmcli.kernels.factor import gram_factor
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.variables import Variables
from svmcli.solvers.linear import interior_point
from svmcli.solvers.linear.linear_problem import LinearProblem

MOST_WEIGHTS = 4000


def choose(state: Variables, lead: Array, work: float) -> Array:
    """The free variables and those nearest to moving; none if `work` would not pay for them.

    Work is counted in kernel values, or in variables passed by an SMO step.
    """
    free = state.free
    size = min(len(free), 3 * int(np.count_nonzero(free)) // 2 + 100)
    weights = size * state.terms.functions
    if weights > MOST_WEIGHTS or work < 1e8 + 3 * weights**3:
        return np.empty(0, np.intp)
    return np.sort(np.argpartition(np.where(free, -np.inf, -lead), size - 1)[:size])


def solve(
    block: Variables, matrix: KernelMatrix, groups: int, constant: float, control: Control
) -> Array:
    """The block's best beta with all other variables held, or its present one if that fails."""
    terms, alpha = block.terms, np.abs(block.beta)
    factor = gram_factor(matrix.kernel, matrix.features.take(block.rows), len(block.rows))
    assert factor is not None
    rows = Features.of(np.column_stack([factor, np.full(len(factor), np.sqrt(constant))]))
    bias_reward = -terms.signed_sums(alpha) if groups else np.empty(0)
    problem = LinearProblem(rows, replace(terms, bias_reward=bias_reward))

    def curvature_along(change: Array) -> Array:
        return (
            problem.forward(problem.penalised * problem.adjoint(change)) + terms.softness * change
        )

    # The others' effect becomes part of the margin.
    slope = terms.sign * block.g
    held = replace(problem.terms, margin=slope + curvature_along(alpha))
    quiet = replace(control, on_progress=None)
    found = held.balanced(interior_point.solve(LinearProblem(rows, held), 0.0, quiet)[1])
    change = found - alpha
    feasible = np.abs(held.signed_sums(change)).max(initial=0) <= 1e-12 * alpha.sum()
    improves = change @ (slope - curvature_along(change) / 2) > 0
    return terms.sign * found if feasible and improves else block.beta
