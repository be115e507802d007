"""Drives block SMO until the duality gap holds, and proves that gap in float64.

Kernel values are float32 until their rounding matters. Where steps move one variable at a time,
the biases are the multipliers of an augmented Lagrangian, whose penalty is a constant added to
the kernel.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.kernels.sums import NARROW, KernelSums
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution, certify
from svmcli.solvers.kernel.block_smo import WHOLE, Ascent
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.variables import Variables
from svmcli.solvers.problem import Terms

LIBSVM_VIOLATION = 1e-3
OBJECTIVE_ERROR = 3e-6  # relative, by a pessimistic estimate
MULTIPLIER_STEP = 1  # of the kernel's mean diagonal


class KernelSolver:
    """Solves for some rows, and again from that answer when only the caps have grown."""

    def __init__(self, kernel: Kernel, features: Features, control: Control) -> None:
        self.kernel, self.features, self.control = kernel, features, control
        self.diagonal = kernel.diagonal(features)
        self.last: tuple[Terms, Solution] | None = None

    def solve(self, terms: Terms, tol: float | None) -> Solution:
        """To a gap of `tol` or, with None, to LIBSVM's rule alone."""
        groups = len(terms.bias_reward) if terms.rival is None else 0
        constant = MULTIPLIER_STEP * (float(np.abs(self.diagonal).mean()) or 1.0)
        constant *= len(terms.bias_reward) > groups
        finest = 0.05 * tol * terms.scale if tol else np.inf
        allowed = LIBSVM_VIOLATION * terms.scale
        if self.last is None:
            # A single block is solved in float64 sooner than float32's answer can be checked.
            single = tol is not None and len(terms) <= WHOLE[self.features.width <= NARROW]
            in_range = 1e-12 < np.abs(self.diagonal).max() < 1e12
            self._use(np.float32 if in_range and not single else np.float64)
        alpha, bias = self._start(terms)
        scores = self._scores(terms, alpha)
        while True:
            ascent = Ascent(self.matrix, groups, constant, finest, self.control)
            alpha, bias, scores, reached = self._settle(ascent, terms, alpha, bias, scores, allowed)
            rounded = self.matrix.dtype == np.float32
            if tol is not None and rounded:
                self._verify(terms, alpha, bias, scores, allowed)
                bias = terms.best_bias(alpha, scores) if groups else bias
            solution = certify(terms, alpha, bias, scores)
            self.last = terms, solution
            close = reached if tol is None else solution.gap <= tol
            # A nu form whose optimum is w = 0 has an objective of 0, and so no relative gap.
            size = solution.products.trace() / (alpha.sum() * self.diagonal.mean() or 1)
            vanished = not terms.margin.any() and size < 1e-9
            if (reached and close) or self.control.expired or vanished or not (reached or rounded):
                return replace(solution, finished=close)
            if reached and tol is not None:
                allowed *= np.clip(0.5 * tol / solution.gap, 0.01, 0.3)
            else:
                self._use(np.float64)
                scores = self._scores(terms, alpha)

    def _use(self, dtype: Any) -> None:
        self.matrix = KernelMatrix(self.kernel, self.features, self.diagonal, dtype, self.control)

    def _start(self, terms: Terms) -> tuple[Array, Array]:
        if self.last is not None:
            before, last = self.last
            alpha, capped = last.alpha, last.alpha == before.cap
            # Support vectors at their cap tend to stay at it, and free ones where they are.
            if terms.bias_reward.any() or 2 * np.count_nonzero(capped) > np.count_nonzero(alpha):
                alpha = np.minimum(alpha / before.cap, 1) * terms.cap
            return alpha, last.bias / last.stretch
        return terms.first_alphas(), 0 * terms.bias_reward

    def _scores(self, terms: Terms, alpha: Array) -> Array:
        coefficients = terms.coefficients(alpha, len(self.features))
        sources = np.flatnonzero(coefficients.any(axis=1))
        return self.matrix.sums(self.matrix.everyone, sources, coefficients[sources])

    def _settle(
        self,
        ascent: Ascent,
        terms: Terms,
        alpha: Array,
        bias: Array,
        scores: Array,
        allowed: float,
    ) -> tuple[Array, Array, Array, bool]:
        """Feasible alphas, their biases and scores, and whether the violation was reached."""
        level = max(allowed, 0.1 * terms.scale) if ascent.constant and not alpha.any() else allowed
        while True:
            shift = bias + ascent.constant * terms.signed_sums(alpha)
            slack = terms.margin - terms.values(scores, shift) - terms.softness * alpha
            state = Variables(terms, self.matrix.everyone, terms.sign * alpha, terms.sign * slack)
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
        if ascent.constant:
            balanced = terms.balanced(alpha)
            alpha, scores = balanced, scores + self._scores(terms, balanced - alpha)
        return alpha, terms.best_bias(alpha, scores) if ascent.groups else bias, scores, reached

    def _verify(
        self, terms: Terms, alpha: Array, bias: Array, scores: Array, allowed: float
    ) -> None:
        """Redo in float64 the scores that the gap depends on.

        A term at the bound that its shortfall calls for adds exactly nothing to the gap, so only
        those within float32's reach of another state need their true values.
        """
        coefficients = terms.coefficients(alpha, len(scores))
        sources = np.flatnonzero(coefficients.any(axis=1))
        exact = KernelSums(self.kernel, self.features, np.float64)
        support, stale = exact.pack(self.features.take(sources)), np.ones(len(scores), bool)
        reach = 2 * allowed + 2 * self.matrix.rounding * np.abs(coefficients).sum(axis=0).max()
        doubtful = np.zeros(len(scores), bool)
        while True:
            shortfall = terms.margin - terms.values(scores, bias) - terms.softness * alpha
            capped = (alpha == terms.cap) & (shortfall > reach)
            doubtful[terms.row[~np.where(alpha > 0, capped, shortfall < -reach)]] = True
            rows = np.flatnonzero(doubtful & stale)
            packed = exact.pack(self.features.take(rows))
            true = exact.sums(packed, support, coefficients[sources], self.control)
            error = np.abs(true - scores[rows]).max(initial=0)
            scores[rows], stale[rows] = true, False
            # The other support vectors' errors cancel in the gap, but not in the objective.
            blur = error * np.linalg.norm(coefficients[stale])
            if blur > OBJECTIVE_ERROR * abs(terms.gain(alpha) - np.vdot(coefficients, scores) / 2):
                doubtful[sources] = True
            elif not 10 * error > reach:
                return
            reach = max(reach, 20 * error)
