"""Which solver takes a problem. The choice depends on its size and shape, never on the clock.

A linear problem has two kinds of solver. Newton's methods take a few dozen steps whose cost is
known beforehand. Coordinate descent is often far cheaper, but nothing tells how many sweeps it
will need. Where it could win it goes first, and hands over if it falls behind that cost.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.factor import gram_factor
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution, certify, digits_done
from svmcli.solvers.linear import interior_point, screening
from svmcli.solvers.linear.blocks import BLOCK_TERMS, BlocksInMemory
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.solvers.problem import Terms

ROUGH = 1e-3  # the gap at which models can be compared
SMALL_KERNEL = 700  # rows x functions that need no compiled code
SETUP_ROWS = 150  # a subproblem's fixed cost, as that many more rows
LOW_RANK = 400  # features of a polynomial kernel that are better written out
SMALL_CLASS = 1000  # rows; one-vs-one pairs of larger classes gain more from blocks than batches
SMALL_WIDE_CLASS = 250  # the same, where wide rows are too many to share one kernel matrix
WHOLE_MATRIX = 4500  # the most wide rows whose kernel matrix is computed all at once
FLOAT64_TERMS = 512  # so few are solved in float64 sooner than float32's answer can be checked
NEWTON_ROWS = 4000  # the most that the kernel solver gives to Newton's method, in float64
TYPICAL_FREE = 700  # terms at the optimum of a kernel problem on which SMO crawls
SCREENING_STEPS = 200  # after which solving for all terms at once is the better bet
# BLAS threads pay on matrices this large. On smaller ones our own threads share out the rows.
WIDE_SYSTEM, WIDE_ROWS, MANY_TERMS = 600, 150, 1500

# Rough seconds on one core. Only their ratios matter; `python -m benchmarks solvers` tests them.
FLOP = 2e-11  # in a large matrix product
CELL = 1e-9  # of a table or matrix, read from memory
TERM = 5e-8  # all the other arithmetic on one term, in a Newton step or a sweep
MISS, CACHED_TERMS = 2e-7, 400_000  # a visit in random order, once terms outgrow the cache
CALL = 2e-5  # a few NumPy calls on small arrays
WORTH_NUMBA = 0.4  # twice what loading it takes, since coordinate descent may yet hand over
NEWTON_STEPS, JOINT_STEPS = 25, 40  # with one function, and with one for each class
EASY_FIT = 16  # scorings of all rows: what coordinate descent costs even on an easy problem
FIRST_SHARE = 0.3  # of Newton's time, which coordinate descent may spend before the gap falls
LARGE_SHARE = 0.04  # the same on a table so large that a fruitless try would cost seconds
LARGE_CELLS, LARGE_TERMS = 10**7, 400_000  # from which a table is that large


class Solver:
    """Solves problems over one set of rows, keeping what later ones can use again.

    `exact` marks a small job: solved to rounding, and without loading Numba. `one_of_many` says
    that other fits share the cost of loading it.
    """

    def __init__(
        self,
        features: Features,
        kernel: Kernel,
        exact: bool,
        control: Control,
        one_of_many: bool = False,
    ) -> None:
        if features.mostly_filled and not features.levels:
            features = features.densified()
        self.features, self.kernel, self.exact, self.control = features, kernel, exact, control
        self._overhead = 0.0 if one_of_many and not exact else WORTH_NUMBA
        self._factors: dict[int, Array | None] = {}
        self._last: Solution | None = None
        self._handed_over = False  # later problems have a larger C, which is harder still

    def solve(self, terms: Terms, tol: float | None) -> Solution:
        """To a gap of `tol`; None asks only for LIBSVM's accuracy, which needs no gap."""
        if (flat := self._within_the_tube(terms)) is not None:
            return flat
        with self.control.blas_threads(1):
            if self.kernel.name == "linear":
                return self._linear(terms, tol or ROUGH)
            if terms.functions not in self._factors:
                self._factors[terms.functions] = self._factor(terms.functions)
            if (factor := self._factors[terms.functions]) is None:
                return self._kernel_solver.solve(terms, tol)
            problem = LinearProblem(Features.of(factor), terms)
            solution = _newton(problem, tol or ROUGH, self.control)
            solution = _from_alphas(terms, solution, factor, tol or ROUGH)
            if solution.finished or self.control.expired or not self.kernel.is_radial:
                return solution
            # At a huge C, the interior point's alphas may lack the digits that its weights have.
            return min(solution, self._kernel_solver.solve(terms, tol), key=lambda found: found.gap)

    def _within_the_tube(self, terms: Terms) -> Solution | None:
        """A constant that fits every target. Its objective is 0, so no relative gap would close."""
        if terms.rival is not None or terms.bias_reward.any() or terms.margin.min() > 0:
            return None
        alpha = np.zeros(len(terms))
        scores = np.zeros((len(self.features), 1))
        weights = np.zeros((1, self.features.width)) if self.kernel.name == "linear" else None
        flat = certify(terms, alpha, terms.best_bias(alpha, scores), scores, weights, weights)
        return None if flat.primal else replace(flat, solver="closed form")

    def solve_l1(self, terms: Terms) -> Solution:
        """With many terms for each weight, the usual penalty's answer shows which few matter."""
        from svmcli.solvers.linear import linear_programs

        problem = LinearProblem(self.features, terms)
        shortfall = None
        if len(terms) > 2 * screening.few_terms(problem):
            guess = self.solve(terms, None)
            assert guess.weights is not None
            shortfall = terms.margin - terms.values(self.features.dot(guess.weights), guess.bias)
        return linear_programs.solve_l1(problem, shortfall, self.control)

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
            variables = rows.width + 1 if kernel.coef0 else rows.width
            rank = math.comb(variables + kernel.degree - 1, kernel.degree)  # the monomials
            fits = 8 * rank * len(rows) < self.control.bytes_allowed / 4
            if rank * functions <= LOW_RANK and fits:
                return gram_factor(kernel, rows, rank)
        return None

    def _linear(self, terms: Terms, tol: float) -> Solution:
        rows, kept = self.features, None
        if rows.sparse is not None and rows.width > rows.cells > 0:
            rows, kept = rows.without_empty_columns()
        origin = _far_origin(rows) if terms.shift_invariant else None
        if origin is not None:
            rows = rows.shifted(origin)
        self._last = solution = self._by_cost(LinearProblem(rows, terms), tol)
        weights, bias = solution.weights, solution.bias
        assert weights is not None
        if origin is not None:
            bias = bias - weights[:, : len(origin)] @ origin
        if kept is not None:
            weights = np.zeros((terms.functions, self.features.width))
            weights[:, kept] = solution.weights
        return replace(solution, weights=weights, bias=bias, finished=solution.gap <= tol)

    def _by_cost(self, problem: LinearProblem, tol: float) -> Solution:
        rows, terms, control = problem.features, problem.terms, self.control
        direct = _newton_seconds(problem, rows.width, _product_seconds(rows), control)
        spanned = _newton_seconds(problem, len(rows), FLOP * len(rows) ** 2, control)
        spanned += _factor_seconds(rows)
        newton, seconds = (_newton, direct) if direct <= spanned else (_in_row_space, spanned)
        visit, scoring = _descent_seconds(rows, terms)
        if seconds < self._overhead + EASY_FIT * scoring or self._handed_over:
            return newton(problem, tol, control)
        from svmcli.solvers.linear import coordinate_descent

        def allowed_visits(gap: float) -> float:
            return _earned_share(problem, gap, tol) * seconds / visit

        first = coordinate_descent.solve(
            problem, tol, control, scoring / visit, allowed_visits, start=self._last
        )
        if first.gap <= tol or control.expired or seconds == math.inf:
            return first
        self._handed_over = True
        return _better(first, newton(problem, tol, control), tol)


