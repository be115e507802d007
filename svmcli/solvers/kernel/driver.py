"""Drives block SMO until the duality gap holds, and proves that gap in float64.

Kernel values are float32 until their rounding matters. Where steps move one variable at a time,
the biases are the multipliers of an augmented Lagrangian, whose penalty is a constant added to
the kernel. When the steps have taken as long as Newton's method would, that takes over.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.solvers.certificate import EXACT, NEARLY, Solution, certify
from svmcli.solvers.choose import FLOAT64_TERMS, NEWTON_ROWS, kernel_newton_work, worth_whole_matrix
from svmcli.solvers.kernel.block_smo import Ascent
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.newton import Newton
from svmcli.solvers.kernel.variables import Variables
from svmcli.solvers.problem import Terms

LIBSVM_VIOLATION = 1e-3
FINEST = 0.05  # of `tol`: a violation at which the gap usually holds with room to spare
OBJECTIVE_ERROR = 3e-6  # relative, by a pessimistic estimate
MOST_DOUBT = 0.3  # the objective's relative error if every rounding went the same way
VANISHED = 1e-9  # |w|^2 as a share of what the alphas could make it


class Point(NamedTuple):
    alpha: Array
    bias: Array
    scores: Array  # of each row, without the bias

    def slopes(self, terms: Terms) -> Array:
        """Of the dual, in each alpha."""
        return terms.margin - terms.values(self.scores, self.bias) - terms.softness * self.alpha


class KernelSolver:
    """Solves for some rows, and again from that answer when only the caps have grown."""

    matrix: KernelMatrix  # made by the first call, and made again if float32 will not do

    def __init__(self, kernel: Kernel, features: Features, control: Control) -> None:
        self.kernel, self.features, self.control = kernel, features, control
        # Newton's method holds about three float64 matrices of this side.
        self._newton_side = min(NEWTON_ROWS, math.isqrt(control.bytes_allowed // 24))
        self.last: tuple[Terms, Solution] | None = None

    def solve(self, terms: Terms, tol: float | None) -> Solution:
        """To a gap of `tol` or, with None, to LIBSVM's rule alone."""
        point = self._start(terms, tol)
        allowed = LIBSVM_VIOLATION * terms.scale
        blocks, solver = 0, "block SMO"
        while True:
            ascent = self._ascent(terms, tol)
            point, reached = self._settle(ascent, terms, point, allowed)
            blocks += ascent.blocks
            rounded = self.matrix.dtype == np.float32
            stuck = not reached and not self.control.expired
            if stuck and (rounded or ascent.crawling):
                if rounded:
                    self.matrix = KernelMatrix.of(self.kernel, self.features, True, self.control)
                    point = point._replace(scores=self._scores(terms, point.alpha))
                if ascent.crawling:
                    goal = allowed / 2 if tol is None else EXACT * terms.scale
                    point = self._newton(terms, point, goal)
                    solver = "block SMO and Newton"
                continue
            doubt = 0.0
            if tol is not None and rounded:
                point, doubt = self._verify(terms, point)
            solution = certify(terms, *point)
            self.last = terms, solution
            close = reached if tol is None else solution.gap <= tol * (1 - doubt)
            hopeless = not reached or self.control.expired or self._vanished(terms, solution)
            if tol is None or close or hopeless:
                return replace(solution, finished=close, solver=solver, iterations=blocks)
            allowed = tightened(allowed, solution.gap, tol)

    def _start(self, terms: Terms, tol: float | None) -> Point:
        if self.last is None:
            double = tol is not None and len(terms) <= FLOAT64_TERMS
            self.matrix = KernelMatrix.of(self.kernel, self.features, double, self.control)
            # Over a path of costs, most rows move sooner or later.
            if worth_whole_matrix(len(self.features), moving=1.0 if tol is None else 0.0):
                self.matrix.keep(self.matrix.everyone)
            alpha = terms.first_alphas()
            bias = np.zeros(len(terms.bias_reward))
        else:
            before, last = self.last
            alpha = warm_start(terms, before, last.alpha)
            bias = last.bias / last.stretch
        if tol is not None and self.matrix.dtype == np.float32:
            self.matrix.track_errors()
        return Point(alpha, bias, self._scores(terms, alpha))

    def _ascent(self, terms: Terms, tol: float | None) -> Ascent:
        """Pair steps keep the biases' equalities of one function. Any others need multipliers."""
        groups, constant = len(terms.bias_reward), 0.0
        if terms.rival is not None and groups:
            groups = 0
            constant = float(np.abs(self.matrix.diagonal).mean()) or 1.0
        finest = FINEST * tol * terms.scale if tol else np.inf
        return Ascent(self.matrix, groups, constant, finest, self._newton_work, self.control)

    def _scores(self, terms: Terms, alpha: Array) -> Array:
        everyone = self.matrix.everyone
        return self.matrix.sums(everyone, everyone, terms.coefficients(alpha, len(everyone)))

    def _moved(self, terms: Terms, point: Point, alpha: Array) -> Point:
        return Point(alpha, point.bias, point.scores + self._scores(terms, alpha - point.alpha))

    def _vanished(self, terms: Terms, solution: Solution) -> bool:
        """A nu form whose optimum is w = 0 has an objective of 0, and so no relative gap."""
        possible = solution.alpha.sum() * self.matrix.diagonal.mean() or 1
        return not terms.margin.any() and solution.products.trace() / possible < VANISHED

    def _settle(
        self, ascent: Ascent, terms: Terms, point: Point, allowed: float
    ) -> tuple[Point, bool]:
        """A feasible point, and whether it reached the allowed violation.

        With pair steps that takes one run of SMO. Otherwise each run is followed by a move of the
        biases, by `constant` times what their equalities miss, until that move is small too.
        """
        alpha, bias, scores = point
        # While the multipliers are far off, a rough answer is enough to correct them.
        level = max(allowed, 0.1 * terms.scale) if ascent.constant and not alpha.any() else allowed
        while True:
            penalised = bias + ascent.constant * terms.signed_sums(alpha)
            slopes = Point(alpha, penalised, scores).slopes(terms)
            state = Variables(terms, self.matrix.everyone, terms.sign * alpha, terms.sign * slopes)
            reached = ascent.run(state, level)
            alpha = np.abs(state.beta)
            step = ascent.constant * terms.signed_sums(alpha)
            bias = bias + step
            values = terms.margin - terms.sign * state.g - terms.softness * alpha
            scores = terms.scores(values, bias, len(scores))
            drift = np.abs(step).max(initial=0)
            if not reached or max(level, drift) <= allowed:
                break
            level = max(allowed, min(level, drift) / 3)
        if ascent.groups:
            bias = terms.best_bias(alpha, scores)
        point = Point(alpha, bias, scores)
        if ascent.constant:
            point = self._moved(terms, point, terms.balanced(alpha))
        return point, reached

    def _newton_work(self, free: int, far_off: bool) -> float:
        """How many variables SMO may scan before Newton's method takes over."""
        count = len(self.features)
        rows = min(count, self._newton_side)
        if not self.kernel.definite or (rows < count and free > rows):
            return np.inf
        return kernel_newton_work(count, rows, free, far_off)

    def _newton(self, terms: Terms, point: Point, allowed: float) -> Point:
        """Solve for the rows that are nearest to moving, with the others held."""
        alpha, bias, scores = point
        slopes, free = point.slopes(terms), terms.is_free(alpha)
        urges = np.full(len(scores), -np.inf)
        towards_inside = np.where(alpha > 0, -slopes, slopes)
        np.maximum.at(urges, terms.row, np.where(free, np.inf, towards_inside))
        nearest = np.argsort(-urges)[: self._newton_side]
        index = np.flatnonzero(np.isin(terms.row, nearest))
        near, rows = terms.take(index).compacted()
        held = terms.signed_sums(alpha) - near.signed_sums(alpha[index])
        near = replace(near, bias_reward=terms.bias_reward + held)
        shortfall = (slopes + terms.softness * alpha)[index]
        found = alpha.copy()
        with self.control.blas_threads(self.control.threads):
            newton = Newton(near, self.matrix, rows, alpha[index], bias, shortfall, self.control)
            found[index], bias = newton.run(allowed)
        return self._moved(terms, point._replace(bias=bias), terms.balanced(found))

    def _verify(self, terms: Terms, point: Point) -> tuple[Point, float]:
        """Redo in float64 the scores that the gap depends on.

        A term at the bound that its shortfall calls for adds exactly nothing to the gap, so only
        those within their error's bound of another state need their true values. Also returns a
        bound on the relative error that is left in the objective, and changes the scores in place.
        """
        alpha, _, scores = point
        coefficients = terms.coefficients(alpha, len(scores))
        errors = self.matrix.errors
        sources = np.flatnonzero(coefficients.any(axis=1))
        sizes = np.abs(coefficients).sum(axis=1)
        exact = self.matrix.evaluator.in_float64()
        stretching = 2 * (1 - NEARLY) * np.abs(terms.margin)  # how far `certify` may move a term
        largest_error = 0.0
        while True:
            slopes = point.slopes(terms)
            reach = errors[terms.row] + stretching
            sure = np.where(alpha > 0, (alpha == terms.cap) & (slopes > reach), slopes < -reach)
            doubtful = np.zeros(len(scores), bool)
            doubtful[terms.row[~sure]] = True
            # The other support vectors' errors cancel in the gap, but not in the objective.
            unchecked = (errors > 0) & (sizes > 0) & ~doubtful
            objective = abs(terms.gain(alpha) - np.vdot(coefficients, scores) / 2) or 1e-300
            typical = largest_error * np.linalg.norm(sizes[unchecked])
            doubt = errors[unchecked] @ sizes[unchecked] / 2 / objective
            if typical > OBJECTIVE_ERROR * objective or doubt > MOST_DOUBT:
                doubtful[sources] = True
            rows = np.flatnonzero(doubtful & (errors > 0))
            if not len(rows):
                return point, doubt
            true = exact.sums(self.features, rows, sources, coefficients[sources], self.control)
            largest_error = max(largest_error, np.abs(true - scores[rows]).max())
            scores[rows], errors[rows] = true, 0
            if terms.rival is None:
                point = point._replace(bias=terms.best_bias(alpha, scores))


def warm_start(terms: Terms, before: Terms, alpha: Array) -> Array:
    """Alphas for larger caps. Those at their cap tend to stay at it, and free ones in place."""
    mostly_capped = 2 * np.count_nonzero(alpha == before.cap) > np.count_nonzero(alpha)
    if terms.bias_reward.any() or mostly_capped:
        return np.minimum(alpha / before.cap, 1) * terms.cap
    return alpha


def tightened(violation: float, gap: float, tol: float) -> float:
    """The violation to aim for next. The gap falls roughly in step with it."""
    return violation * min(max(0.5 * tol / gap, 0.01), 0.3)
