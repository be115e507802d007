"""Which solver takes a problem: decided by its size and shape alone."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.factor import gram_factor
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution, certify
from svmcli.solvers.linear import interior_point, screening
from svmcli.solvers.linear.blocks import BLOCK_TERMS, BlocksInMemory
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.solvers.problem import Terms

ROUGH = 1e-3  # the gap at which models can be compared
SMALL_KERNEL = 700  # rows x functions that need no compiled code
LOW_RANK = 400  # features of a polynomial kernel that are better written out
FEW_WEIGHTS = 1500  # for which Newton systems are cheap, whatever the rows are like
MOST_WEIGHTS = 12_000  # for which they are still worth it, on dense rows
TERM_COST = 25_000  # of one term's other arithmetic in one step, in BLAS operations
SCREENING_STEPS = 200  # after which solving for all terms at once is the better bet


class Solver:
    """Solves problems over one set of rows, keeping what later ones can use again.

    `exact` marks a small job: solved to rounding, and without loading Numba.
    """

    def __init__(self, features: Features, kernel: Kernel, exact: bool, control: Control) -> None:
        if features.mostly_filled and not features.levels:
            features = features.densified()
        self.features, self.kernel, self.exact, self.control = features, kernel, exact, control
        self._factors: dict[int, Array | None] = {}

    def solve(self, terms: Terms, tol: float | None) -> Solution:
        """To a gap of `tol`; None asks only for LIBSVM's accuracy, which needs no gap."""
        with self.control.blas_threads(1):
            if self.kernel.name == "linear":
                return self._linear(terms, tol or ROUGH)
            if terms.functions not in self._factors:
                self._factors[terms.functions] = self._factor(terms.functions)
            if (factor := self._factors[terms.functions]) is None:
                return replace(self._kernel_solver.solve(terms, tol), solver="block SMO")
            solution = _newton(
                LinearProblem(Features.of(factor), terms), tol or ROUGH, self.control
            )
            return _from_alphas(terms, solution, factor, tol or ROUGH)

    @cached_property
    def _kernel_solver(self) -> Any:
        from svmcli.solvers.kernel.driver import KernelSolver

        return KernelSolver(self.kernel, self.features, self.control)

    def _factor(self, functions: int) -> Array | None:
        rows, kernel = self.features, self.kernel
        if not kernel.definite:
            return None
        if self.exact and len(rows) * functions <= SMALL_KERNEL:
            return gram_factor(kernel, rows, len(rows))
        if kernel.name == "poly" and rows.width < LOW_RANK:
            rank = math.comb(rows.width + kernel.degree - (not kernel.coef0), kernel.degree)
            if (
                rank * functions <= LOW_RANK
                and 8 * rank * len(rows) < self.control.bytes_allowed / 4
            ):
                return gram_factor(kernel, rows, rank)
        return None

    def _linear(self, terms: Terms, tol: float) -> Solution:
        rows, origin = self.features, np.zeros(self.features.dense.shape[1])
        if terms.shift_invariant:
            sample = rows.dense[:: 1 + len(rows) // 1000]
            if (np.abs(sample.mean(axis=0)) > 10 * sample.std(axis=0) + 10).any():
                rows = rows.shifted(origin := sample.mean(axis=0))
        problem = LinearProblem(rows, terms)
        weights, spanned = (terms.functions * count for count in (rows.width, len(rows)))
        dense = rows.cells > 0.2 * len(rows) * rows.width
        if 2 * spanned < weights and spanned <= FEW_WEIGHTS:
            solution = _in_row_space(problem, tol, self.control)
        elif weights <= FEW_WEIGHTS or (
            dense
            and weights <= min(MOST_WEIGHTS, spanned)
            and self.control.has_memory(40 * weights**2)
        ):
            solution = _newton(problem, tol, self.control)
        else:
            from svmcli.solvers.linear import coordinate_descent

            solution = coordinate_descent.solve(problem, tol, self.control)
        assert solution.weights is not None
        if not origin.any():
            return solution
        return replace(solution, bias=solution.bias - solution.weights[:, : len(origin)] @ origin)


def _newton(problem: LinearProblem, tol: float, control: Control) -> Solution:
    # BLAS threads pay on large matrices; on small ones our own threads share out the rows.
    wide = problem.penalised.size > 600 or problem.features.dense.shape[1] > 150
    solution, count = None, len(problem.terms)
    with control.blas_threads(control.threads if wide and count > 1500 else 1):
        if _worth_screening(problem):
            parts = [problem] if wide else problem.blocks(BLOCK_TERMS, control.threads)
            blocks = BlocksInMemory(parts, control)
            answer = screening.solve(blocks, parts[0], count, tol, control, SCREENING_STEPS)
            solution = problem.certify(answer.v, np.concatenate(blocks.each(answer.alpha)))
            dual = max(solution.dual or 0.0, answer.dual) if answer.jitter else solution.dual
            solution = replace(solution, dual=dual, solver=screening.NAME, iterations=answer.steps)
        if solution is None or (solution.gap > tol and not control.expired):
            v, alpha, steps = interior_point.run(problem, tol, control)
            whole = replace(problem.certify(v, alpha), solver="interior point", iterations=steps)
            solution = whole if solution is None or whole.primal < solution.primal else solution
    return replace(solution, finished=solution.gap <= tol)


def _worth_screening(problem: LinearProblem) -> bool:
    """Screening takes more steps, which saves nothing if a step is mostly its factorisation."""
    count, (functions, row) = len(problem.terms), problem.penalised.shape
    passes_dominate = count * (row**2 + TERM_COST) > (functions * row) ** 3
    return count > 2 * screening.few_terms(problem) and passes_dominate


def _in_row_space(problem: LinearProblem, tol: float, control: Control) -> Solution:
    """More columns than rows: the weights are a combination of the rows."""
    rows, terms = problem.features, problem.terms
    factor = gram_factor(Kernel("linear"), rows, len(rows))
    assert factor is not None
    small = _newton(LinearProblem(Features.of(factor), terms), tol, control)
    weights = rows.combine(terms.coefficients(small.alpha, len(rows)))
    solution = problem.certify(problem.join(weights, small.bias), small.alpha)
    return replace(
        solution, finished=solution.gap <= tol, solver=small.solver, iterations=small.iterations
    )


def _from_alphas(terms: Terms, solution: Solution, factor: Array, tol: float) -> Solution:
    """A kernel model is its alphas, so it is they that must be certified."""
    scores = factor @ (factor.T @ terms.coefficients(solution.alpha, len(factor)))
    own = certify(terms, solution.alpha, solution.bias, scores)
    return replace(
        own, finished=own.gap <= tol, solver=solution.solver, iterations=solution.iterations
    )