def is_small_job(sizes: Array, small_rows: int) -> bool:
    """Whether subproblems of these rows x functions are no more work than one of `small_rows`."""
    return bool(((sizes + float(SETUP_ROWS)) ** 3).sum() <= (small_rows + SETUP_ROWS) ** 3)


def worth_batching(small_classes: int, classes: int) -> bool:
    """Where most pairs have a large class, those take the time, and batches only add compiling."""
    return small_classes > 2 and 3 * math.comb(small_classes, 2) >= math.comb(classes, 2)


def worth_whole_matrix(rows: int, moving: float) -> bool:
    """For wide rows, of which this share moved in a first block.

    The matrix is symmetric, so it costs as much as half of its rows. In pieces, the squares of
    the blocks come on top, and under 1,000 rows those alone cost more.
    """
    return rows <= 1000 or (rows <= WHOLE_MATRIX and moving > 0.45)


def kernel_newton_work(count: int, rows: int, free: int, far_off: bool) -> float:
    """How many variables SMO may scan before Newton's method on `rows` of `count` rows takes over.

    It is about a third of that method's time, which is a hundred steps and a scoring of all rows.
    """
    if far_off:  # most of the free terms will not stay so
        free = min(free, TYPICAL_FREE)
    overhead, product, factorisation = 1e6, rows**2, free**3 / 80
    return 40 * (overhead + product + factorisation) + 2 * count**2


def _far_origin(rows: Features) -> Array | None:
    """The middle of the numeric columns, if any is so far from 0 as to cost digits."""
    sample = rows.dense[:: 1 + len(rows) // 1000]
    middle = sample.mean(axis=0)
    return middle if (np.abs(middle) > 10 * sample.std(axis=0) + 10).any() else None


def _pass_seconds(rows: Features) -> float:
    return CELL * (rows.cells - rows.dense.size / 2)  # numbers in a row stream twice as fast


def _product_seconds(rows: Features) -> float:
    """To add one row's outer product to a Newton system: by BLAS, or cell by cell."""
    return min(FLOP * rows.width**2, CELL * (rows.cells / len(rows)) ** 2)


def _factor_seconds(rows: Features) -> float:
    """For the rows' inner products and their factor, which run ten times as fast as a pass."""
    return len(rows) * (CALL + (_pass_seconds(rows) + CELL * len(rows) ** 2) / 10)


def _newton_seconds(problem: LinearProblem, width: int, product: float, control: Control) -> float:
    """If each row were `width` features, and took `product` to add to the system."""
    rows, terms, k = problem.features, problem.terms, problem.terms.functions
    size = k * (width + 1)
    if not control.has_memory(40 * size**2):  # the system, its factor and their scratch
        return math.inf
    curved = min(len(terms), 6 * size + len(terms) / 4)  # the terms near the margin
    building = curved * (product + TERM) + CALL * k * k / 2  # a call for each pair of classes
    solving = FLOP * size**3 / 3 + 8 * CELL * size**2 + 15 * CALL
    passes = len(terms) * TERM + 3 * _pass_seconds(rows)
    return (NEWTON_STEPS if k == 1 else JOINT_STEPS) * (building + solving + passes)


def _descent_seconds(rows: Features, terms: Terms) -> tuple[float, float]:
    """For a visit to one term, and for scoring all rows."""
    k, one_pass = terms.functions, _pass_seconds(rows)
    visit = TERM + min(k, 2) * one_pass / len(rows)
    scoring = 5 * CALL + 2 * one_pass * (1 + k / 8) + 3 * TERM * len(rows) + 6 * CELL * len(terms)
    if len(terms) > CACHED_TERMS:
        return visit + MISS, scoring + MISS * len(rows)
    return visit, scoring


def _earned_share(problem: LinearProblem, gap: float, tol: float) -> float:
    """The share of Newton's time that coordinate descent may take to reach this gap."""
    share = FIRST_SHARE
    if problem.features.cells > LARGE_CELLS or len(problem.terms) > LARGE_TERMS:
        share = float(np.interp(gap, [0, 1], [FIRST_SHARE, LARGE_SHARE]))
    return max(share, digits_done(gap, tol))


def _better(one: Solution, other: Solution, tol: float) -> Solution:
    return other if other.gap <= tol or other.primal < one.primal else one


def _newton(problem: LinearProblem, tol: float, control: Control) -> Solution:
    wide = problem.penalised.size > WIDE_SYSTEM or problem.features.dense.shape[1] > WIDE_ROWS
    screened, count = None, len(problem.terms)
    with control.blas_threads(control.threads if wide and count > MANY_TERMS else 1):
        if _worth_screening(problem):
            split = [problem] if wide else problem.blocks(BLOCK_TERMS, control.threads)
            screened = _screened(problem, split, tol, control)
            if screened.gap <= tol or control.expired:
                return screened
        v, alpha, steps = interior_point.solve(problem, tol, control)
        whole = replace(problem.certify(v, alpha), solver="interior point", iterations=steps)
    return whole if screened is None else _better(screened, whole, tol)


def _worth_screening(problem: LinearProblem) -> bool:
    """Screening takes more steps, which saves nothing if a step is mostly its factorisation."""
    count, (functions, row) = len(problem.terms), problem.penalised.shape
    passes_dominate = count * (FLOP * row**2 + 10 * TERM) > FLOP * (functions * row) ** 3
    return count > 2 * screening.few_terms(problem) and passes_dominate


def _screened(
    problem: LinearProblem, split: list[LinearProblem], tol: float, control: Control
) -> Solution:
    blocks = BlocksInMemory(split, control)
    count = len(problem.terms)
    # A rough fit is only compared with others, so nobody reads its support vectors.
    answer = screening.solve(blocks, split[0], count, tol, control, SCREENING_STEPS, tol < ROUGH)
    solution = problem.certify(answer.v, np.concatenate(blocks.each(answer.alpha)))
    if answer.jitter:  # the alphas from before the ties were broken may give the better bound
        solution = replace(solution, dual=max(solution.dual or answer.dual, answer.dual))
    return replace(solution, solver=screening.NAME, iterations=answer.steps)


def _in_row_space(problem: LinearProblem, tol: float, control: Control) -> Solution:
    """More columns than rows: the weights are a combination of the rows."""
    rows, terms = problem.features, problem.terms
    factor = gram_factor(Kernel("linear"), rows, len(rows))
    assert factor is not None
    small = _newton(LinearProblem(Features.of(factor), terms), tol, control)
    weights = rows.combine(terms.coefficients(small.alpha, len(rows)))
    solution = problem.certify(problem.join(weights, small.bias), small.alpha)
    return replace(solution, solver=small.solver, iterations=small.iterations)


def _from_alphas(terms: Terms, solution: Solution, factor: Array, tol: float) -> Solution:
    """A kernel model is its alphas, so it is they that must be certified."""
    # Before its first step, the interior point would make every row a support vector.
    alpha = solution.alpha if solution.iterations else terms.first_alphas()
    scores = factor @ (factor.T @ terms.coefficients(alpha, len(factor)))
    own = certify(terms, alpha, solution.bias, scores)
    return replace(
        own, finished=own.gap <= tol, solver=solution.solver, iterations=solution.iterations
    )
